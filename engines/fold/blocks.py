"""Which part of a repeated run a note may stand for. In a failure or a diff, it is whole blocks or nothing."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple


class Block(NamedTuple):
    start: int
    end: int
    failures: tuple[str, ...] = ()  # those whose headline the note replaces


Blocks = Callable[[list[str], int, int], Iterator[Block]]

# The line with which a test runner begins to tell of one failure. Its group is the test's name.
_HEADLINE = re.compile(
    r"_+ ([^\s_].*|_\w.*) _+$"  # pytest
    r"|(?:FAIL|ERROR): (\w+ \(.*)"  # unittest
    r"|\s*--- FAIL: (\S+)"  # go
    r"|---- (.+) stdout ----"  # cargo
    r"|\s*[●✖] (?!Console$|failing tests:)(.+)"  # jest, node
    r"| ?FAIL  (\S.* > .+)"  # vitest
    r"| {0,2}\d{1,4}\) (.+)"  # mocha, rspec, phpunit, playwright
    r"|\s*not ok \d+ (?:- )?(.+)"  # TAP
)
_SUMMARY = re.compile(
    r"=+ \w.* =+$|Ran \d+ tests?|FAIL(?:ED|URES!)?\b|PASS\b|ok\s|failures:|test result:|Finished in |Summary of "
    r"|\s*(?:Tests?|Test Suites|Test Files)[: ] |\s*\d+ (?:passing|failing|failed|passed)\b"
    r"|(?:ℹ|#) (?:tests|pass|fail) "
)
# A compiler's or a linter's finding that is whole on its line, with its file and its line number.
_FINDING = re.compile(r"([^\s:(]++)(?:\((\d++),\d++\)|:(\d++)(?::\d++)?+): (?:error|warning|[A-Z]++\d++)\b")
_VOLATILE = re.compile(r"\b0x[0-9a-fA-F]{6}|/pytest-\d+/")  # differs from run to run, and means nothing
_TRACEBACK = "Traceback (most recent call last):"
_LONGEST_HEADLINE = 300


def whole_failures(lines: list[str], start: int, end: int) -> Iterator[Block]:
    """A failure that differs in any line stays whole, and so does the runner's summary."""
    blocks = list(_failed_tests(lines, start, end))
    return iter(blocks) if blocks else _findings(lines, start, end)


def _findings(lines: list[str], start: int, end: int) -> Iterator[Block]:
    """Runs of them, each named by its place. Indented lines below one are its detail."""
    run: dict[int, re.Match[str]] = {}
    for at in range(start, end + 1):
        if at < end and (found := _FINDING.match(lines[at], 0, _LONGEST_HEADLINE)):
            run[at] = found
        elif run and not (at < end and lines[at].startswith(" ")):
            places: dict[str, list[str]] = {}
            for found in list(run.values())[1:-1]:
                places.setdefault(found[1], []).append(found[2] or found[3])
            if places:
                yield Block(min(run), max(run) + 1, tuple(f"{file}:{','.join(each)}" for file, each in places.items()))
            run = {}


def _failed_tests(lines: list[str], start: int, end: int) -> Iterator[Block]:
    opening = start if start and _VOLATILE.search(lines[start - 1], 0, _LONGEST_HEADLINE) else None
    headlines: dict[int, str] = {}
    for at in range(start, end):
        if len(lines[at]) <= _LONGEST_HEADLINE and (found := _HEADLINE.match(lines[at])):
            opening = at if opening is None else opening
            headlines[at] = found[found.lastindex or 0]
        elif opening is None and lines[at].rstrip() == _TRACEBACK:  # a crash: the line after its frames names it
            if raised := next((below for below in range(at + 1, end) if not lines[below].startswith(" ")), 0):
                yield Block(at, raised + 1)
        elif opening is not None and _SUMMARY.match(lines[at], 0, _LONGEST_HEADLINE):
            yield _named(opening, at, headlines)
            opening, headlines = None, {}
    if opening is not None and headlines:
        yield _named(opening, max(headlines), headlines)


def _named(first: int, last: int, headlines: dict[int, str]) -> Block:
    return Block(first, last + 1, tuple([name for at, name in headlines.items() if first < at < last]))


def whole_hunks(lines: list[str], start: int, end: int) -> Iterator[Block]:
    """A hunk that differs in any line stays whole, and so do the lines that name a file."""
    opening = start if start and lines[start - 1].startswith("@@") else None
    closed = start
    for at in range(start, min(end + 1, len(lines) + 1)):
        line = lines[at] if at < len(lines) else ""
        in_hunk = line.startswith((" ", "+", "-", "\\")) and not _names_file(lines, at)
        if not in_hunk:
            closed = at
        if line.startswith("@@"):
            opening = at if opening is None else opening
        elif not in_hunk and opening is not None:
            yield Block(opening, closed)
            opening = None
    if opening is not None:
        yield Block(opening, closed)


def _names_file(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ ")
