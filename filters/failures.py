"""Recognises failures in any tool's output. It errs toward seeing one: that only costs savings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from ..config.regex import AnyOf

# These say what went wrong; verdicts only say that something did.
_REASONS = (
    r"\w(?:Error|Exception|Failure)(?::|$| \[)",
    r"\b(?:ERRORS?|FATAL|PANIC|CRITICAL|SEVERE)\b|ERR!",
    r"(?i)\b(?:error|fatal|panic|exception|failures?)(?:\[\w+\]| [A-Z]+\d+)?(?::|\])",
    r"(?i)^\W*(?:error|fatal|failed)\b|\blevel\W{1,4}(?:error|fatal)\b|\d:\d+\s+error\s|\bfailed (?:to|with)\b",
    r"panicked at|Traceback \(most recent|Segmentation fault|core dumped|Unhandled|Uncaught|Caused by:",
    r'File "[^"\n]+", line \d+|^\s+at \S.*(?::\d+\)?|:line \d+|\(Native Method\))$|^goroutine \d+ \[',
    r"^E {2,}\S|^E: ",
    r"(?i)^\s*(?:[-+] )?(?:expected|actual|received|got|want|left|right)(?: value)?\s*[:=]|\bassertion\b.*\bfailed",
    r"(?i)command not found|permission denied|no such file or directory|undefined reference|connection refused",
)
_VERDICTS = (
    r"\bFAIL(?:ED|URES?)?\b|^(?:\S+: )?\s*[✕✖✗✘×] |^\s*not ok\b|^\(fail\)|\*\*\* \[",
    r"(?i)\b[1-9]\d* (?:failed|failing|failures?|fail|errors?)\b|\bfailed[.!:]?$|\b(?:errors|failed): +[1-9]",
    r"(?i)\bexit(?:ed)?(?: with)?[ _](?:code|status):? [1-9]",
)
# A test that starts or passes, whatever its name says.
_PASSING = (
    r"^(?:\S+: )? *(?:[✓✔√]|\(pass\)|ok \d+|--- PASS:|=== (?:RUN|PAUSE|CONT)|# Subtest:) ",
    r" \.\.\. ok$|^\S+::\S+(?:\[.*\])? PASSED(?: +\[[ \d/%]+\])?$|^(?:\[gw\d+\] (?:\[[ \d/%]+\] )?)?PASSED \S+::",
    r"^\S.* > .+ PASSED$|^  Passed \S.* \[[< \d.]+m?s\]$|^ +PASS \[",
)
_ZERO_COUNT = re.compile(
    r"(?:^|(?<=[,;(=])|(?<=[-:\d] )) {0,8}"
    r"(?:(?:failures|failed|errors)[:=] {0,8}0|(?<![^ ])0 (?:failed|failures|errors))"
    r"(?=[,;)]|\.?$| in \d| {1,8}\w{1,16}[:=])",
    re.IGNORECASE,
)
_NOTICE = (r"(?i)truncated|timed out|output saved to|characters elided|</?system-reminder>|\[Showing ",)
_KILLED = (r"(?i)\b(?:killed|terminated|interrupt(?:ed)?|aborted|timed out|timeout)\b|\^C$",)
_DIAGNOSTIC = (r"^\S+\.\w+(?::\d+:\d+:? |:\d+: |\(\d+,\d+\): )|^ *--> \S+:\d+|^ +\d+:\d+ +warning ",)
_ROUTINE = (r"^.{0,80}(?:\b(?:INFO|DEBUG|TRACE)\b|level\W{1,4}(?:info|debug)\b)|HTTP/[\d.]+\" [23]\d\d\b", *_PASSING)
_CLOCK = re.compile(r"\d\d:\d\d:\d\d")
_CONTINUES = re.compile(r"[ \t]|$|[-+>|^~]|\d{1,9} {0,8}\|")
_EXCERPT = re.compile(r"[ >]{0,8}\d{1,9} {0,8}\|")
_LEAD_IN = 3
_TRAILING_DETAIL = 8
_BATCH = 64
_PIECE = 1 << 16  # characters; a long text is never split into lines all at once


@cache
def _any_of(*groups: tuple[str, ...]) -> AnyOf:
    return AnyOf([f"(?m){pattern}" for group in groups for pattern in group])


def _matching(patterns: AnyOf, lines: Sequence[str]) -> Iterator[int]:
    """Most lines match nothing, so they are ruled out a batch at a time."""
    for first in range(0, len(lines), _BATCH):
        batch = lines[first : first + _BATCH]
        if len(batch) == 1 or patterns.search("\n".join(batch)):
            yield from (position for position, line in enumerate(batch, first) if patterns.search(line))


def failing_lines(lines: Sequence[str]) -> Iterator[int]:
    """The positions of the lines that report a failure."""
    markers, passing = _any_of(_REASONS, _VERDICTS), _any_of(_PASSING)
    for position in _matching(markers, lines):
        line = lines[position]
        if not passing.search(line) and ("0" not in line or markers.search(_ZERO_COUNT.sub("", line))):
            yield position


def shows_failure(text: str) -> bool:
    """Whether a line, or any line of a text, reports a failure."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PIECE) + 1 or len(text)
        piece, start = text[start:end], end
        if _any_of(_REASONS, _VERDICTS).search(piece) and next(failing_lines(piece.split("\n")), None) is not None:
            return True
    return False


def is_notice(line: str) -> bool:
    """Whether this is a client's own word on what it did to the output."""
    return _any_of(_NOTICE).search(line)


def notices(lines: Sequence[str]) -> Iterator[int]:
    return _matching(_any_of(_NOTICE), lines)


def is_passing_test(line: str) -> bool:
    return _any_of(_PASSING).search(line)


def reports_kill(line: str) -> bool:
    return _any_of(_KILLED).search(line)


def near_failures(lines: Sequence[str]) -> set[int]:
    """Each failing line, the lines that lead to it, and its detail: what is indented, and a few lines that are not."""
    return _surroundings(lines, set(failing_lines(lines)))


def whole_failures(lines: Sequence[str]) -> set[int]:
    """All that may belong to a failure or to a linter's finding.

    Nothing says where a failure's detail ends, so it runs on until the output has plainly gone back to routine.
    A bare verdict, such as make's `*** Error 1`, reaches upward in the same way, because its reason lies there.
    """
    failing = set(failing_lines(lines))
    verdicts = {position for position in failing if _any_of(_VERDICTS).search(lines[position])}
    inside = _surroundings(lines, failing.union(_matching(_any_of(_DIAGNOSTIC), lines)))
    if failing:
        inside.update(_until_routine(lines, range(min(failing), len(lines)), failing, failing))
    if verdicts:
        inside.update(_until_routine(lines, range(max(verdicts), -1, -1), verdicts, failing))
    return inside


def _surroundings(lines: Sequence[str], marked: set[int]) -> set[int]:
    inside: set[int] = set()
    allowance = 0
    for position in range(min(marked, default=len(lines)), len(lines)):
        if position in marked:
            first = max(position - _LEAD_IN, 0)
            while first and first - 1 not in inside and _EXCERPT.match(lines[first - 1]):
                first -= 1
            inside.update(range(first, position + 1))
            allowance = _TRAILING_DETAIL
        elif allowance:
            inside.add(position)
            allowance -= not _CONTINUES.match(lines[position])
    return inside


def _until_routine(lines: Sequence[str], order: Iterable[int], starts: set[int], stops: set[int]) -> Iterator[int]:
    """Routine is a passing test, a record at a calm level, or one stamped at another second than the failure."""
    allowance, moment, routine = 0, "", _any_of(_ROUTINE)
    for position in order:
        if position in stops:
            allowance, moment = _TRAILING_DETAIL * (position in starts), _clock(lines[position]) or moment
        elif allowance:
            yield position
            line = lines[position]
            allowance -= _clock(line) not in ("", moment) or routine.search(line)


def _clock(line: str) -> str:
    found = _CLOCK.search(line, 0, 80)
    return found[0] if found else ""
