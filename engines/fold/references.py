"""Replaces a run of lines that the model has been sent by a note of where it stands.

A reader finds the lines by their numbers, or else between the run's first and last line, which stay. Several texts
may have one name, so a note is made only if it leads to the same lines in each of them in which it leads anywhere.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...filters.lines import note
from ..model.sources import KEY, SentLines
from ..model.tokens import TokenCount, count_tokens
from ..tools.gutters import Numbering
from .blocks import Block, Blocks
from .index import LineIndex, Run

_TELLING = re.compile(r"\w")
LEAST_GAIN = 8  # tokens, of each note
_SEAM = 4  # tokens by which the lines around a note may be cut differently
_MOST_TRIES = 4
_MOST_NAMESAKES = 200
_MOST_SEARCHED = 50_000 * KEY
_MOST_LOOKALIKES = 64


class Note(NamedTuple):
    """It stands for the lines between `start` and `end - 1`."""

    start: int
    end: int
    text: str
    run: Run
    number: int | None  # of the line at `start`, in the source


class NewText(NamedTuple):
    lines: list[str]  # without their gutter
    keys: bytes
    numberings: Sequence[Numbering]


def notes_for(own: NewText, index: LineIndex, before: int, blocks: Blocks, fewest: int) -> list[Note]:
    """`fewest` is the least number of lines that a note replaces."""
    notes = []
    for run in index.runs(own.keys, before):
        namesakes = _namesakes(run.source, index.family_of(run.source))
        for block in blocks(own.lines, run.start, run.end) if namesakes else ():
            for part, number in _unbroken(block, own.numberings, fewest):
                if found := _note(own, run, part, number, namesakes, fewest):
                    notes.append(found)
    return notes


def _namesakes(source: SentLines, family: list[SentLines]) -> list[SentLines]:
    """The texts that its name may be taken to mean; none if they are too many to check."""
    if len(family) > _MOST_NAMESAKES:
        return []
    if not source.label.path:
        return family
    ending = "/".join(source.label.path.split("/")[-2:])
    return [other for other in family if other.label.path.endswith(ending) or ending.endswith(other.label.path)]


def _unbroken(block: Block, numberings: Sequence[Numbering], fewest: int) -> Iterator[tuple[Block, int | None]]:
    """Split where the text's own numbers jump, so that the first line's number gives all the others."""
    done = block.start
    for numbering in numberings:
        start, end = max(numbering.start, block.start), min(numbering.end, block.end)
        if start < end:
            if start - done > fewest:
                yield block._replace(start=done, end=start), None
            if end - start > fewest:
                yield block._replace(start=start, end=end), numbering.first - numbering.start
            done = end
    if block.end - done > fewest:
        yield block._replace(start=done), None


def _note(
    own: NewText, run: Run, block: Block, offset: int | None, namesakes: list[SentLines], fewest: int
) -> Note | None:
    """`offset` leads from a line's place in the new text to its number there."""
    lines, source, start, end = own.lines, run.source, block.start, block.end
    while offset is None and end > start and not lines[end - 1]:  # the last line, which stays, must be one that shows
        end -= 1
    number = source.number_of(start + run.shift, end + run.shift)
    if number is None:
        start, end = _by_its_ends(own, start, end, namesakes, fewest)
    elif not all(_agrees_by_number(other, source, number, own.keys[start * KEY : end * KEY]) for other in namesakes):
        return None
    if end - start - 2 < fewest or (block.failures and (start > block.start or end < block.end)):
        return None
    what = f"{end - start - 2} lines" if offset is None else f"lines {offset + start + 1}-{offset + end - 2}"
    where = "" if number is None else f"lines {number + 1}-{number + end - start - 2}"
    if where == what and source.label.path:  # the name gives the read's own lines
        where = ""
    named = f"; the same failures: {', '.join(block.failures)}" * bool(block.failures)
    text = note(f"{what} as {where}{where and ' '}in {source.label.name} above{named}")
    pays = TokenCount("\n".join(lines[start + 1 : end - 1])).exceeds(count_tokens(text) + _SEAM + LEAST_GAIN)
    return Note(start, end, text, run, number) if pays else None


def _agrees_by_number(other: SentLines, source: SentLines, number: int, keys: bytes) -> bool:
    """A read's name gives its range of lines, so only a read of the same range can be taken for it."""
    if other is source or (source.label.path and _extent(other) != _extent(source)):
        return True
    for numbering in other.numberings:
        first, last = max(number, numbering.first), min(number + len(keys) // KEY - 1, numbering.last)
        at, length = (numbering.start + first - numbering.first) * KEY, (last - first + 1) * KEY
        if length > 0 and not keys.startswith(other.keys[at : at + length], (first - number) * KEY):
            return False
    return True


def _extent(source: SentLines) -> tuple[int, ...]:
    return (source.numberings[0].first, source.numberings[-1].last) if source.numberings else ()


def _by_its_ends(own: NewText, start: int, end: int, namesakes: list[SentLines], fewest: int) -> tuple[int, int]:
    """Narrow a run until its first and last line say something, and locate it. It is empty if they never do."""
    if sum([len(other.keys) for other in namesakes]) > _MOST_SEARCHED:
        return start, start
    while start < end and not _TELLING.search(own.lines[end - 1]):
        end -= 1
    for _ in range(_MOST_TRIES):
        while start < end and not _TELLING.search(own.lines[start]):
            start += 1
        if end - start - 2 < fewest:
            break
        keys = own.keys[start * KEY : end * KEY]
        if all(_ends_locate(keys, other.keys) for other in namesakes):
            return start, end
        start += 1
    return start, start


def _ends_locate(run: bytes, text: bytes) -> bool:
    """Whether, wherever the run's first and last line stand that far apart, the run's lines are between them."""
    first, last, at = run[:KEY], run[-KEY:], -1
    for _ in range(_MOST_LOOKALIKES):
        if (at := text.find(first, at + 1)) < 0:
            return True
        if text.startswith(last, at + len(run) - KEY) and not text.startswith(run, at):
            return False
    return False
