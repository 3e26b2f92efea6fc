"""Reads the provider's usage from a side copy of a reply, streamed or not, in any of the three protocols.

Quotes inside JSON strings are escaped, so the bytes `"usage":{` can only open an object of that name.
Looking for them needs no framing, and holds a few kilobytes however long an event is.
"""

import re
from typing import Any, NamedTuple

from .decoding import Undecodable, decoder_for, is_plain
from .json_spans import scan

_OPENING = re.compile(rb'"usage"\s{0,4}:\s{0,4}(?=\{)')
_OVERLAP = 17
_LONGEST_OBJECT = 4096
_MOST_KEPT = 4
_LONGEST_DECODED_CHUNK = 16 << 20
_LARGEST_COUNT = 2**40


class Usage(NamedTuple):
    input_tokens: int  # all of them, cached or not
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


class UsageReader:
    def __init__(self, encoding: str = "") -> None:
        self._decoder = decoder_for(encoding)
        self._readable = is_plain(encoding) or self._decoder is not None
        self._carry = b""
        self._objects: list[bytes] = []
        self._open = False

    def feed(self, chunk: bytes) -> None:
        if not self._readable:
            return
        if self._decoder:
            try:
                chunk = self._decoder.decode(chunk, _LONGEST_DECODED_CHUNK)
            except Undecodable, OverflowError:
                self._readable = False
                return
        if self._open:
            self._objects = [(start + chunk[: _LONGEST_OBJECT - len(start)]) for start in self._objects]
            self._open = len(self._objects[-1]) < _LONGEST_OBJECT
        window = self._carry + chunk
        if b'"usage"' in window:
            for found in _OPENING.finditer(window):
                if found.end() >= len(self._carry):
                    self._objects.append(window[found.end() : found.end() + _LONGEST_OBJECT])
                    self._open = True
                    del self._objects[1:-_MOST_KEPT]  # Messages states its input in the first
        self._carry = window[-_OVERLAP:]

    def usage(self) -> Usage | None:
        counts: dict[str, int] = {}
        for start in self._objects:
            try:
                later = _counts(scan(start.decode("latin-1"))[0])
            except ValueError, RecursionError:
                continue
            if later and ("prompt_tokens" in later or "prompt_tokens" in counts):
                counts = later  # Chat states all at once; what came before may be part of a tool's input
            else:  # some gateways end a Messages stream with zeros for what they stated at its start
                counts |= {name: count or counts.get(name, 0) for name, count in later.items()}
        if "prompt_tokens" not in counts and "input_tokens" not in counts:
            return None
        read, written = counts.get("cache_read_input_tokens", 0), counts.get("cache_creation_input_tokens", 0)
        return Usage(
            counts.get("prompt_tokens", counts.get("input_tokens", 0) + read + written),  # Messages counts them apart
            counts.get("completion_tokens", counts.get("output_tokens", 0)),
            read or counts.get("cached_tokens", 0) or counts.get("prompt_cache_hit_tokens", 0),
            written or counts.get("cache_write_tokens", 0),
        )


def _counts(usage: dict[str, Any]) -> dict[str, int]:
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    fields = {**(details if isinstance(details, dict) else {}), **usage}
    return {name: value for name, value in fields.items() if type(value) is int and 0 <= value < _LARGEST_COUNT}
