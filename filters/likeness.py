"""Tells a log's routine lines from its rare ones by how they look, since no list of alarming words is complete.

Lines have one shape if they differ only in times, ids and numbers. Among those, a number can still make a line rare: a
500 among 200s, or 30000 ms among single digits.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

_MANY = 10
_FEW_VALUES = 12
_FAR_OUT = 5  # times the ninth decile
_LONGEST_LINE = 2000
_VARYING = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b|(\d{1,18}(?:\.\d+)?)"
)
_BAD_STATUS = re.compile(r"[45]\d\d")


def common_lines(texts: Sequence[str], positions: Iterable[int]) -> set[int]:
    """Those that are like many others. The first and the last of each shape are not among them."""
    shapes: dict[str, dict[int, list[str | None]]] = defaultdict(dict)
    for position in positions:
        if len(text := texts[position]) <= _LONGEST_LINE:
            pieces = _VARYING.split(text)
            shapes[" ".join("\n0".join(pieces[::2]).split()) + f" {len(pieces)}"][position] = pieces[1::2]
    common: set[int] = set()
    for rows in shapes.values():
        if len(rows) >= _MANY:
            lines = list(rows)
            unusual = {lines[row] for column in zip(*rows.values()) for row in _unusual(column)}
            common.update(position for position in lines[1:-1] if position not in unusual)
    return common


def _unusual(column: Sequence[str | None]) -> Iterator[int]:
    """The rows in which this number stands out. A time or an id is None."""
    counts = Counter(column)
    if len(counts) == 1:
        yield from range(len(column)) if (column[0] or "")[:1] == "5" and _is_bad_status(column[0]) else ()
    elif len(counts) <= _FEW_VALUES or 5 * sum(count for _, count in counts.most_common(5)) >= 4 * len(column):
        seen: set[str | None] = set()  # a status, a level or a count of retries
        for row, value in enumerate(column):
            if counts[value] < _MANY or value not in seen or _is_bad_status(value):
                seen.add(value)
                yield row
    else:
        numbers = [float(value or 0) for value in column]  # a measure or a counter
        ordered = sorted(numbers)
        low, high = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
        yield from (row for row, number in enumerate(numbers) if number > _FAR_OUT * high or number == 0 < low)


def _is_bad_status(value: str | None) -> bool:
    return bool(value and _BAD_STATUS.fullmatch(value))
