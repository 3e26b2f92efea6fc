"""What was decided for one entry of a conversation."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ...config.settings import Mode
from ...filters.failures import shows_failure
from ..tools.actions import Action, argument_texts
from .conversation import Entry
from .raw_output import RawOutput
from .sources import Excerpt, SentLines
from .tokens import TokenCount


class Reference(NamedTuple):
    """A note that stands for lines which an earlier entry holds."""

    note: str  # as it is sent
    source: int  # that entry's position
    hidden: str  # the lines that the note replaces


@dataclass(slots=True)
class Rewrite:
    """The text to send, and the account of it."""

    text: str
    sizes: tuple[tuple[str, TokenCount], ...] = ()  # the original's, then what each engine left
    techniques: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    filter_id: str = ""
    skipped: str = ""  # why the text stays as it came
    raws: tuple[RawOutput, ...] = ()
    references: tuple[Reference, ...] = ()
    faults: tuple[str, ...] = ()  # stages that raised
    _saved: dict[str, int] | None = None

    @property
    def saved(self) -> dict[str, int]:
        """Tokens, by engine. They are counted on demand, since a request need not wait for them."""
        if self._saved is None:
            saved: Counter[str] = Counter()
            for (_, before), (engine, after) in pairwise(self.sizes):
                saved[engine] += before.tokens - after.tokens
            self._saved = {engine: tokens for engine, tokens in saved.items() if tokens}
        return self._saved

    @property
    def tokens_saved(self) -> int:
        return sum(self.saved.values())

    @property
    def uncounted(self) -> int:
        """The characters that `saved` has yet to count, besides the original's."""
        return sum([size.uncounted for _, size in self.sizes[1:]]) if self._saved is None else 0


@dataclass(slots=True)
class Record:
    """Fixed once it is part of a history, but for what is worked out on demand. Histories that fork share records."""

    entry: Entry
    rewrite: Rewrite
    size: TokenCount  # of the original
    mode: Mode = "off"
    triggered: bool = False
    calls: tuple[Action, ...] = ()
    action: Action | None = None  # set on a result: the call that it answers
    beside_call: bool = False  # what the assistant says just before a call
    failed: bool = False
    shortened: tuple[Action, ...] = ()  # the calls of whose output something is missing, or stands elsewhere
    printed: int = 0  # the results of a batch that it holds
    asked_again: str = ""  # the filter whose shortened result this call repeats
    process_id: str = ""
    escaped: bool = False  # it came in a JSON envelope
    sources: tuple[SentLines, ...] = ()  # what later notes may point at
    excerpts: tuple[Excerpt, ...] = ()  # what its own notes point at
    frozen: bool = False  # the text is the journal's, and not what the stages would give
    cold: bool = False  # a request that ended here found the cache expired
    checkpoint: dict[int, Rewrite] | None = None  # earlier results that are outlined from here on
    outline: Rewrite | None = None  # worked out when the result first is stale
    _failure: bool | None = None

    @classmethod
    def of(cls, entry: Entry) -> Record:
        """An entry as it came."""
        if not entry.calls:
            return cls(entry, Rewrite(entry.text), TokenCount(entry.text))
        size = TokenCount(
            lambda: "\n".join([text for call in entry.calls for text in argument_texts(call.arguments)]),
            sum([len(call.arguments) + 1 for call in entry.calls]),
        )
        return cls(entry, Rewrite(entry.text), size)

    @property
    def tokens(self) -> int:
        return self.size.tokens

    @property
    def reports_failure(self) -> bool:
        """Whether this is the result of a run that failed."""
        if self._failure is None:
            action = self.action
            ran = bool(action and action.kind == "shell" and not action.only("read", "search", "listing", "diff"))
            self._failure = ran and (self.failed or shows_failure(self.entry.text))
        return self._failure

    def replaced_by(self, engine: str, text: str) -> tuple[tuple[str, TokenCount], ...]:
        """The `sizes` of a rewrite that sends `text` in place of this record's."""
        return (*(self.rewrite.sizes or [("", self.size)]), (engine, TokenCount(text)))
