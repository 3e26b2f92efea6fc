"""Texts that a note may point at. They are kept as hashes, eight bytes a line, and not as the lines themselves.

Python's hash of a string is keyed and 64 bits wide, so lines with one hash are the same line.
"""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..tools.gutters import Numbering

KEY = 8  # bytes
NO_LINE = b"\xff" * KEY  # no hash is -1
_LONGEST_NAME = 48


class Label(NamedTuple):
    """What notes call a text. It is fixed when the text is sent, and says nothing of its place among others."""

    name: str
    family: str  # equal for all texts that a reader might take the name to mean
    path: str = ""


@dataclass(slots=True)
class SentLines:
    label: Label
    keys: bytes  # of every line, without its gutter
    verbatim: bytes  # the same, with NO_LINE where a note stands for the line; empty if nothing may point here
    numberings: tuple[Numbering, ...] = ()  # empty unless each number stands for one line only

    def number_of(self, start: int, end: int) -> int | None:
        """The number of the first of these lines, if they are numbered one after another."""
        for numbering in self.numberings:
            if numbering.start <= start and end <= numbering.end:
                return numbering.first + start - numbering.start
        return None


class Excerpt(NamedTuple):
    """The lines that a note needs of an earlier entry, its first and last included."""

    position: int
    start: int
    number: int | None  # of the first line
    text: str


def keys_of(lines: Iterable[str]) -> bytes:
    return array("q", list(map(hash, lines))).tobytes()


def brief(name: str) -> str:
    name = name[: 4 * _LONGEST_NAME].strip().partition("\n")[0].replace("`", "'")
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
