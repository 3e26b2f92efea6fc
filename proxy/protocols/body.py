"""Reads a request body as entries, and writes new texts back into its bytes.

Each turn resends the items of the turn before. An item remembers the one that followed it last time, so
a known stretch of conversation costs a comparison of bytes and no parsing.
"""

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass

from ...config.errors import Refusal
from ...config.model import Json
from ...engines.model.conversation import Entry, Slot
from ...engines.model.record import Rewrite
from . import json_spans
from .adapter import Adapter
from .texts import string

_BEFORE_FIRST = re.compile(r"\[[ \t\r\n]*(?=\{)")
_BEFORE_NEXT = re.compile(r"[ \t\r\n]*,[ \t\r\n]*(?=\{)")
_EMPTY_ARRAY = re.compile(r"\[[ \t\r\n]*\]")
_ARRAY_END = re.compile(r"[ \t\r\n]*\]")
_ITEM_OVERHEAD = 400
# Parsed, a tiny value takes a hundred times its bytes. No model takes a conversation near these limits.
_MOST_ITEMS = 200_000
_MOST_MARKS = 4_000_000


class _Item:
    __slots__ = ("entries", "paths", "raw", "spans", "splices", "start", "successor")

    def __init__(self, raw: bytes, start: int, slots: list[Slot]) -> None:
        self.raw = raw  # with the comma or bracket before it
        self.start = start
        self.entries = [slot.entry for slot in slots]
        self.paths = [slot.path for slot in slots]
        self.successor: _Item | None = None
        self.spans: dict[json_spans.Path, json_spans.Span] | None = None
        self.splices: dict[int, tuple[str, int, int, bytes]] = {}

    def splice(self, slot: int, text: str) -> tuple[str, int, int, bytes]:
        if self.spans is None:
            self.spans = json_spans.spans_of(self.raw.decode("latin-1"), filter(None, self.paths), self.start)
        start, end = self.spans[self.paths[slot]]
        splice = self.splices[slot] = text, start, end, json_spans.dumps(text)
        return splice


@dataclass(slots=True)
class Document:
    body: bytes
    frame: Json  # the body without its conversation
    entries: list[Entry]
    items: list[_Item]
    first_entries: list[int]
    offsets: list[int]
    margins: tuple[int, int] | None = None  # the number of bytes before the conversation, and after it

    @property
    def model(self) -> str:
        return string(self.frame.get("model"))

    def with_texts(self, changed: Mapping[int, Rewrite]) -> bytes:
        if not changed:
            return self.body
        body, pieces, done = memoryview(self.body), [], 0
        for position in sorted(changed):
            index = bisect_right(self.first_entries, position) - 1
            item, slot, text = self.items[index], position - self.first_entries[index], changed[position].text
            splice = item.splices.get(slot)
            if splice is None or splice[0] != text:
                splice = item.splice(slot, text)
            offset = self.offsets[index]
            pieces += (body[done : offset + splice[1]], splice[3])
            done = offset + splice[2]
        return b"".join([*pieces, body[done:]])

    def with_model(self, body: bytes, model: str) -> bytes:
        """`body` is this document's, with or without new texts."""
        frame = _frame(body, self.margins) if self.margins else body
        start, end = json_spans.spans_of(frame.decode("latin-1"), [("model",)])["model",]
        shift = len(body) - len(frame) if self.margins and start > self.margins[0] else 0
        view = memoryview(body)
        return b"".join((view[: start + shift], json_spans.dumps(model), view[end + shift :]))


def _frame(body: bytes, margins: tuple[int, int]) -> bytes:
    return b"".join((body[: margins[0]], b"[]", body[len(body) - margins[1] :]))


class BodyReader:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._size = 0
        self._items: dict[tuple[Adapter, bytes], _Item] = {}

    def read(self, body: bytes, adapter: Adapter) -> Document | None:
        """None for a body that we do not understand. RecursionError for one that is nested too deeply."""
        if len(body) > _MOST_MARKS and sum([body.count(mark) for mark in b",[{"]) > _MOST_MARKS:
            raise Refusal(413, f"the body holds over {_MOST_MARKS} commas and brackets")
        if self._size > self._capacity + 2 * len(body):  # a long conversation does not push itself out
            self._items, self._size = {}, 0
        try:
            return self._read(body, adapter)
        except ValueError, TypeError:
            return None

    def _read(self, body: bytes, adapter: Adapter) -> Document | None:
        text = body.decode("latin-1")
        fields = json_spans.children(text, 0, until=adapter.items_key)
        starts = (start for key, (start, _) in fields if key == adapter.items_key)
        start = position = next(starts, len(body))
        if not text.startswith("[", start):
            frame = json_spans.loads(body)
            return Document(body, frame, [], [], [], []) if isinstance(frame, dict) else None

        entries: list[Entry] = []
        items: list[_Item] = []
        first_entries: list[int] = []
        offsets: list[int] = []
        previous: _Item | None = None
        for _ in range(_MOST_ITEMS + 1):
            item = previous and previous.successor
            if item is None or not body.startswith(item.raw, position):
                if (item := self._scan(body, text, position, adapter, first=not items)) is None:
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
            raise Refusal(413, f"the conversation holds over {_MOST_ITEMS} items or texts")
        if not (end := (_ARRAY_END if items else _EMPTY_ARRAY).match(text, position)):
            return None
        margins = start, len(body) - end.end()
        frame = json_spans.loads(_frame(body, margins))
        if frame[adapter.items_key] != []:  # the key stands twice
            return None
        if preamble := list(adapter.preamble(frame)):
            entries = preamble + entries
            first_entries = [first + len(preamble) for first in first_entries]
        return Document(body, frame, entries, items, first_entries, offsets, margins)

    def _scan(self, body: bytes, text: str, position: int, adapter: Adapter, *, first: bool) -> _Item | None:
        if not (before := (_BEFORE_FIRST if first else _BEFORE_NEXT).match(text, position)):
            return None
        value, end = json_spans.scan(text, before.end())
        raw, start = body[position:end], before.end() - position
        if (item := self._items.get((adapter, raw))) is None:
            slots = adapter.slots(value if raw.isascii() else json_spans.loads(raw[start:]))
            item = self._items[adapter, raw] = _Item(raw, start, list(slots))
            self._size += len(raw) + _ITEM_OVERHEAD
        return item
