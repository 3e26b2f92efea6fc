"""Reads a request body as a document.

Each turn resends the items of the turn before. An item remembers the one that followed it last time, and large
values such as the tools are remembered by their key, so what is known costs a comparison of bytes and no parsing.
"""

import re
import threading
from collections import deque
from itertools import count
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


class BodyReader:
    def __init__(self, capacity: int) -> None:
        self.items: WeakValueDictionary[tuple[Protocol, bytes], Item] = WeakValueDictionary()
        self.members = {key: deque[Member](maxlen=_REMEMBERED_VALUES) for key in _REMEMBERED_KEYS}
        self._series = BoundedCache[int, list[Item]](capacity)  # a conversation's items, which this keeps alive
        self._numbers = count()

    def read(self, body: bytes, protocol: Protocol, stop: threading.Event | None = None) -> Document | None:
        """None for a body that we do not understand, or that is too complex to rewrite."""
        if len(body) > 2 * _MOST_VALUES and json_spans.has_more_values(body, _MOST_VALUES):
            return None
        reading = _Reading(self, body, protocol, next(self._numbers), stop)
        try:
            document = reading.document()
        except ValueError, TypeError, RecursionError:
            return None
        self._keep(document, reading.series)
        return document

    def _keep(self, document: Document, series: int) -> None:
        """These items take the place of the turn before, which is the one that shares most of its own."""
        items = document.items
        shared = next((at for at in range(len(items), 0, -1) if items[at - 1].series != series), 0)
        if shared:
            known = items[shared - 1].series
            if 2 * shared >= len(self._series.get(known) or ()):
                self._series.pop(known)
            items[shared - 1].series = series
        self._series.put(series, items, len(document.body) + _ITEM_OVERHEAD * len(items))


class _Reading:
    def __init__(
        self, reader: BodyReader, body: bytes, protocol: Protocol, series: int, stop: threading.Event | None
    ) -> None:
        self.series = series
        self._reader, self._body, self._protocol, self._stop = reader, body, protocol, stop
        self._text = body.decode("latin-1")
        self._members: dict[Path, tuple[Member, int]] = {}
        self._items_path: Path = ()
        self._items: list[Item] = []
        self._offsets: list[int] = []
        self._first_entries: list[int] = []
        self._entries: list[Entry] = []

    def document(self) -> Document:
        if self._object((), 0) != len(self._body):
            raise ValueError("something follows the body")
        protocol, items_path = self._protocol, self._items_path or self._protocol.items_paths[0]
        frame = {str(path[-1]): member.value for path, (member, _) in self._members.items()}
        toolset = _NO_TOOLS
        if tools := self._members.get((*items_path[:-1], "tools")):
            toolsets = tools[0].toolsets
            toolset = toolsets[protocol.name] = toolsets.get(protocol.name) or Toolset(protocol.tools(frame))
        entries, first_entries = self._entries, self._first_entries
        if toolset.for_programs or (protocol.has_callers and b'"caller"' in self._body):
            entries = with_program_results(entries, toolset.for_programs)
        if preamble := [*toolset.entries, *protocol.instructions(frame)]:
            entries, first_entries = preamble + entries, [first + len(preamble) for first in first_entries]
        items = self._items, self._offsets, first_entries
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

    def _conversation(self, position: int) -> int:
        body, entries, items = self._body, self._entries, self._items
        offsets, first_entries = self._offsets, self._first_entries
        previous: Item | None = None
        for _ in range(_MOST_ITEMS + 1):
            item = previous and previous.successor
            if item is None or not body.startswith(item.raw, position):
                if (item := self._item(position)) is None:
                    break
                if previous:
                    previous.successor = item
            items.append(item)
            offsets.append(position)
            first_entries.append(len(entries))
            entries += item.entries
            position += len(item.raw)
            previous = item
        if max(len(items), len(entries)) > _MOST_ITEMS:
            raise ValueError("there are too many items")
        return json_spans.past(_ARRAY_END, self._text, position)

    def _item(self, position: int) -> Item | None:
        if self._stop and self._stop.is_set():
            raise ValueError("the client left")
        if not (before := (_BEFORE_NEXT if self._items else _BEFORE_FIRST).match(self._text, position)):
            return None
        value, end = json_spans.scan(self._text, before.end())
        raw, start = self._body[position:end], before.end() - position
        if (item := self._reader.items.get((self._protocol, raw))) is None:
            slots = self._protocol.slots(value if raw.isascii() else json_spans.loads(raw[start:]))
            item = self._reader.items[self._protocol, raw] = Item(raw, start, list(slots), self.series)
        return item
