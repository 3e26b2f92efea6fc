"""Grouping and the cap."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ...config.rtk import RtkConfig
from ...filters.likeness import common_lines
from ...filters.lines import Line, keep_ends, note, plural, shorter, size, weight

_ENDS, _AGGRESSIVE_ENDS = 24, 16
_MOST_RARE = 60
_HIT = re.compile(r"(?!\d+[:-])((?:[A-Za-z]:)?[^\s:]{1,300})(?::\d+:|(?<=[./]\w)\b:|(?<=[./]\w\w):|(?<=[./]\w{3}):)")
_CONTEXT = re.compile(r"-(?=\d+-)")
_UNDER_A_HEADING = re.compile(r"\d+[:-](?!\S*\.\w+$)|  Line \d+: |--$")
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


def is_over(count: int, characters: int, config: RtkConfig) -> bool:
    return 0 < config.max_lines_per_result < count or 0 < config.max_chars_per_result < characters


def cap(lines: list[Line], config: RtkConfig) -> list[Line]:
    """Between head and tail, only lines that are like many others go. `aggressive` spares the rest if they are few."""
    if not is_over(len(lines), size(lines), config):
        return lines
    common = common_lines([line.text for line in lines], range(len(lines)))
    rare = [line for position, line in enumerate(lines) if position not in common and not line.preserved]
    if config.intensity == "aggressive" and len(rare) > _MOST_RARE:
        return keep_ends(lines, *_ends(lines, config))
    for line in rare:
        line.preserved = True
    return keep_ends(lines, *_ends(lines, config))


def cap_hits(lines: list[Line], config: RtkConfig) -> list[Line]:
    """A gap names the files whose hits went. A line that is no hit stays, since it may be a file's name."""
    if not is_over(len(lines), size(lines), config):
        return lines
    files = {found[1] for line in lines if (found := _HIT.match(line.text))}
    for line in lines:
        line.preserved |= not (_file_of(line.text, files) or _UNDER_A_HEADING.match(line.text))

    def say(gap: list[Line]) -> str:
        counts = Counter(filter(None, (_file_of(line.text, files) for line in gap)))
        named = ", ".join(f"{path} ({count})" for path, count in counts.items())
        return note(f"{plural(len(gap), 'line')} omitted" + f": {named}" * bool(named))

    return keep_ends(lines, *_ends(lines, config), say=say)


def _file_of(text: str, files: set[str]) -> str:
    if found := _HIT.match(text):
        return found[1]
    return next((path for at in _CONTEXT.finditer(text, 0, 300) if (path := text[: at.start()]) in files), "")


def _ends(lines: Sequence[Line], config: RtkConfig) -> tuple[int, int]:
    ends = _AGGRESSIVE_ENDS if config.intensity == "aggressive" else _ENDS
    if config.max_lines_per_result:
        ends = min(ends, max(config.max_lines_per_result // 2, 1))
    budget = config.max_chars_per_result // 2
    return _fitting(lines[:ends], budget), _fitting(lines[: -ends - 1 : -1], budget)


def _fitting(lines: Sequence[Line], budget: int) -> int:
    """How many of these lines fit the budget; at least one, since cuts fall at line ends."""
    spent = 0
    for count, line in enumerate(lines):
        spent += len(line.text) + 1
        if budget and spent > budget:
            return max(count, 1)
    return len(lines)
