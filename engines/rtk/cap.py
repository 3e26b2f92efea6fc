"""Grouping and the cap."""

import re
from collections.abc import Sequence
from itertools import groupby

from ...filters.lines import Line, keep_ends, note, plural, shorter, size, weight

_VARYING = re.compile(r"\b[0-9a-f]{7,}\b|\d+")


def fold_similar(lines: Sequence[Line], threshold: int) -> list[Line]:
    """Of a run that differs only in times, hashes and numbers, keep the first line and the last."""
    folded: list[Line] = []
    for (_, preserved), group in groupby(lines, lambda line: (_VARYING.sub("0", line.text), line.preserved)):
        run = list(group)
        if len(run) >= max(threshold, 3) and not preserved:
            hidden = weight(run[1:-1])
            similar = Line(note(f"{plural(hidden, 'similar line')} omitted"), stands_for=0, hides=hidden)
            run = shorter(run, [run[0], similar, run[-1]])
        folded += run
    return folded


def is_over(count: int, chars: int, max_lines: int, max_chars: int) -> bool:
    return 0 < max_lines < count or 0 < max_chars < chars


def cap(lines: Sequence[Line], max_lines: int, max_chars: int, ends: int) -> list[Line]:
    if not is_over(len(lines), size(lines), max_lines, max_chars):
        return list(lines)
    if max_lines:
        ends = min(ends, max(max_lines // 2, 1))
    return keep_ends(lines, _fitting(lines[:ends], max_chars // 2), _fitting(lines[: -ends - 1 : -1], max_chars // 2))


def _fitting(lines: Sequence[Line], budget: int) -> int:
    """How many of these lines fit the budget; at least one, since cuts fall at line ends."""
    spent = 0
    for count, line in enumerate(lines):
        spent += len(line.text) + 1
        if budget and spent > budget:
            return max(count, 1)
    return len(lines)
