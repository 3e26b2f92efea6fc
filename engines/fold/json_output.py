"""JSON that a command returned, minified. Every key, value and number keeps its spelling and its order."""

import json
import re
from itertools import accumulate
from typing import Any

from ...filters.failures import shows_failure
from ...filters.lines import note
from ..tools.shapes import is_json

KEYS_ONCE = note("array of objects; each row holds the values of these keys")
_STRING_OR_SPACE = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|[ \t\r\n]+')
_LEAST_SAVED = 160  # characters of repeated keys; less does not pay for the note
_DEEPEST = 64


class _Literal(str):
    """A number as it was written."""


def minify_documents(lines: list[str]) -> list[str]:
    """Minify each document that stands on lines of its own: one line, or from `{` to `}` in the first column."""
    result: list[str] = []
    start = None
    for line in lines:
        result.append(line)
        if line in ("{", "["):
            start = len(result) - 1
        elif line in ("}", "]") and start is not None:
            result[start:] = _minified("\n".join(result[start:])).split("\n")
            start = None
        elif line.startswith(('{"', "[{")):
            result[-1] = _minified(line)
    return result


def _minified(text: str) -> str:
    if not is_json(text) or shows_failure(text):
        return text
    compact = "".join(filter(None, _STRING_OR_SPACE.split(text)))
    if "},{" in compact and "\\u" not in compact and _nests_shallowly(compact):
        value = json.loads(compact, object_pairs_hook=tuple, parse_int=_Literal, parse_float=_Literal)
        tabled = _written(value)
        compact = tabled if len(tabled) < len(compact) else compact
    return compact


def _written(value: Any) -> str:
    """Objects are tuples of pairs here."""
    if isinstance(value, _Literal):
        return value
    if isinstance(value, tuple):
        return "{" + ",".join(f"{_written(key)}:{_written(item)}" for key, item in value) + "}"
    if not isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if keys := _shared_keys(value):
        rows = [[item for _, item in row] for row in value]
        return _written(((KEYS_ONCE, keys), ("rows", rows)))
    return "[" + ",".join(_written(item) for item in value) + "]"


def _nests_shallowly(text: str) -> bool:
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", _STRING_OR_SPACE.sub("", text)))
    return max(accumulate(steps)) <= _DEEPEST


def _shared_keys(items: list[Any]) -> list[str]:
    if len(items) < 3 or not all(isinstance(item, tuple) for item in items):
        return []
    keys = [key for key, _ in items[0]]
    pays = (len(items) - 1) * sum(len(key) + 3 for key in keys) >= _LEAST_SAVED
    return keys if pays and all([key for key, _ in item] == keys for item in items) else []
