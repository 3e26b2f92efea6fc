"""Line-number gutters: finding one, and telling each line's number from its own bytes."""

import re
from collections.abc import Container
from dataclasses import dataclass
from sys import intern

from .actions import Action

# Two neighbouring lines with one separator; whether they count up is checked afterwards.
_PAIR = re.compile(r"\n {0,8}(\d{1,9})(→|\t|: |:|\| |\||\. )[^\n]*\n(?= {0,8}(\d{1,9})\2)")
_MOST_TRIES = 8
_CAT_SEPARATORS = ("\t", "→", "|")
_CAT_WIDTH = 6


@dataclass(frozen=True, slots=True)
class Gutter:
    separator: str
    numbers: list[str]  # without padding; empty for a line that has none
    contents: list[str]


def gutter_of(text: str, lines: list[str], action: Action) -> Gutter | None:
    """Unless the command asked for numbers, they may be a file's own: keys, a list. So they must look the part."""
    command = action.command
    if command and not command.numbered:
        return None
    if not (separator := _separator(text)):
        return None
    if command and action.does("read"):
        return split_gutter(lines, separator, range(10))
    gutter = split_gutter(lines, separator, (_CAT_WIDTH,) if separator in _CAT_SEPARATORS else ())
    return gutter if separator in "→\t" or 2 * gutter.numbers.count("") < len(lines) else None


def split_gutter(lines: list[str], separator: str, padded_to: Container[int] = ()) -> Gutter:
    parts = [line.partition(separator) for line in lines]
    numbers = [  # interned, since the memo keeps them and every file has the same ones
        intern(number)
        if found and (number := head.lstrip(" ") if len(head) in padded_to else head).isdecimal() and len(number) < 10
        else ""
        for head, found, _ in parts
    ]
    contents = [part[2] if number else line for number, part, line in zip(numbers, parts, lines)]
    return Gutter(separator, numbers, contents)


def unpadded(lines: list[str], gutter: Gutter) -> list[str]:
    """An arrow costs a token more than the tab of `cat -n`. It stays where a tab could pass for indentation."""
    if gutter.separator == "→" and not any("\t" in line for line in lines):
        return [
            f"{number}\t{content}" if number else content for number, content in zip(gutter.numbers, gutter.contents)
        ]
    return [line.lstrip(" ") if number else line for line, number in zip(lines, gutter.numbers)]


def _separator(text: str) -> str:
    for _, found in zip(range(_MOST_TRIES), _PAIR.finditer("\n" + text)):
        # `1. ` opens a list in prose too, and `1: ` a mapping in data; a gutter starts the text or nearly.
        if int(found[3]) == int(found[1]) + 1 and (found[2] in "→\t" or text.count("\n", 0, found.start()) < 6):
            return found[2]
    return ""
