"""States once what neighbouring lines share: the file of search hits, the folder of paths, the prefix of a log."""

import re
from collections.abc import Iterator
from itertools import groupby

from ...filters.lines import NOTE_START, note

_CLOCK = r"(?<=\d\d):\d\d:\d\d"
_HIT = re.compile(
    rf"(?=[^\s\d])((?:[A-Za-z]:[\\/])?[^\s:]{{1,300}}(?::[^\s:\d][^\s:]{{0,300}})?)(?!{_CLOCK}):\d{{1,9}}:"
)
_AFTER_CONTEXT_PATH = re.compile(r"-\d{1,9}-")
_CONTEXT = re.compile(r"(?=[^\s\d])([^\s:]{1,300}?\.[A-Za-z]{1,5})-\d{1,9}-")
_NUMBERED = re.compile(r"\d+[:-]")
_BARE_HIT = re.compile(r"(?=[^:]{0,300}[./]\w)[\w@./+-]{4,300}:")
_LISTED_PATH = re.compile(r"((?:\.{0,2}/|[\w@.~-]+/)(?:[^\s/:]+/)*)[^\s/:]+/?")
_DATE = r"\[?\d{4}-\d\d-\d\d[T ](?:\d\d:)?"
_LOG_PREFIX = re.compile(
    rf"(?:[^\t\n]{{1,120}}\t[^\t\n]{{1,120}}\t\ufeff?)?{_DATE}"  # a CI job and step, and the date
    r"|[\w@/.-]{2,60}(?::[\w-]{1,40}){1,3}: |[\w@/.-]{2,60} [\w:-]{2,40}: |[\w.-]{2,60} {1,30}\| "  # a task or service
)
_SHARED = f"{NOTE_START}the next "
_MINUTE = re.compile(r"\d\d:")
_SAMPLE_EVERY = 5  # lines; a run that is worth its note is seldom shorter
_LEAST_SHARED = 120  # characters saved; less does not pay for the note


def group_hits(lines: list[str]) -> list[str]:
    """Search hits as ripgrep shows them in a terminal: a file, its numbered lines, a blank line."""
    paths = [found[1] if (found := _HIT.match(line)) else "" for line in lines]
    if not any(paths):
        return share_hit_files(lines)
    if "" in paths[:-1]:
        if any(_NUMBERED.match(line) for line in lines):  # it would seem to belong to a heading
            return lines
        _claim_context(lines, paths, range(len(lines)))
        _claim_context(lines, paths, range(len(lines) - 1, -1, -1))
        paths = [path or ((found := _CONTEXT.match(line)) and found[1]) or "" for path, line in zip(paths, lines)]
        for position in range(1, len(lines) - 1):
            if lines[position] == "--" and paths[position - 1] == paths[position + 1]:
                paths[position] = paths[position - 1]
    grouped: list[str] = []
    for path, hits in _runs(lines, paths):
        if path and len(hits) > 1:
            cut = len(path) + 1
            grouped += (path, *[hit[cut:] or hit for hit in hits], "")
        else:
            grouped += hits
    return grouped


def share_hit_files(lines: list[str]) -> list[str]:
    """For hits without numbers, where a heading could not be told from a line."""
    return _state_once(lines, [found[0] if (found := _BARE_HIT.match(line)) else "" for line in lines])


def _claim_context(lines: list[str], paths: list[str], order: range) -> None:
    """A context line, `path-12-text`, can only be told by the hit beside it."""
    path = ""
    for position in order:
        line = lines[position]
        if path and line.startswith(path) and _AFTER_CONTEXT_PATH.match(line, len(path)):
            paths[position] = path
        else:
            path = paths[position]


def group_paths(lines: list[str]) -> list[str]:
    """A list of paths as `ls -R` shows it: a folder, its entries, a blank line."""
    if any(line.endswith("/:") or line.startswith(_SHARED) for line in lines):  # a heading, or a count of lines
        return lines
    folders = [
        found[1] if len(line) < 400 and (found := _LISTED_PATH.fullmatch(line)) and not _NUMBERED.match(below) else ""
        for line, below in zip(lines, [*lines[1:], ""])  # a path above numbered lines is their heading
    ]
    grouped: list[str] = []
    for folder, paths in _runs(lines, folders):
        if (len(paths) - 1) * len(folder) > 24:
            grouped += (f"{folder}:", *[path[len(folder) :] for path in paths], "")
        else:
            grouped += paths
    return grouped


def share_log_prefixes(lines: list[str]) -> list[str]:
    if len(lines) < 5 or not any(map(_LOG_PREFIX.match, lines[::_SAMPLE_EVERY])):
        return lines
    return _state_once(lines, [found[0] if (found := _LOG_PREFIX.match(line)) else "" for line in lines])


def _state_once(lines: list[str], prefixes: list[str]) -> list[str]:
    stated: list[str] = []
    for prefix, sharing in _runs(lines, prefixes):
        count = len(sharing)
        if (count - 1) * len(prefix) < _LEAST_SHARED or _names_failure(prefix):
            stated += sharing
            continue
        minutes = {line[len(prefix) : len(prefix) + 3] for line in sharing}
        if len(minutes) == 1 and _MINUTE.fullmatch(minute := minutes.pop()):
            prefix += minute
        stated.append(note(f'the next {count} lines each start with "{prefix}"'))
        stated += [line[len(prefix) :] for line in sharing]
    return stated


def _runs(lines: list[str], prefixes: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Neighbouring lines with the same prefix."""
    end = 0
    for prefix, run in groupby(prefixes):
        start, end = end, end + len(list(run))
        yield prefix, lines[start:end]


def _names_failure(prefix: str) -> bool:
    return re.search(r"(?i)error|exception|fail|fatal|panic", prefix.rpartition("\t")[2]) is not None
