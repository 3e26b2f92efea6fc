"""Reads a request body as a document.

Each turn resends the items of the turn before. An item leads to the series in which it last stood, and large values
such as the tools are remembered by their key, so what is known costs a comparison of bytes and no parsing.
"""

import re
import threading
from collections import deque
from itertools import count, takewhile
from operator import itemgetter
from weakref import WeakValueDictionary

from ...engines.model.conversation import Entry
from ...engines.pipeline.memo import BoundedCache
from . import json_spans
from .document import Document, Item, Member
from .json_spans import Path
from .protocol import Protocol
from .toolset import Toolset, with_program_results

_SPACE = r"[ \t\r\n]*"
_OPENING = re.compile(rf"{_SPACE}\{{{_SPACE}(?=\")")
_AFTER_KEY = re.compile(f"{_SPACE}:{_SPACE}")
_AFTER_MEMBER = re.compile(rf"{_SPACE}(?:,{_SPACE}(?=\")|(\}}){_SPACE})")
_BEFORE_FIRST = re.compile(rf"\[{_SPACE}(?=\{{)")
_BEFORE_NEXT = re.compile(rf"{_SPACE},{_SPACE}(?=\{{)")
_ARRAY_END = re.compile(rf"{_SPACE}\]")
_ITEM_OVERHEAD = 600
_REMEMBERED_KEYS = ("tools", "system", "instructions", "systemInstruction")
_REMEMBERED_VALUES, _LARGEST_REMEMBERED = 16, 1 << 20
# Parsed, a tiny value takes a hundred times its bytes. No model takes a conversation near these limits.
_MOST_ITEMS = 100_000
_MOST_VALUES = 1_000_000
_NO_TOOLS = Toolset(())


class _Series:
    """A conversation's items, which this keeps alive. Others read it only once it is complete."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.raws: list[bytes] = []
        self.entries: list[Entry] = []
        self.offsets = [0]  # where each item begins, from the start of the list, and where the last ends
        self.first_entries = [0]  # likewise, among the entries

    def append(self, item: Item) -> None:
        self.items.append(item)
        self.raws.append(item.raw)
        self.entries += item.entries
        self.offsets.append(self.offsets[-1] + len(item.raw))
        self.first_entries.append(len(self.entries))

    def follow(self, known: _Series, body: bytes, list_start: int) -> int:
        """Go on as `known` does for as long as the body agrees. Return the number of items taken."""
        start = len(self.items)
        if known.items[start - 1 : start] != self.items[-1:]:
            return 0
        rest, shift = range(start, len(known.items)), list_start + self.offsets[-1] - known.offsets[start]
        raws, places = map(known.raws.__getitem__, rest), map(shift.__add__, map(known.offsets.__getitem__, rest))
        end = start + sum(takewhile(bool, map(body.startswith, raws, places)))  # no Python runs for a known item
        self.items += known.items[start:end]
        self.raws += known.raws[start:end]
        self.entries += known.entries[known.first_entries[start] : known.first_entries[end]]
        for ours, theirs in (self.offsets, known.offsets), (self.first_entries, known.first_entries):
            ours += _shifted(theirs[start + 1 : end + 1], ours[-1] - theirs[start])
        return end - start


def _shifted(numbers: list[int], by: int) -> list[int]:
    return list(map(by.__add__, numbers)) if by else numbers


class BodyReader:
    def __init__(self, capacity: int) -> None:
        self.items: WeakValueDictionary[tuple[Protocol, bytes], Item] = WeakValueDictionary()
        self.members = {key: deque[Member](maxlen=_REMEMBERED_VALUES) for key in _REMEMBERED_KEYS}
        self.series = BoundedCache[int, _Series](capacity)
        self._numbers = count(1)

    def read(self, body: bytes, protocol: Protocol, stop: threading.Event | None = None) -> Document | None:
        """None for a body that we do not understand, or that is too complex to rewrite."""
        if len(body) > 2 * _MOST_VALUES and json_spans.has_more_values(body, _MOST_VALUES):
            return None
        reading = _Reading(self, body, protocol, stop)
        try:
            document = reading.document()
        except ValueError, TypeError, RecursionError:
            return None
        self._keep(reading, len(body))
        return document

    def _keep(self, reading: _Reading, size: int) -> None:
        """These items take the place of the turn before, which is the series that most of them came from."""
        number, shared = max(reading.followed.items(), key=itemgetter(1), default=(0, 0))
        if not ((known := self.series.get(number)) and 2 * shared >= len(known.items)):
            number = next(self._numbers)
        for item in reading.looked_up:
            item.series = number
        self.series.put(number, reading.series, size + _ITEM_OVERHEAD * len(reading.series.items))


class _Reading:
    def __init__(self, reader: BodyReader, body: bytes, protocol: Protocol, stop: threading.Event | None) -> None:
        self.series = _Series()
        self.followed: dict[int, int] = {}  # how many items each known series gave
        self.looked_up: list[Item] = []
        self._reader, self._body, self._protocol, self._stop = reader, body, protocol, stop
        self._text = body.decode("latin-1")
        self._members: dict[Path, tuple[Member, int]] = {}
        self._items_path: Path = ()
        self._list_start = 0

    def document(self) -> Document:
        if self._object((), 0) != len(self._body):
            raise ValueError("something follows the body")
        protocol, items_path = self._protocol, self._items_path or self._protocol.items_paths[0]
        frame = {str(path[-1]): member.value for path, (member, _) in self._members.items()}
        toolset = _NO_TOOLS
        if tools := self._members.get((*items_path[:-1], "tools")):
            toolsets = tools[0].toolsets
            toolset = toolsets[protocol.name] = toolsets.get(protocol.name) or Toolset(protocol.tools(frame))
        entries, first_entries = self.series.entries, self.series.first_entries[:-1]
        if toolset.for_programs or (protocol.has_callers and b'"caller"' in self._body):
            entries = with_program_results(entries, toolset.for_programs)
        if preamble := [*toolset.entries, *protocol.instructions(frame)]:
            entries, first_entries = preamble + entries, _shifted(first_entries, len(preamble))
        items = self.series.items, self._list_start, self.series.offsets, first_entries
        return Document(self._body, frame, self._members, toolset, entries, items_path, *items)

    def _object(self, path: Path, position: int) -> int:
        text = self._text
        position = json_spans.past(_OPENING, text, position)
        while True:
            key, position = json_spans.scan(text, position)
            if self._items_path[: len(path) + 1] == (*path, key) or len(self._members) > _MOST_ITEMS:
                raise ValueError("the conversation stands twice")
            self._members.pop((*path, key), None)  # of any other key that does, the last counts
            position = self._value((*path, key), json_spans.past(_AFTER_KEY, text, position))
            if not (after := _AFTER_MEMBER.match(text, position)):
                raise ValueError("the object does not go on")
            if after[1]:
                return after.end()
            position = after.end()

    def _value(self, path: Path, position: int) -> int:
        for wanted in () if self._items_path else self._protocol.items_paths:
            if path == wanted and _BEFORE_FIRST.match(self._text, position):
                self._items_path = path
                return self._conversation(position)
            if path == wanted[:-1] and _OPENING.match(self._text, position):
                return self._object(path, position)
        member = self._member(str(path[-1]), position)
        self._members[path] = member, position
        return position + len(member.raw)

    def _member(self, key: str, position: int) -> Member:
        remembered = self._reader.members.get(key)
        for member in tuple(remembered or ()):
            if self._body.startswith(member.raw, position):
                return member
        value, end = json_spans.scan(self._text, position)
        raw = self._body[position:end]
        member = Member(raw, value if raw.isascii() else json_spans.loads(raw))
        if remembered is not None and isinstance(value, str | list | dict) and len(raw) <= _LARGEST_REMEMBERED:
            remembered.appendleft(member)
        return member

    def _conversation(self, start: int) -> int:
        series, self._list_start = self.series, start
        while item := self._item(start + series.offsets[-1]):
            series.append(item)
            self.looked_up.append(item)
            if known := self._reader.series.get(item.series):
                taken = 1 + series.follow(known, self._body, start)
                self.followed[item.series] = self.followed.get(item.series, 0) + taken
            if max(len(series.items), len(series.entries)) > _MOST_ITEMS:
                raise ValueError("there are too many items")
        return json_spans.past(_ARRAY_END, self._text, start + series.offsets[-1])

    def _item(self, position: int) -> Item | None:
        if self._stop and self._stop.is_set():
            raise ValueError("the client left")
        if not (before := (_BEFORE_NEXT if self.looked_up else _BEFORE_FIRST).match(self._text, position)):
            return None
        value, end = json_spans.scan(self._text, before.end())
        raw, start = self._body[position:end], before.end() - position
        if (item := self._reader.items.get((self._protocol, raw))) is None:
            slots = self._protocol.slots(value if raw.isascii() else json_spans.loads(raw[start:]))
            item = self._reader.items[self._protocol, raw] = Item(raw, start, list(slots))
        return item
