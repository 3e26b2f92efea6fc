"""What a terminal would not show: escape sequences, and progress that was drawn over."""

import re
from collections import Counter
from itertools import pairwise

from ..config.regex import AnyOf
from .failures import failing_lines

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][AB0]|[78=>M])")
_PAINTED = re.compile(
    r"\x1b\[((?:[0-9]{1,3};){0,8}?(?:[349][0-7]|[34]8;[0-9;]{1,20}))(?:;[0-9])?m(?:\x1b\[\dm)?([^\x1b\n]+)"
)
# Neither a time of day nor a date: rows of data hold those too.
_PROGRESS = AnyOf(
    [
        r"\d ?%|(?:^|[^\d/])\d+ ?/ ?\d+(?:[^\d/]|$)|\d ?[kKMG]i?B|\d ?(?:it|B)/s\b|\bspeed=",
        r"\[\d+:\d\d(?:\]|(?::\d\d)?[<,])|(?i:\b(?:eta|elapsed|remaining)\b)|--:--|(?: +\d+:\d\d:\d\d){3}",
        r"[#=━█]{3}|[\u2800-\u28ff]|^\s*[-\\|/]?\s*$",
    ]
)
_ROW = re.compile(r"[^\t,;|]*(?:[\t,;|][^\s,;|][^\t,;|]*)+")  # cells with nothing but a delimiter between them
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_WORD = re.compile(r"[^\W\d_]+")
_UNITS = frozenset(["b", "k", "m", "g", "s", "h", "kb", "mb", "gb", "kib", "mib", "gib", "ms", "it", "eta"])
_PERCENT = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%")
_MANY_FRAMES = 10


def strip_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def colour_tells(text: str) -> bool:
    """Whether the same text stands in two colours, so that colour alone tells the two apart."""
    colours: dict[str, str] = {}
    return any(
        colours.setdefault(painted, colour) != colour for colour, painted in _PAINTED.findall(text) if painted.strip()
    )


def as_displayed(text: str) -> str:
    return without_redraws(strip_escapes(text))


def without_redraws(text: str) -> str:
    if "\r" not in text or "\r" not in (text := text.replace("\r\n", "\n")):
        return text
    return "\n".join([_without_progress(line) if "\r" in line else line for line in text.split("\n")])


def _without_progress(line: str) -> str:
    """A frame goes if it shows progress in the words that most frames have. One that says more is a message."""
    frames = [frame for frame in line.split("\r") if strip_escapes(frame).strip()]
    shown = list(map(strip_escapes, frames))
    if len(frames) < 2 or _are_rows(shown):
        return "\r".join(frames)
    wordings = [frozenset(_WORD.findall(frame.lower())) - _UNITS for frame in shown]
    counts = Counter(wordings)
    usual, times = counts.most_common(1)[0]
    routine = {words for words, count in counts.items() if count >= _MANY_FRAMES or (times > 1 and words <= usual)}
    routine -= {words for words in routine if words > usual}
    if len(frames) == 2 and (wordings[0] <= wordings[1] or not _PROGRESS.search(shown[1])):  # a bar, then its outcome
        routine.add(wordings[0])
    kept = {*failing_lines(shown), len(frames) - 1}
    kept.update(at for at, frame in enumerate(shown) if wordings[at] not in routine or not _PROGRESS.search(frame))
    return "\r".join([frames[at] for at in sorted(kept)])


def _are_rows(frames: list[str]) -> bool:
    """Records of an old Mac or a serial device end in a carriage return too. Progress seldom falls."""
    if all(
        _ROW.fullmatch(_THOUSANDS.sub("", frame)) and ("\t" in frame or " " not in frame.strip()) for frame in frames
    ):
        return True
    shares = [float(found[1]) for frame in frames if (found := _PERCENT.search(frame))]
    return 4 * sum(before > after for before, after in pairwise(shares)) >= max(len(shares), 1)
