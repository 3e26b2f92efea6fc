"""What was decided for one entry of a conversation."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...config.settings import Mode
from ...filters.failures import shows_failure
from ..fold.references import Target
from ..fold.sources import Label, Source
from ..tools.actions import Action
from .conversation import Entry
from .raw_output import RawOutput
from .tokens import count_tokens


class Reference(NamedTuple):
    """A note that stands for lines which an earlier entry holds."""

    note: str  # as it is sent
    source: int  # that entry's position
    hidden: str  # the lines that the note replaces


@dataclass(slots=True)
class Rewrite:
    """The text to send, and the account of it."""

    text: str
    saved: dict[str, int] = field(default_factory=dict)  # tokens, by engine
    techniques: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    filter_id: str = ""
    skipped: str = ""  # why the text stays as it came
    shortened: bool = False  # lines are missing, or stand elsewhere
    raws: tuple[RawOutput, ...] = ()
    references: tuple[Reference, ...] = ()
    faults: tuple[str, ...] = ()  # stages that raised

    @property
    def tokens_saved(self) -> int:
        return sum(self.saved.values())


@dataclass(slots=True)
class Record:
    """Fixed once it is part of a history, but for what is worked out on demand. Histories that fork share records."""

    entry: Entry
    rewrite: Rewrite
    mode: Mode = "off"
    calls: tuple[Action, ...] = ()
    action: Action | None = None  # set on a result: the call that it answers
    failed: bool = False
    asked_again: str = ""  # the filter whose shortened result this call repeats
    process_id: str = ""
    escaped: bool = False
    sources: tuple[tuple[Label, Source | None], ...] = ()
    targets: tuple[Target, ...] = ()
    frozen: bool = False  # the text is the journal's, and not what the stages would give
    checkpoint: dict[int, Rewrite] | None = None  # earlier results that are outlined from here on
    outline: Rewrite | None = None  # worked out when the result first is stale
    _tokens: int = -1
    _failure: bool | None = None

    @property
    def reports_failure(self) -> bool:
        """Whether this is the result of a run that failed."""
        if self._failure is None:
            ran = bool(
                self.action
                and self.action.kind == "shell"
                and not self.action.only("read", "search", "listing", "diff")
            )
            self._failure = ran and (self.failed or shows_failure(self.entry.text))
        return self._failure

    @property
    def tokens(self) -> int:
        """Of the original. Counted on demand, since a request need not wait for texts that it leaves alone."""
        if self._tokens < 0:
            texts = [text for action in self.calls for text in action.texts] if self.calls else [self.entry.text]
            self._tokens = count_tokens("\n".join(texts))
        return self._tokens
