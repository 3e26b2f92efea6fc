"""Reads the provider's usage from a side copy of a reply, streamed or not.

Quotes inside JSON strings are escaped, so the bytes `"usage":{` can only open an object of that name.
Looking for them needs no framing, and holds only that object, however long an event is.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ...config.model import Json
from .decoding import Undecodable, decoder_for, is_plain
from .json_spans import scan

_OPENING = re.compile(rb'"usage(?:Metadata)?"\s{0,4}:\s{0,4}(?=\{)')
_WAITS_FOR_TOOL = re.compile(rb'"stop_reason"\s{0,4}:\s{0,4}"(?:tool_use|pause_turn)"')
_OVERLAP = 36
_USUAL_OBJECT, _LONGEST_OBJECT = 4096, 4 << 20
_MOST_KEPT = 4
_LONGEST_DECODED_CHUNK = 16 << 20
_LARGEST_COUNT = 2**40


class Usage(NamedTuple):
    input_tokens: int  # all of them, cached or not
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    long_write_tokens: int = 0  # those of the writes that have the longer lifetime
    besides: tuple[Usage, ...] = ()  # billed as well, but no part of this prompt: a compaction on the way

    @property
    def billed(self) -> Usage:
        return Usage._make([*map(sum, zip(*(part[:5] for part in (self, *self.besides)))), ()])

    @property
    def cached_tokens(self) -> int:
        return self.cache_read_tokens + self.cache_write_tokens


def count(holder: Any, *names: str) -> int:
    """The first of these fields that holds a count above zero."""
    values = (holder.get(name) for name in names) if isinstance(holder, dict) else ()
    return next((value for value in values if is_count(value) and value), 0)


def is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < _LARGEST_COUNT


class UsageReader:
    def __init__(
        self,
        interpret: Callable[[list[Json]], Usage | None],
        encoding: str = "",
        *,
        unframe: Callable[[bytes], bytes] | None = None,
        reads_stop_reason: bool = False,
    ) -> None:
        self.waits_for_tool = False
        self._interpret, self._unframe, self._reads_stop_reason = interpret, unframe, reads_stop_reason
        self._decoder = decoder_for(encoding)
        self._readable = is_plain(encoding) or self._decoder is not None
        self._carry = b""
        self._stated: list[Json] = []
        self._open: bytearray | None = None  # from the start of an object that has not ended yet
        self._tried = 0

    def feed(self, chunk: bytes) -> None:
        if not self._readable:
            return
        try:
            if self._decoder:
                chunk = self._decoder.decode(chunk, _LONGEST_DECODED_CHUNK)
            if self._unframe:
                chunk = self._unframe(chunk)
        except Undecodable, OverflowError:
            self._readable = False
            return
        window = self._carry + chunk
        if self._reads_stop_reason and b"stop_reason" in window and _WAITS_FOR_TOOL.search(window):
            self.waits_for_tool = True
        if self._open is not None:
            self._open += chunk
            if len(self._open) <= _USUAL_OBJECT or len(self._open) >= 2 * self._tried:  # which keeps this linear
                self._resume(self._open)
        elif b'"usage' in window:
            self._search(window, len(self._carry))
        self._carry = window[-_OVERLAP:]

    def usage(self) -> Usage | None:
        if self._open is not None:
            self._resume(self._open)
        return self._interpret(self._stated)

    def _resume(self, data: bytearray) -> None:
        self._open = None
        if len(data) <= _LONGEST_OBJECT and (end := self._take(data.decode("latin-1"), 0)):
            self._search(bytes(data[end:]), 0)

    def _search(self, window: bytes, first_new: int) -> None:
        text, position = window.decode("latin-1"), 0
        while found := _OPENING.search(window, position):
            position = found.end() if found.end() < first_new else self._take(text, found.end())
            if not position:
                return

    def _take(self, text: str, start: int) -> int:
        """Where the object ends, or 0 if it goes on in a later chunk."""
        try:
            stated, end = scan(text, start)
        except ValueError, RecursionError:
            self._open = bytearray(text[start:], "latin-1")
            self._tried = len(self._open)
            return 0
        stated.pop("attribution", None)  # it lists every item of the conversation
        self._stated.append(stated)
        del self._stated[1:-_MOST_KEPT]  # Messages states its input in the first
        return end
