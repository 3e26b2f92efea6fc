"""Finds the runs of lines that the model has been sent before.

Only lines that go out verbatim are indexed, so a note never points at another note. Of a text that is sent,
every fourth window of three lines is indexed; of a new one, every third is looked up. So every run of
fourteen lines is met.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from ..model.sources import KEY, SentLines

FEWEST_HIDDEN = 12
SHORTEST_RUN = FEWEST_HIDDEN + 2  # its first and last line stay
_WINDOW, _STRIDE = 3, 4
_LOOKED_UP = struct.Struct(f"{_WINDOW * KEY}s")
_INDEXED = struct.Struct(f"{_WINDOW * KEY}s{(_STRIDE - _WINDOW) * KEY}x")
_MOST_LINES = 400_000  # more than any context holds


class Run(NamedTuple):
    start: int
    end: int
    position: int  # of the entry that holds the source
    source: SentLines
    shift: int  # from a line's place in the new text to its place in the source


class LineIndex:
    def __init__(self) -> None:
        self._sources: list[tuple[int, SentLines]] = []
        self._starts = [0]
        self._latest: dict[int, int] = {}
        self._families: dict[str, list[SentLines]] = {}
        self._withdrawn: set[int] = set()

    @property
    def is_full(self) -> bool:
        return self._starts[-1] > _MOST_LINES

    def add(self, position: int, source: SentLines) -> None:
        windows = _hashes(_INDEXED, source.verbatim + bytes((_STRIDE - _WINDOW) * KEY))
        self._latest.update(zip(windows, count(self._starts[-1], _STRIDE)))
        self._sources.append((position, source))
        self._starts.append(self._starts[-1] + len(source.keys) // KEY)
        self._families.setdefault(source.label.family, []).append(source)

    def withdraw(self, position: int) -> None:
        self._withdrawn.add(position)

    def family_of(self, source: SentLines) -> list[SentLines]:
        return self._families[source.label.family]

    def runs(self, keys: bytes, before: int) -> list[Run]:
        """In order and without overlap, from the entries that stand before a position."""
        runs: list[Run] = []
        reached = 0
        places = list(map(self._latest.get, _hashes(_LOOKED_UP, keys)))
        for at, place in zip(count(0, _WINDOW), places) if places.count(None) < len(places) else ():
            if place is None or at + _WINDOW <= reached:
                continue
            which = bisect_right(self._starts, place) - 1
            position, source = self._sources[which]
            if position >= before or position in self._withdrawn:
                continue
            shift = place - self._starts[which] - at
            end = at + _agreeing_after(keys, at * KEY, source.verbatim, (at + shift) * KEY)
            # Reaching back is bounded by the new ground that the run covers, which keeps the whole linear.
            back = min(at, at + shift, 4 * (end - max(at, reached)) + 32)
            start = at - _agreeing_before(keys, at * KEY, source.verbatim, (at + shift) * KEY, back * KEY)
            if end - start >= SHORTEST_RUN:
                _take(runs, Run(start, end, position, source, shift))
                reached = end
        return runs


def _hashes(window: struct.Struct, keys: bytes) -> Iterator[int]:
    return map(hash, window.iter_unpack(keys[: len(keys) - len(keys) % window.size]))


def _agreeing_after(ours: bytes, start: int, theirs: bytes, their_start: int) -> int:
    """How many lines are the same from these bytes on."""
    done, step, limit = 0, 16 * KEY, min(len(ours) - start, len(theirs) - their_start)
    while step := min(step, limit - done):
        one, other = ours[start + done : start + done + step], theirs[their_start + done : their_start + done + step]
        if one != other:
            return (done + step - ((int.from_bytes(one) ^ int.from_bytes(other)).bit_length() + 7) // 8) // KEY
        done, step = done + step, 2 * step
    return done // KEY


def _agreeing_before(ours: bytes, end: int, theirs: bytes, their_end: int, most: int) -> int:
    one, other = ours[end - most : end], theirs[their_end - most : their_end]
    return (most - ((int.from_bytes(one, "little") ^ int.from_bytes(other, "little")).bit_length() + 7) // 8) // KEY


def _take(runs: list[Run], run: Run) -> None:
    """The longer of two runs keeps the lines that both have."""
    while runs and run.start <= runs[-1].start:
        runs.pop()
    if runs and run.start < (last := runs[-1]).end:
        if last.end - last.start >= run.end - run.start:
            run = run._replace(start=last.end)
        else:
            runs[-1] = last._replace(end=run.start)
    runs.append(run)
