"""Finds where values lie in JSON, so that one can be replaced and every other byte kept.

Texts here are bytes decoded as Latin-1, which makes an index into them a byte offset.
"""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

_SPACE = re.compile(r"[ \t\r\n]*")
_AFTER_KEY = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_AFTER_VALUE = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
# Python refuses to convert very long integers, and we need no value that large.
_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) < 19 else float(digits))
_SLICE = 1 << 20

Path = tuple[str | int, ...]
Span = tuple[int, int]
scan = _DECODER.raw_decode


def loads(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return _DECODER.decode(data.decode())  # it takes lone surrogates and numbers of any size


def dumps(text: str) -> bytes:
    try:
        return bytes(memoryview(orjson.dumps(text)))  # a copy: the original holds ten times the room, and we keep it
    except orjson.JSONEncodeError:
        return json.dumps(text).encode()


def past(pattern: re.Pattern[str], text: str, position: int) -> int:
    if not (found := pattern.match(text, position)):
        raise ValueError("the JSON is not as expected")
    return found.end()


def children(text: str, offset: int) -> Iterator[tuple[str | int, Span]]:
    """The key or index of each value in an object or list that is not empty, and where it lies, plus `offset`."""
    position = past(_SPACE, text, 1)
    for key in itertools.count():
        if text[0] == "{":
            key, end = scan(text, position)
            position = past(_AFTER_KEY, text, end)
        end = scan(text, position)[1]
        yield key, (offset + position, offset + end)
        if not (comma := _AFTER_VALUE.match(text, end)):
            return
        position = comma.end()


def has_more_values(body: bytes, most: int) -> bool:
    """Judged without parsing, by the commas and brackets that stand outside strings."""
    if sum(map(body.count, b",[{")) <= most:
        return False
    plain, values, in_string = body.replace(b"\\\\", b"").replace(b'\\"', b""), 0, False
    for start in range(0, len(plain), _SLICE):
        parts = plain[start : start + _SLICE].split(b'"')
        values += sum(map(b"".join(parts[in_string::2]).count, b",[{"))
        in_string ^= len(parts) % 2 == 0
        if values > most:
            return True
    return False
