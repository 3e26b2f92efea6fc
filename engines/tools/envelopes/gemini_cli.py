"""Gemini CLI: labelled lines around the output, inside a tag that marks it as untrusted. All of that stays."""

import re

from ..actions import Action
from .envelope import Agent, Envelope, Output, Precedents, exit_code
from .receipts import receipt

_HEAD = re.compile(r"(?:<untrusted_context>\n)?Output: ")
_TAIL = re.compile(
    r"(?:\nExit Code: (-?\d{1,10}))?(?:\n(?:Signal|Background PIDs|Process Group PGID): [^\n]*)*"
    r"(?:\n</untrusted_context>)?\Z"
)
_LONGEST_TAIL = 300
_RECEIPT = re.compile(r"Successfully (?:modified|overwrote|created and wrote to new) file: ")


def _open(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    if action.kind != "shell":
        return receipt(text, _RECEIPT, action, precedents)
    head = _HEAD.match(text)
    tail = head and _TAIL.search(text, max(len(text) - _LONGEST_TAIL, head.end()))
    return head and tail and Envelope([head[0], Output(text[head.end() : tail.start()], exit_code(tail[1])), tail[0]])


AGENT = Agent(
    ("run_shell_command", "replace", "write_file"),
    _open,
    leading=(r"\nIMPORTANT: The file content has been truncated\.\n(?:[^\n]*\n){3}--- FILE CONTENT[^\n]*\n",),
)
