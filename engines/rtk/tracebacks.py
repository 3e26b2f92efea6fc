"""Prints once the frames that several failures of one run share. Each keeps its name, its message and what differs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...config.regex import AnyOf
from ...filters.lines import Line, note

_FEWEST_LINES = 4
_FEWEST_CHARACTERS = 200
_FEWEST_LINES_OF_A_PAIR = 12  # less is not worth a look back, unless it comes a third time
_FRAME = AnyOf(
    [
        r'(?m)^\s*File "[^"\n]+", line \d+|^\S+\.py:\d+: ?(?:in \S+)?$|^\t\S+\.go:\d+',
        r"(?m)^\s+(?:at|from|#) \S.*:(?:line )?\d+(?:\)|:in .+)?$",
    ]
)
# Where a failure starts. The group, if it has one, names it.
_HEADING = re.compile(
    r"_{3,} (.{1,300}) _{3,}$|(?:FAIL|ERROR): (\w+) \(|  ● (.{1,300})|---- (\S+) stdout ----| {0,16}--- FAIL: (\S+)"
    r"| {1,4}(\d+\)) |✖ (.{1,300}) \([\d.]+ms\)$|\[ERROR\] (\S+) .{0,80}<<< "
    r"|.{0,80}Traceback \(most recent call last\):$"
)
_MESSAGE = re.compile(r"E {2,}\S|\s{0,16}(?:Caused by: )?[\w.$]{0,200}(?:Error|Exception)\b(?::| \[|$)")


@dataclass(frozen=True, slots=True)
class _Repeat:
    source: int  # the first copy of a line
    copy: int  # a later one
    count: int  # how many lines after the two agree
    place: str  # how a reader finds the source


def holds_frames(text: str) -> bool:
    return _FRAME.search(text)


def fold_tracebacks(lines: Sequence[Line]) -> list[Line]:
    """A note follows a line that is shown, and stands for what follows the first copy of that line."""
    repeats = list(_repeats([line.text for line in lines]))
    uses = Counter(repeat.source for repeat in repeats)
    folded: list[Line] = []
    done = 0
    for repeat in repeats:
        if uses[repeat.source] > 1 or repeat.count >= _FEWEST_LINES_OF_A_PAIR:
            for line in (*lines[repeat.source : repeat.source + repeat.count + 1], lines[repeat.copy]):
                line.preserved = True
            said = note(f"{repeat.count} lines as {repeat.place} above")
            folded += (*lines[done : repeat.copy + 1], Line(said, preserved=True, stands_for=repeat.count))
            done = repeat.copy + 1 + repeat.count
    return [*folded, *lines[done:]]


def _repeats(texts: Sequence[str]) -> Iterator[_Repeat]:
    first_copy: dict[str, tuple[int, str]] = {}  # its position, and the name of the failure that it is in
    hidden: set[int] = set()
    name, boundary, checked = "", -1, 0
    for position, text in enumerate(texts):
        if position in hidden:
            continue
        if heading := _HEADING.match(text):
            name, boundary = _name(heading, name, position - boundary), position
        elif _MESSAGE.match(text):
            boundary = position
        source, where = first_copy.setdefault(text, (position, name))
        if source == position or source > boundary or position < checked or not text.strip():
            continue
        count = _shared(texts, source + 1, position + 1, hidden)
        checked, shared = position + count, "\n".join(texts[position + 1 : position + 1 + count])
        if count >= _FEWEST_LINES and len(shared) >= _FEWEST_CHARACTERS and _FRAME.search(shared):
            hidden.update(range(position + 1, position + 1 + count))
            place = f"in `{where}`" if where and where != name else "after the first copy of that line"
            yield _Repeat(source, position, count, place)


def _name(heading: re.Match[str], current: str, distance: int) -> str:
    """A bare `Traceback` just under a failure's heading belongs to it."""
    return heading[heading.lastindex] if heading.lastindex else current if distance <= 3 else ""


def _shared(texts: Sequence[str], source: int, copy: int, hidden: set[int]) -> int:
    """How many lines agree, up to a message or the next failure, without the blank ones at the end."""
    count = filled = 0
    while copy + count < len(texts) and source + count < copy - 1 and source + count not in hidden:
        text = texts[copy + count]
        if text != texts[source + count] or _MESSAGE.match(text) or _HEADING.match(text):
            break
        count += 1
        filled = count if text.strip("=- ") else filled
    return filled
