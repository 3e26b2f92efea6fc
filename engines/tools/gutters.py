"""Line-number gutters: finding one, and telling each line's number from its own bytes."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from .actions import Action

Padding = Literal["none", "cat", "any"]

# Two neighbouring lines with one separator; whether they count up is checked afterwards.
_PAIR = re.compile(r"\n {0,8}+([0-9]{1,9})(→|\t|: |:|\| |\||\. | \| )[^\n]*\n(?= {0,8}([0-9]{1,9})\2)")
_MOST_TRIES = 8
_LOOKED_AT = 8000  # characters of a result that no number was asked of
_CAT_SEPARATORS = ("\t", "→", "|")
_MOST_NUMERALS = 4000


class Numbering(NamedTuple):
    """Lines whose numbers count up by one."""

    start: int
    end: int
    first: int

    @property
    def last(self) -> int:
        return self.first + self.end - self.start - 1


@dataclass(slots=True)
class Gutter:
    separator: str
    numbers: list[str]  # without padding; None or empty for a line that has none
    contents: list[str]
    numberings: tuple[Numbering, ...]


def gutter_of(text: str, action: Action) -> Gutter | None:
    """Unless the call asked for numbers, they may be a file's own: keys, a list. So they must look the part."""
    command = action.command
    if command and not (command.numbered and (action.does("read") or action.does("search"))):
        return None
    asked = bool(command) and action.does("read")
    separator = _separator(text if asked else text[:_LOOKED_AT])
    if separator in action.gutters or (separator and asked):
        return split_gutter(text, separator, "any")
    if separator in ("", " | "):
        return None
    gutter = split_gutter(text, separator, "cat" if separator in _CAT_SEPARATORS else "none")
    return gutter if separator in "→\t" or 2 * sum(map(bool, gutter.numbers)) > len(gutter.numbers) else None


def split_gutter(text: str, separator: str, padding: Padding = "none") -> Gutter:
    pieces = _line_start(separator, padding).split("\n" + text)
    numbers = pieces[1::2]
    return Gutter(separator, numbers, pieces[2::2], _numberings(numbers))


@cache
def _line_start(separator: str, padding: Padding) -> re.Pattern[str]:
    after = re.escape(separator)
    spaces = {"none": "", "cat": rf"(?:(?=[ 0-9]{{6}}{after}) *+)?", "any": " {0,8}+"}[padding]
    return re.compile(rf"\n(?:{spaces}([0-9]{{1,9}}+){after}|)")


@cache
def _numerals() -> list[str]:
    return list(map(str, range(_MOST_NUMERALS)))


def _numberings(numbers: list[str]) -> tuple[Numbering, ...]:
    if not (opening := next(filter(None, numbers), "")):
        return ()
    start, first = numbers.index(opening), int(opening)
    end = len(numbers) - numbers[::-1].index(next(filter(None, reversed(numbers))))
    if numbers[start:end] == _numerals()[first : first + end - start]:  # the usual case, without a loop
        return (Numbering(start, end, first),)
    found: list[list[int]] = []
    for at, number in enumerate(numbers):
        if number and found and found[-1][1] == at and found[-1][2] + at - found[-1][0] == int(number):
            found[-1][1] += 1
        elif number:
            found.append([at, at + 1, int(number)])
    return tuple([Numbering(*each) for each in found])


def _separator(text: str) -> str:
    for _, found in zip(range(_MOST_TRIES), _PAIR.finditer("\n" + text)):
        # `1. ` opens a list in prose too, and `1: ` a mapping in data; a gutter starts the text or nearly.
        if int(found[3]) == int(found[1]) + 1 and (found[2] in "→\t" or text.count("\n", 0, found.start()) < 6):
            return found[2]
    return ""
