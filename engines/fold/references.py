"""Replaces a run of lines that the model has been sent by a note of where it stands.

Only lines that go out verbatim are indexed, so a note never points at another note. Runs are found by
hashing windows of three lines and confirmed by comparing the lines, so the hash never shows in the result.
Only every third window is indexed: any run of five lines holds one.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import compress, count
from typing import NamedTuple

from ...filters.lines import note, plural
from ..model.record import Record
from ..model.sources import GAP, Excerpt, Label, Names, SentLines, ordinal

_WINDOW = 3
_TELLING = re.compile(r"\w")
_LEAST_GAIN = 12  # tokens, estimated
_SHORTEST_OWN_RUN = 6  # within one text, only a long repeat is worth the break in reading
_FURTHEST_UNNUMBERED = 5000  # lines; locating a run by its ends means searching the source up to it


class Referred(NamedTuple):
    lines: list[str]
    source: SentLines  # what of them later notes may point at
    targets: list[Excerpt]


class _Run(NamedTuple):
    start: int
    end: int
    source: int
    shift: int  # from a line's place in the new text to its place in the source


class SentText:
    """An index of the lines that the model has been sent."""

    def __init__(self) -> None:
        self.names = Names()
        self._sources: list[tuple[int, Label, SentLines]] = []
        self._starts = [0]
        self._latest: dict[int, int] = {}
        self._withdrawn: set[int] = set()
        self._last_label: tuple[str, Label] | None = None

    def start_turn(self) -> None:
        self._last_label = None

    def note(self, position: int, record: Record) -> None:
        for label, source in record.sources:
            numbered = self._numbered(label, record)
            if source:
                self._add(position, numbered, source)

    def _numbered(self, label: Label, record: Record) -> Label:
        """The parts of one result share a number."""
        call_id = record.entry.call_id
        if not (call_id and self._last_label and self._last_label[0] == call_id):
            self._last_label = call_id, self.names.numbered(label)
            if record.action and label.verb != "read":  # a reader counts the reads within a chain too
                for path in dict.fromkeys(record.action.files_read):
                    self.names.numbered(Label("read", path))
        return self._last_label[1]

    def _add(self, position: int, label: Label, source: SentLines) -> None:
        self._latest.update(zip(_windows(source.lines, _WINDOW), count(self._starts[-1], _WINDOW)))
        self._sources.append((position, label, source))
        self._starts.append(self._starts[-1] + len(source.lines))

    def withdraw(self, position: int) -> None:
        self._withdrawn.add(position)

    def refer(self, lines: list[str], own: SentLines, shortest: int) -> Referred:
        """Refer to earlier texts, then to this text's own earlier lines."""
        targets: list[Excerpt] = []
        notes: list[tuple[int, int, str]] = []
        windows = _windows(own.lines)
        for run in self._runs(own, windows):
            position, label, source = self._sources[run.source]
            for start, end in _worthwhile(lines, own, run.start, run.end, shortest, source, run.shift):
                where = _where(source, start + run.shift, end + run.shift, self.names.worded(label))
                if where and _pays(lines[start + 1 : end - 1], where):
                    notes.append((start, end, where))
                    span, hidden = (start + run.shift, end + run.shift), "\n".join(lines[start + 1 : end - 1])
                    targets.append(Excerpt(position, source, *span, not where.endswith("match"), note(where), hidden))
        lines, own = _replaced(lines, own, notes)
        own_notes = _own_repeats(
            lines, own, _windows(own.lines) if notes else windows, max(shortest, _SHORTEST_OWN_RUN)
        )
        return Referred(*_replaced(lines, own, own_notes), targets)

    def _runs(self, own: SentLines, windows: list[int]) -> list[_Run]:
        runs: list[_Run] = []
        reached = 0
        for at in compress(count(), map(self._latest.__contains__, windows)):
            if at + _WINDOW <= reached:
                continue
            place = self._latest[windows[at]]
            which = bisect_right(self._starts, place) - 1
            position, _, source = self._sources[which]
            if position in self._withdrawn:
                continue
            shift = place - self._starts[which] - at
            start, end = _extent(own.lines, source.lines, at, shift, reached)
            while runs and start <= runs[-1].start:
                runs.pop()
            if runs and start < runs[-1].end:  # the longer run keeps the lines that both have
                if runs[-1].end - runs[-1].start >= end - start:
                    start = runs[-1].end
                else:
                    runs[-1] = runs[-1]._replace(end=start)
            if start < end:
                runs.append(_Run(start, end, which, shift))
                reached = end
        return runs


def _windows(lines: list[str], step: int = 1) -> list[int]:
    return list(map(hash, zip(lines[::step], lines[1::step], lines[2::step])))


def _extent(ours: list[str], theirs: list[str], at: int, shift: int, reached: int) -> tuple[int, int]:
    start = end = at
    limit = min(len(ours), len(theirs) - shift)
    while end < limit and ours[end] == theirs[end + shift]:
        end += 1
    # Reaching back is bounded by the new ground that the run covers, which keeps the whole linear.
    floor = max(0, -shift, at - 4 * (end - max(at, reached)) - 16)
    while start > floor and ours[start - 1] == theirs[start - 1 + shift]:
        start -= 1
    return start, end


def _own_repeats(lines: list[str], own: SentLines, windows: list[int], shortest: int) -> Iterator[tuple[int, int, str]]:
    if len(windows) - len(set(windows)) < shortest - _WINDOW:
        return
    first = dict(zip(reversed(windows), range(len(windows) - 1, -1, -1)))
    visible = own.lines.copy()
    reached, first_note = 0, len(lines)
    for at in [at for at, window in enumerate(windows) if first[window] < at - _WINDOW]:
        if at < reached:
            continue
        shift, end = first[windows[at]] - at, at
        while end < len(lines) and end + shift < at and GAP != visible[end] == visible[end + shift]:
            end += 1
        if end - at < shortest:
            continue
        reached = end
        for start, stop in _worthwhile(lines, own, at, end, shortest, own, shift):
            where = _where(own, start + shift, stop + shift, "this result")
            if not (where and _pays(lines[start + 1 : stop - 1], where)):
                continue
            # Past a note, a reader would count matches in other lines than we do, so the first must be the one.
            if start + shift < first_note or _is_plain_to_find(own, start + shift, stop + shift):
                visible[start + 1 : stop - 1] = [GAP] * (stop - start - 2)
                first_note = min(first_note, start)
                yield start, stop, where


def _is_plain_to_find(source: SentLines, start: int, end: int) -> bool:
    return source.is_found_by_number(start, end) or source.lines.index(source.lines[start]) == start


def _worthwhile(
    lines: list[str], own: SentLines, start: int, end: int, shortest: int, source: SentLines, shift: int
) -> Iterator[tuple[int, int]]:
    """The parts of a run that a note can stand for."""
    while end > start and not lines[end - 1]:  # the last line, which stays, must be one that shows
        end -= 1
    if end - start < shortest or not _pays(lines[start + 1 : end - 1], ""):
        return
    for first, stop in own.unbroken(start, end):
        # Without numbers only its ends locate it, so they must say something.
        if not source.is_found_by_number(first + shift, stop + shift):
            while first < stop and not _TELLING.search(own.lines[first]):
                first += 1
            while first < stop and not _TELLING.search(own.lines[stop - 1]):
                stop -= 1
        if stop - first >= shortest:
            yield first, stop


def _pays(hidden: list[str], where: str) -> bool:
    """An estimate in tokens; the result as a whole is counted for real."""
    return sum(map(len, map(str.strip, hidden))) / 4 + 2 * len(hidden) >= 4 + len(where) / 3.5 + _LEAST_GAIN


def _where(source: SentLines, start: int, end: int, name: str) -> str:
    """The words of a note for the lines between a run's first and last."""
    if source.is_found_by_number(start, end):
        first, last = source.numbers[start + 1], source.numbers[end - 2]
        return f"as {f'line {first}' if first == last else f'lines {first}-{last}'} in {name} above"
    if start > _FURTHEST_UNNUMBERED:
        return ""
    # The run's first and last line locate it, unless that pair stands earlier in the source too.
    lines, span = source.lines, end - 1 - start
    seen = lines.index(lines[start])
    earlier = list(zip(lines[seen:start], lines[seen + span : end])).count((lines[start], lines[end - 1]))
    return f"{plural(span - 1, 'line')} as in {name} above" + f", {ordinal(earlier + 1)} match" * bool(earlier)


def _replaced(lines: list[str], own: SentLines, notes: Iterable[tuple[int, int, str]]) -> tuple[list[str], SentLines]:
    sent: list[str] = []
    indexed: list[str] = []
    numbers: list[str] = []
    done = 0
    for start, end, where in notes:
        sent += (*lines[done : start + 1], note(where))
        indexed += (*own.lines[done : start + 1], GAP)
        numbers += (*own.numbers[done : start + 1], "")
        done = end - 1
    if not done:
        return lines, own
    return sent + lines[done:], SentLines(
        indexed + own.lines[done:], [*numbers, *own.numbers[done:]] if own.numbers else ()
    )
