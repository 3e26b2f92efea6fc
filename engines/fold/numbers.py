"""Writes a gutter in fewer tokens: without its padding, or with numbers on only every tenth line and declarations."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ...filters.lines import note
from ..model.tokens import cost_of_parting
from ..tools.gutters import Gutter

SPARSE = note("not every line is numbered")
_SPARSE_TOKENS = 12  # at most, with its line break
_EVERY = 10
_WIDEST_PADDING = 8
_THINNED = ("\t", "→", ": ")  # not " | ", for Cline inserts by line
_FEWEST_LINES = 30
# A line that a model may well cite. One too many costs a token or two, so this is quick and not exact.
_DECLARATION = re.compile(
    r"\n(?:[ \t]*+(?:def|class|func|fn|fun|function|interface|struct|enum|trait|impl|async|pub|export|public|private"
    r"|protected|internal|static|override|describe|it|test)[ (<*]"
    r"|(?:  |    |\t)(?!(?:if|for|while|switch|catch) ?\()\w++[(<][^\n;]*+(?<=\{)"  # a method
    r"|(?:const|let|var|type|module|namespace|#{1,6}|#define) "
    r"|[A-Z][A-Z0-9_]++ ?[:=]|\w[\w *&:<>]*+\([^\n;]*+(?<=[{)]))"  # a constant, a function in C
)


class Renumbered(NamedTuple):
    lines: list[str]
    least_saved: int | None  # tokens; None if only counting can tell


def unpadded(gutter: Gutter, text: str) -> Renumbered | None:
    separator = _cheapest_separator(gutter, text)
    if separator == gutter.separator and not (text.startswith(" ") or "\n " in text):
        return None
    lines = [f"{number}{separator}{line}" if number else line for number, line in zip(gutter.numbers, gutter.contents)]
    padding = len(text) + 1 - sum(map(len, lines)) - len(lines)
    # A line's padding is a token of its own, since no token joins a space to a digit.
    return Renumbered(lines, padding // _WIDEST_PADDING or None) if padding or separator != gutter.separator else None


def thinned(gutter: Gutter, replaced: Sequence[tuple[int, int]]) -> Renumbered | None:
    """`replaced` are the runs that notes will stand for, whose first and last line keep their number.

    A line without a number has no gutter at all, so it stands just as in the file. None where a reader could
    then take the start of a line for a gutter.
    """
    if len(gutter.numberings) != 1 or gutter.separator not in _THINNED:
        return None
    (start, end, first), lines = gutter.numberings[0], gutter.contents.copy()
    if end - start - sum([stop - begin for begin, stop in replaced]) < _FEWEST_LINES:
        return None
    if _lookalike(gutter.separator).search(text := "\n" + "\n".join(lines[start:end])):
        return None
    numbered = {start, end - 1, *range(start + -first % _EVERY, end, _EVERY)}
    numbered.update([at for begin, stop in replaced for at in (begin, stop - 1)])
    at, done = start, 0
    for found in _DECLARATION.finditer(text):
        at, done = at + text.count("\n", done, found.start()), found.start()
        numbered.add(at)
    separator = _cheapest_separator(gutter, text)
    for at in numbered:
        if number := gutter.numbers[at]:
            lines[at] = f"{number}{separator}{lines[at]}"
    lines[start] = f"{SPARSE}\n{lines[start]}"
    # Each number that goes was a token of its own.
    least_saved = end - start - len(numbered) - _SPARSE_TOKENS - cost_of_parting(text, "\n" + gutter.separator)
    return Renumbered(lines, least_saved) if least_saved > 0 else None


def _cheapest_separator(gutter: Gutter, text: str) -> str:
    """An arrow costs a token more than the tab of `cat -n`. It stays where a tab could pass for indentation."""
    return "\t" if gutter.separator == "→" and "\t" not in text else gutter.separator


@cache
def _lookalike(separator: str) -> re.Pattern[str]:
    return re.compile(r"\n(?: *+[0-9]*+\t)" if separator == "\t" else rf"\n *+[0-9]++{re.escape(separator)}")
