"""Undoes `fold` from a request as it was sent, the way a reader would. It shares no code with the engine.

A note is looked up only among lines that stand in the request, so one that points at a note fails here.
It is looked up in every earlier text that its name fits, and must lead to the same lines wherever it leads anywhere.
"""

import json
import re
from typing import NamedTuple

from .sessions import REMINDER

REFERENCE = re.compile(
    r"\[tersely: (?:lines (?P<own>\d+)-(?P<own_last>\d+)|(?P<count>\d+) lines) as "
    r"(?:lines (?P<first>\d+)-(?P<last>\d+) )?in (?P<name>.+?) above(?:; the same failures: (?P<failures>.+))?\]"
)
NAME = re.compile(r"(?P<verb>read of|your new text for|output of) (?P<what>.+?)(?::(?P<first>\d+)-(?P<last>\d+))?")
SPARSE = "[tersely: not every line is numbered]"
OUTLINE = re.compile(r"\[tersely: old read of .+, lines (\d+)-(\d+)")
SHARED_PREFIX = re.compile(r'\[tersely: the next (\d+) lines each start with "(.*)"\]')
GUTTER = re.compile(r" *(\d+)([\t→])(.*)", re.DOTALL)


def output_of(text):
    """Take off what is left of an envelope."""
    if text.startswith('{\n  "returncode"'):
        return json.loads(text)["output"]
    text = re.sub(r"\AChunk ID: .*?\nOutput:\n|\AExit code \d+\n", "", text, flags=re.DOTALL)
    return text.removesuffix(REMINDER).replace("\n[tersely: JSON minified]", "")


def _is_numbered(step):
    return step.tool in ("Read", "peek_at") or step.arguments.get("command", "").startswith("nl ")


def numbered_lines(step, text):
    """Pairs of a number, or None, and the line's own text. Where few lines have a number, the others are counted."""
    sparse, pairs = text.startswith(SPARSE), []
    lines = text.split("\n")[sparse:]
    separator = "→" if re.match(r" *\d+→", lines[0]) else "\t"
    for line in lines:
        if _is_numbered(step) and (found := GUTTER.fullmatch(line)) and (not sparse or found[2] == separator):
            pairs.append((int(found[1]), found[3]))
        else:
            pairs.append((pairs[-1][0] + 1 if sparse and not REFERENCE.fullmatch(line) else None, line))
    return pairs


class Earlier(NamedTuple):
    verb: str
    what: str
    shown: list
    whole: list  # with its own notes resolved

    @property
    def extent(self):
        if outline := OUTLINE.match(self.shown[0][1]):
            return outline.groups()
        numbers = [str(number) for number, _ in self.shown if number]
        return (numbers[0], numbers[-1]) if numbers else None


def _label(step):
    command = step.arguments.get("command", "")
    if step.tool in ("Read", "Edit"):
        return "read of" if step.tool == "Read" else "your new text for", step.arguments["file_path"]
    if "sed -n" in command:
        return "read of", re.search(r"/srv/app/\S+", command)[0]
    return "output of", f"`{command or step.tool}`"


def _fitting(name, earlier):
    return [
        text
        for text in earlier
        if text.verb == name["verb"]
        and (text.what == name["what"] or text.what.endswith("/" + name["what"]))
        and (not name["first"] or text.extent == (name["first"], name["last"]))
    ]


def _leads_to(note, name, source, before, after):
    """Each run of lines that the note may mean in this text."""
    first = note["first"] or (name["first"] and note["own"])
    count = int(note["count"] or int(note["own_last"]) - int(note["own"]) + 1)
    if first:
        by_number, wanted = dict(source), range(int(first), int(first) + count)
        return {tuple(by_number[n] for n in wanted)} if all(n in by_number for n in wanted) else set()
    lines = [line for _, line in source]
    starts = [at for at in range(len(lines) - count - 1) if (lines[at], lines[at + count + 1]) == (before, after)]
    return {tuple(lines[start + 1 : start + 1 + count]) for start in starts}


def _without_references(lines, earlier):
    whole = []
    for at, (number, line) in enumerate(lines):
        if not (note := REFERENCE.fullmatch(line)):
            whole.append((number, line))
            continue
        name, ends = NAME.fullmatch(note["name"]), (lines[at - 1][1], lines[at + 1][1])
        fitting = _fitting(name, earlier)
        meant = {run for text in fitting for run in _leads_to(note, name, text.whole, *ends)}
        assert len(meant) == 1, f"{line} may mean {len(meant)} runs of lines"
        assert any(meant <= _leads_to(note, name, text.shown, *ends) for text in fitting), f"{line} points at a note"
        (hidden,) = meant
        assert len(hidden) >= 12
        whole += [(note["own"] and int(note["own"]) + offset, text) for offset, text in enumerate(hidden)]
    return whole


def _without_prefixes(lines):
    whole, prefix, left = [], "", 0
    for at, line in enumerate(lines):
        following = lines[at + 1] if at + 1 < len(lines) else ""
        if left > 0 or (left < 0 and line):  # below a heading, until a blank line
            whole.append(prefix + line)
            left -= 1
        elif left < 0:
            left = 0
        elif found := SHARED_PREFIX.fullmatch(line):
            left, prefix = int(found[1]), found[2]
        elif line.endswith("/:"):
            left, prefix = -1, line[:-1]
        elif line and ":" not in line and re.match(r"\d+:", following):
            left, prefix = -1, line + ":"
        else:
            whole.append(line)
    return whole


def json_value(text):
    def expanded(fields):
        keys = next((value for key, value in fields.items() if key.startswith("[tersely: ")), None)
        return [dict(zip(keys, row, strict=True)) for row in fields["rows"]] if keys else fields

    return json.loads(text, object_hook=expanded)


def unfold(steps, sent_results):
    """For each result, its lines as `numbered_lines` gives them for the original."""
    earlier, recovered = [], []
    for step, sent in zip(steps, sent_results, strict=True):
        lines = numbered_lines(step, output_of(sent))
        whole = _without_references(lines, earlier)
        written = [(None, line) for line in step.arguments.get("new_string", "").split("\n")]
        earlier.append(Earlier(*_label(step), *((written, written) if step.tool == "Edit" else (lines, whole))))
        if _label(step)[0] == "output of" and not _is_numbered(step) and "git diff" not in _label(step)[1]:
            whole = [(None, line) for line in _without_prefixes([line for _, line in whole])]
        recovered.append(whole)
    return recovered
