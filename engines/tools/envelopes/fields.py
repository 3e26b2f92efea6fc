"""JSON envelopes as plain text: a line for each field, and each output below its name."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..actions import Action
from .envelope import Output, Piece, Precedents

Fields = dict[str, Any]

_CODE_FILE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|[ch](?:pp)?|cs|java|kt|swift|rb|php|sh|css|html|sql|md)$")
_NO_PLAIN_STRING = re.compile(r"|true|false|null|\[\]|\{\}|-?\d[\d.eE+-]*|[\s\"].*|.*\s", re.DOTALL)
_DEEPEST = 8


class Number(str):
    """A JSON number as it was written."""


def parsed(text: str) -> Any:
    """An object or an array; None for anything else, and where a key stands twice."""
    if text[:1] not in ("{", "["):
        return None
    try:
        return _DECODER.decode(text)
    except ValueError, RecursionError:
        return None


def _unique(pairs: list[tuple[str, Any]]) -> Fields:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_int=Number, parse_float=Number, parse_constant=Number)


def is_text(value: Any) -> bool:
    return type(value) is str


def is_flat(fields: Fields) -> bool:
    return not any(isinstance(value, dict | list) and value for value in fields.values())


def may_be_the_file(action: Action, precedents: Precedents) -> bool:
    """Whether JSON that answers this call may be a file's own text, and no envelope around it."""
    if not action.shows_source or precedents.wraps_in_json.get(action.tool):
        return False
    return not (action.files_read and all(map(_CODE_FILE.search, action.files_read)))


def field_line(name: str, value: Any) -> str:
    """A string goes without its quotes where it cannot then be taken for something else."""
    plain = isinstance(value, Number) or (
        is_text(value) and "\n" not in value and not _NO_PLAIN_STRING.fullmatch(value)
    )
    return f"{name}: {value if plain else json.dumps(value, ensure_ascii=False)}\n"


def labelled(fields: Fields, outputs: dict[str, Output]) -> list[Piece]:
    """A flat object, of whose fields `outputs` come last."""
    pieces: list[Piece] = [field_line(name, value) for name, value in fields.items() if name not in outputs]
    for at, (name, output) in enumerate(outputs.items()):
        pieces += "\n" * bool(at) + f"{name}:\n", output
    return pieces


def flattened(value: Any, known: Callable[[Fields], list[Piece] | None] = lambda _: None) -> list[Piece]:
    """Each value under its path. `known` renders the objects that it knows. A text that stands twice goes once."""
    pieces: list[Piece] = []
    paths: dict[str, str] = {}
    for path, leaf in _leaves(value, "", known, _DEEPEST):
        if pieces and isinstance(pieces[-1], Output):
            pieces.append("\n")
        if isinstance(leaf, tuple):
            pieces += (f"{path}: " * bool(path), *leaf)
        elif not (is_text(leaf) and "\n" in leaf):
            pieces.append(field_line(path, leaf))
        elif paths.setdefault(leaf, path) != path:
            pieces.append(f"{path}: the same as {paths[leaf]}\n")
        else:
            pieces += f"{path}:\n", Output(leaf)
    return pieces


def _leaves(
    value: Any, path: str, known: Callable[[Fields], list[Piece] | None], depth: int
) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and (pieces := known(value)):
        yield path, tuple(pieces)
    elif not (value and isinstance(value, dict | list)):
        yield path, value
    elif not depth or len(path) > 200:
        raise TooDeep
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}" if path else name, known, depth - 1)
    else:
        for at, inner in enumerate(value):
            yield from _leaves(inner, f"{path}[{at}]", known, depth - 1)


class TooDeep(ValueError):
    """Paths would be longer than the JSON that they replace."""
