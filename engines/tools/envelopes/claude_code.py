"""Claude Code: bare output, receipts of edits, and the output of commands that run in the background."""

import re

from ..actions import Action
from .envelope import Agent, Envelope, Output, Piece, Precedents, exit_code
from .receipts import receipt

_RECEIPT = re.compile(r"The file |File created successfully at: ")
_BACKGROUND = re.compile(r"Command [^\n]{0,120}?background[^\n]{0,40}? ID: ([\w-]{1,64})")
_STATUS = re.compile(r"(?:<(?:\w*status|task_\w+|exit_code)>[^<\n]*</\w+>\n+)+(?=<(?:stdout|stderr|output)>\n)")
_EXIT_CODE = re.compile(r"<exit_code>(-?\d+)<")


def _open(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    if action.polls:
        return _polled(text)
    if action.kind == "shell":
        return (found := _BACKGROUND.match(text)) and Envelope([text], process_id=found[1])
    return receipt(text, _RECEIPT, action, precedents)


def _polled(text: str) -> Envelope | None:
    if not (head := _STATUS.match(text)):
        return None
    code = (found := _EXIT_CODE.search(head[0])) and exit_code(found[1])
    pieces: list[Piece] = []
    done = 0
    for tag in ("output",) if text.startswith("<output>", head.end()) else ("stdout", "stderr"):
        opening, end = text.find(f"<{tag}>\n", done), text.rfind(f"\n</{tag}>")
        if opening >= 0 and (start := opening + len(tag) + 3) <= end:
            pieces += text[done:start], Output(text[start:end], code)
            done = end
    return Envelope([*pieces, text[done:]])


AGENT = Agent(
    ("Bash", "BashOutput", "TaskOutput", "Edit", "MultiEdit", "Write", "Read", "Grep", "Glob", "Task", "WebFetch"),
    _open,
    leading=(r"<persisted-output>\n[^\n]*\n", r"Exit code (-?\d{1,10})\n"),
)
