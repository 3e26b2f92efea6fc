"""The size of each request of a conversation, in our own tokens. One run of the pipeline gives them all."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

from ....engines.model.record import Record, Rewrite
from ...protocols.usage import Usage

_FRAMING = 4  # tokens that a provider puts around each text; without them, savings come out too high
_LOOK_BACK = 20  # blocks before a cache mark in which Claude looks for an earlier entry
_LEAST_COMPARED = 200  # tokens
_USUAL_SCALES = (0.5, 1.5)


class RequestSize(NamedTuple):
    tokens: int
    head: int  # of those, the tools and the system prompt
    repeated: int  # those at its start that the request before it sent alike
    text_removed: int = 0
    tools_removed: int = 0
    still_cached: int | None = None  # where earlier text was changed: those that the provider can still read


class OriginalSizes:
    """Of a conversation as the agent sent it. What a log leaves out is taken from the provider's counts."""

    def __init__(
        self, records: list[Record], lengths: list[int], usages: list[Usage | None], *, lacks_start: bool
    ) -> None:
        self._lengths = lengths
        self._saved: dict[tuple[int, str], int] = {}  # most modes send the same text, and counting takes long
        head_length = next((at for at, each in enumerate(records) if each.entry.role not in ("tools", "system")), 0)
        self.entries = [record.tokens + _FRAMING for record in records]
        self._before = [0, *accumulate(self.entries)]
        self.scale = self._scale(records, usages)
        counted = ((length, usage.input_tokens) for length, usage in zip(lengths, usages) if usage)
        length, tokens = next(counted, (0, 0))
        self._unlogged = max(round(tokens / self.scale) - self._before[length], 0)
        self._head = self._before[head_length] + (0 if lacks_start else self._unlogged)

    def _scale(self, records: list[Record], usages: list[Usage | None]) -> float:
        """The provider's tokens for one of ours, by what the results between two requests added to its count."""
        scales = []
        for (start, earlier), (end, later) in pairwise(zip(self._lengths, usages)):
            added = sum([self.entries[at] for at in range(start, end) if records[at].entry.role != "assistant"])
            if earlier and later and added >= _LEAST_COMPARED:
                grown = later.input_tokens - earlier.input_tokens - earlier.output_tokens
                scales.append(grown / added)
        usual = [scale for scale in scales if _USUAL_SCALES[0] <= scale <= _USUAL_SCALES[1]]
        return median(usual) if usual else 1

    def of_requests(
        self, records: list[Record], hidden_tools: int = 0, *, has_marks: bool = False
    ) -> list[RequestSize]:
        """As these records rewrite them; without any, as they were."""
        found: list[RequestSize] = []
        removed = [0] * len(self.entries)
        fixed, head = self._unlogged - hidden_tools, self._head - hidden_tools
        text_removed = done = 0
        for length in self._lengths:
            first_changed = done
            for position, rewrite in rewrites(records, done, length):
                if (saved := self._saved.get((position, rewrite.text))) is None:
                    saved = self._saved[position, rewrite.text] = rewrite.tokens_saved
                text_removed += saved - removed[position]
                removed[position], first_changed = saved, min(first_changed, position)
            tokens = fixed + self._before[length] - text_removed
            repeated = fixed + self._before[first_changed] - text_removed + sum(removed[first_changed:length])
            still_cached = None
            if first_changed < done:
                still_cached = head if has_marks and length - first_changed > _LOOK_BACK else repeated
            found.append(RequestSize(tokens, head, repeated if found else 0, text_removed, hidden_tools, still_cached))
            done = length
        return found


def rewrites(records: list[Record], start: int, end: int) -> Iterator[tuple[int, Rewrite]]:
    """The changes that these entries bring, each with the position that it changes: an earlier one, at a checkpoint."""
    for position, record in enumerate(records[start:end], start):
        if record.checkpoint:
            yield from record.checkpoint.items()
        if record.rewrite.text != record.entry.text:
            yield position, record.rewrite
