"""A request body that has been read. Every change is an edit to its bytes, so nothing else can change."""

import zlib
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from ...config.model import Json
from ...config.regex import encoded
from ...engines.model.conversation import Entry, Slot
from ...engines.model.record import Rewrite
from . import json_spans
from .json_spans import Path, Span
from .texts import as_json
from .toolset import Toolset


class Edit(NamedTuple):
    start: int
    end: int
    data: bytes


class Piece:
    """One JSON value of a body. Requests that hold the same bytes share it, and what is worked out from it."""

    def __init__(self, raw: bytes, start: int = 0) -> None:
        self.raw = raw
        self.start = start  # an item's bytes begin with the comma or bracket before it
        self._children: dict[int, dict[str | int, Span]] = {}

    @cached_property
    def may_be_marked(self) -> bool:
        return b'"cache_control"' in self.raw

    def parsed(self) -> Any:
        return json_spans.loads(self.raw[self.start :])

    def span(self, path: Path) -> Span:
        """Of a key that stands twice the last counts, as it does in parsing."""
        start, end = self.start, len(self.raw)
        for step in path:
            if start not in self._children:
                self._children[start] = dict(json_spans.children(self.raw[start:end].decode("latin-1"), start))
            start, end = self._children[start][step]
        return start, end


class Member(Piece):
    """The value of a key outside the conversation."""

    def __init__(self, raw: bytes, value: Any) -> None:
        super().__init__(raw)
        self.value = value
        self.toolsets: dict[str, Toolset] = {}  # by protocol, where this is the list of tools


class Item(Piece):
    """One message, or one item of Responses."""

    def __init__(self, raw: bytes, start: int, slots: list[Slot]) -> None:
        super().__init__(raw, start)
        self.entries = [slot.entry for slot in slots]
        self.paths = [slot.path for slot in slots]
        self.series = 0  # the reader's number for the conversation that it last stood in
        self.splices: dict[int, tuple[str, int, int, bytes]] = {}

    def splice(self, slot: int, text: str) -> tuple[str, int, int, bytes]:
        splice = self.splices[slot] = text, *self.span(self.paths[slot]), json_spans.dumps(text)
        return splice

    @cached_property
    def checksum(self) -> int:
        """Of what it says, whatever its cache marks."""
        said = (text for entry in self.entries for text in (entry.text, *(call.arguments for call in entry.calls)))
        return zlib.crc32(encoded("".join(said)))


@dataclass(slots=True)
class Document:
    body: bytes
    frame: Json  # the values around the conversation
    members: dict[Path, tuple[Member, int]]  # where they stand
    toolset: Toolset
    entries: list[Entry]
    items_path: Path
    items: list[Item]
    list_start: int
    offsets: list[int]  # from there, of each item and of the last one's end
    first_entries: list[int]

    def written(self, changed: Mapping[int, Rewrite], edits: Iterable[Edit] = ()) -> bytes:
        splices: list[tuple[int, int, bytes]] = [*edits]
        for position, rewrite in changed.items():
            index = bisect_right(self.first_entries, position) - 1
            item, slot = self.items[index], position - self.first_entries[index]
            offset = self.list_start + self.offsets[index]
            splice = item.splices.get(slot)
            if splice is None or splice[0] != rewrite.text:
                splice = item.splice(slot, rewrite.text)
            splices.append((offset + splice[1], offset + splice[2], splice[3]))
        if not splices:
            return self.body
        splices.sort(key=itemgetter(0, 1))
        body, pieces, done = memoryview(self.body), [], 0
        for start, end, data in splices:
            if start >= done:  # else it lies in a part that is left out
                pieces += (body[done:start], data)
                done = end
        return b"".join([*pieces, body[done:]])

    def has(self, path: Path) -> bool:
        return path in self.members

    def in_frame(self, path: Path) -> Path:
        """The whole path of a value that stands beside the conversation."""
        return (*self.items_path[:-1], *path)

    def span(self, path: Path) -> Span:
        depth = len(self.items_path)
        if not path:
            return self.body.index(b"{"), self.body.rindex(b"}") + 1
        if path[:depth] == self.items_path and isinstance(index := path[depth], int):
            piece, offset, rest = self.items[index], self.list_start + self.offsets[index], path[depth + 1 :]
        else:
            depth = 1 if self.has(path[:1]) else depth
            (piece, offset), rest = self.members[path[:depth]], path[depth:]
        start, end = piece.span(rest)
        return offset + start, offset + end

    def replaced(self, path: Path, value: Any) -> Edit:
        return Edit(*self.span(path), as_json(value).encode())

    def with_member(self, path: Path, key: str, value: Any) -> Edit:
        """One more key at the end of an object that has others."""
        return self._at_end(path, f',"{key}":{as_json(value)}')

    def with_element(self, path: Path, value: Any) -> Edit:
        return self._at_end(path, f",{as_json(value)}")

    def without_elements(self, path: Path, indexes: Collection[int]) -> list[Edit]:
        """At least one element must stay."""
        first_kept = next(at for at in range(len(indexes) + 1) if at not in indexes)
        return [
            Edit(self.span((*path, at))[0], self.span((*path, at + 1))[0], b"")
            if at < first_kept
            else Edit(self.span((*path, at - 1))[1], self.span((*path, at))[1], b"")
            for at in indexes
        ]

    def _at_end(self, path: Path, text: str) -> Edit:
        end = self.span(path)[1] - 1
        return Edit(end, end, text.encode())
