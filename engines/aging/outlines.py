"""The outline of a stale result: what it was, what was in it, and how to get it back."""

import re
from collections import Counter
from collections.abc import Sequence

from ...filters.failures import is_notice, shows_failure
from ...filters.lines import note, plural, split_lines
from ...filters.terminal import as_displayed
from ..model.sources import Excerpt, brief
from ..tools.actions import Action
from ..tools.envelopes import Envelope
from ..tools.gutters import gutter_of
from ..tools.shapes import holds_diff

_MODIFIERS = (
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|abstract|final|async|declare"
    r"|unsafe|override|open|data) ){0,4}"
)
_KEYWORD = r"(?:c?p?def|class|function\*?|func|fn|fun|interface|struct|enum|trait|impl|module|namespace|record)"
_NOT_A_STATEMENT = r"(?!(?:if|for|while|switch|catch|return|it|test)\b)"
_DECLARATION = re.compile(
    rf"[ \t]{{0,8}}{_MODIFIERS}{_KEYWORD}[ <][\w(<]"
    rf"|{_MODIFIERS}(?:const|let|var|val|type|mod|static|typedef) \w"  # only at the top level
    r"|#define \w|[A-Z][A-Z0-9_]{2,60} ?[:=]"
    rf"|(?:\t|  |    ){_MODIFIERS}(?:[\w<>\[\]]{{1,60}} )?{_NOT_A_STATEMENT}\w{{1,80}}\([^;=]{{0,200}}\{{\s*$"
    rf"|{_NOT_A_STATEMENT}\w{{1,60}} [\w *]{{1,100}}\([^;]{{0,200}}\)\s*\{{?\s*$"  # a function in C
)
_HEADING = re.compile(r"#{1,3} \S")
_TOP_KEY = re.compile(r"""(?:\t|  )?"[^"]{1,60}": [\[{]|[\w-]{1,60}:|\[[\w.-]{1,60}\]""")
_BY_SUFFIX = {
    **dict.fromkeys(("md", "mdx", "markdown"), _HEADING),
    **dict.fromkeys(("json", "yaml", "yml", "toml", "ini"), _TOP_KEY),
}
_HIT = re.compile(r"([^\s:]{1,300}(?::[^\s:\d][^\s:]{0,300})?):(\d{1,9}):")
_CHANGED_FILE = re.compile(r"diff --git a/\S+ b/(.+)|\+\+\+ (?:b/)?(\S+)")
_FIRST_LINE = re.compile(r"sed -n '?(\d{1,9}),\d+p'? \S+")
_WIDEST = 120
_MOST_FILES = 30
_MOST_DECLARATIONS = 120
_OUTCOME_LINES = 3


def outline(opened: Envelope, action: Action) -> str:
    if action.kind == "read":  # some clients answer a second read with a stub
        way_back = "Read it again to see all, with the shell if told it is unchanged"
    elif action.kind == "edit" or action.only("read"):
        way_back = "Read it again to see all"
    elif action.files_written or (action.command and action.command.changes_files):
        way_back = "Run only its printing part again to see all"  # the rest could undo later work
    else:
        way_back = "Run it again to see all"
    return opened.close([_outlined(output.text, output.action or action, way_back) for output in opened.outputs])


def excerpts(targets: Sequence[Excerpt]) -> str:
    """The lines of one result that later notes point at."""
    if not targets:
        return ""
    lines = [note("these lines of it are kept, since later results refer to them")]
    reached = 0
    for _, start, number, text in sorted(targets, key=lambda target: target.start):
        kept = text.split("\n")
        lines += ["…"] * (0 < reached < start)
        for offset in range(max(reached - start, 0), len(kept)):
            lines.append(kept[offset] if number is None else f"{number + offset}\t{kept[offset]}")
        reached = max(reached, start + len(kept))
    return "\n".join(lines) + "\n"


def _outlined(text: str, action: Action, way_back: str) -> str:
    lines = split_lines(text if action.shows_source else as_displayed(text))
    if len(lines) < 2 and len(text) < 2 * _WIDEST:
        return text
    extent = plural(len(lines), "line")
    if holds_diff(text):
        what, kept = f"old diff, {extent}; files changed", _changed_files(lines)
    elif action.shows_source and not action.reads_only_logs:
        what, kept = _source(text, lines, action)
    elif action.does("search") and (files := _files_hit(lines)):
        what, kept = f"old search, {extent}; files hit", files
    elif action.only("search", "listing"):
        what, kept = f"old result, {extent}; its start", [_clipped(line) for line in lines[:_OUTCOME_LINES]]
    else:
        ran = f" of `{brief(action.command.headline)}`" if action.command and len(action.command.printing) == 1 else ""
        what, kept = f"old output{ran}, {extent}; its outcome", _outcome(lines)
    if not kept:
        what = what.rpartition(";")[0]
    notices = [line for line in lines[-3:] if line not in kept and len(line) < 2 * _WIDEST and is_notice(line)]
    heading = note(f"{what}{' below' if kept else ''}. {way_back}")
    return "\n".join([heading, *kept, *notices]) + "\n" * text.endswith("\n")


def _clipped(line: str) -> str:
    return line if len(line) <= _WIDEST else line[: _WIDEST - 1] + "…"


def _source(text: str, lines: list[str], action: Action) -> tuple[str, list[str]]:
    if gutter := gutter_of(text, action):
        numbers, lines = gutter.numbers, gutter.contents
    elif first := _first_line(action):
        numbers = [str(first + offset) for offset in range(len(lines))]
    else:
        numbers = [""] * len(lines)
    known = [number for number in numbers if number]
    extent = f"lines {known[0]}-{known[-1]}" if known else plural(len(lines), "line")
    names = ", ".join(dict.fromkeys(path.rpartition("/")[2] for path in action.files_read[:4]))
    suffixes = {path.rpartition(".")[2] for path in action.files_read}
    landmark = _BY_SUFFIX.get(suffixes.pop(), _DECLARATION) if len(suffixes) == 1 else _DECLARATION
    found = [
        f"{number or ''} {_signature(line)}".lstrip()
        for number, line in zip(numbers, lines)
        if landmark.match(line, 0, 400)
    ]
    return f"old read{names and ' of '}{names}, {extent}; outline", _limited(found, _MOST_DECLARATIONS)


def _first_line(action: Action) -> int:
    """Where a read without numbers began, or 0 if we cannot tell."""
    if not action.command:
        return action.first_line if action.kind == "read" else 0
    printing = [part for part in action.command.parts if not part.startswith("cd ")]
    if len(printing) != 1 or len(action.files_read) != 1:
        return 0
    found = _FIRST_LINE.fullmatch(printing[0])
    return int(found[1]) if found else int(printing[0] == f"cat {action.files_read[0]}")


def _signature(line: str) -> str:
    """A declaration without its body or value."""
    return _clipped(line[:400].partition(" = ")[0].strip().rstrip(" {[(:="))


def _files_hit(lines: list[str]) -> list[str]:
    hits = Counter(found[1] for line in lines if (found := _HIT.match(line)))
    return _limited([f"{path} ({count})" if count > 1 else path for path, count in hits.items()], _MOST_FILES)


def _changed_files(lines: list[str]) -> list[str]:
    paths = (found[1] or found[2] for line in lines if (found := _CHANGED_FILE.match(line)))
    return _limited([path for path in dict.fromkeys(paths) if path != "/dev/null"], _MOST_FILES)


def _outcome(lines: list[str]) -> list[str]:
    """The first failures and the last lines, in the tool's own words."""
    said = [line for line in lines if line.strip()]
    failures = [line for line in said[:-_OUTCOME_LINES] if shows_failure(line)][:_OUTCOME_LINES]
    return [_clipped(line) for line in (*failures, *said[-_OUTCOME_LINES:])]


def _limited(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"… and {len(lines) - most} more"]
