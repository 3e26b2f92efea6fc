"""Which beginnings of requests have been seen lately, and which of them the provider has cached for us."""

from collections import OrderedDict
from typing import NamedTuple

from ..protocols.document import Document

_MOST_REMEMBERED = 50_000
_BYTES_A_TOKEN = 3  # few, so that a stake is rather overrated


class Prefixes(NamedTuple):
    """Of one request, by place: 0 is its tools and system prompt, and then each item ends one."""

    hashes: list[int]
    tokens: list[float]


def prefixes_of(document: Document, key: str, model: str) -> Prefixes:
    head = [document.members[name,][0].raw for name in ("tools", "system") if document.has((name,))]
    hashes, size = [last := hash((key, model, *head))], sum(map(len, head))
    hashes += [last := hash((last, item.raw)) for item in document.items]
    return Prefixes(hashes, [(size + offset) / _BYTES_A_TOKEN for offset in document.offsets])


class Recent:
    """Hashes, each with a time."""

    def __init__(self) -> None:
        self._times: OrderedDict[int, float] = OrderedDict()

    def longest(self, hashes: list[int], after: float) -> int:
        """The last place whose time is later than `after`, or -1."""
        times = self._times
        return next((place for place in range(len(hashes))[::-1] if times.get(hashes[place], 0) > after), -1)

    def note(self, hashes: list[int], time: float) -> None:
        for each in hashes:
            self._times[each] = time
            self._times.move_to_end(each)
        while len(self._times) > _MOST_REMEMBERED:
            self._times.popitem(last=False)
