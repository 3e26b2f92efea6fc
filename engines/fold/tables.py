"""Removes the padding that aligns columns, in tables that are known to be tables.

An unknown program's spacing stays: the agent may be working on just that.
"""

import re
from collections.abc import Callable

from ..tools.commands import Command

_GAP = re.compile(r" {2,}")
_DIFFSTAT = re.compile(r"( \S+(?: => \S+)?) +\| +(\d+(?: [+-]+)?|Bin[^\n]*) ?")
_LONG_LISTING = re.compile(r"([-dlcbps][-rwxsStT]{9}[@+.]?(?: +\S+){7}) (.*)")
_COUNT = re.compile(r" +\d+ ")
# Every cell of these is filled, so one space tells them apart. Not so a tree of processes, source or a dump.
_DENSE = re.compile(
    r"(?:df|free|ps(?!.* (?:-\w{0,9}H|[a-z]{0,9}f\b|-[a-z]{0,9}x[a-z]{0,9}f|--forest))"
    r"|(?:\S+-)?(?:nm|objdump(?!.* (?:-[A-Za-z]{0,9}[Ss]|--source|--full))"
    r"|readelf(?!.* (?:-[A-Za-z]{0,9}[px]|--str|--hex))))"
    r"(?: |$)"
)
_SPARSE = re.compile(
    r"(?:docker|podman|kubectl|helm|gcloud|pip3?|uv pip|conda)(?: \w+){0,3}? (?:ps|images|ls|get|top|list)\b"
)
_LISTS = re.compile(r"(?:^|[ -])(?:ls|ll|vdir)(?: |$)")
_COUNTING = re.compile(r"wc\b|uniq -\w*c")


def unpad(lines: list[str], command: Command, is_failure: Callable[[], bool]) -> list[str]:
    """In a failure, only rows that are known by their shape lose their padding. Names keep their spaces."""
    if command.printing and all(map(_DENSE.match, command.printing)) and not is_failure():
        return [_GAP.sub(" ", line).strip(" ") for line in lines]
    if command.printing and all(map(_SPARSE.match, command.printing)) and not is_failure():
        return _tab_separated(lines)
    if any(part.startswith(("git ", "gh ")) for part in command.parts):
        lines = [
            f"{row[1]} | {row[2]}" if "|" in line and (row := _DIFFSTAT.fullmatch(line)) else line for line in lines
        ]
    if any(map(_COUNTING.match, command.parts)) and not is_failure():
        lines = [line.lstrip(" ") if _COUNT.match(line) else line for line in lines]
    if not any(map(_LISTS.search, command.parts)):
        return lines
    rows = [_LONG_LISTING.fullmatch(line) for line in lines]
    return [f"{' '.join(row[1].split())} {row[2]}" if row else line for row, line in zip(rows, lines)]


def _tab_separated(lines: list[str]) -> list[str]:
    """Only if every row fills every column: an empty cell shows by its padding alone."""
    widths = {len(_GAP.split(line.rstrip(" "))) for line in lines if line}
    if len(widths) != 1 or widths == {1} or any("\t" in line or line[:1] == " " for line in lines):
        return lines
    return ["\t".join(_GAP.split(line.rstrip(" "))) for line in lines]
