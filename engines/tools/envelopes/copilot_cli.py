"""Copilot CLI: bare output, then a tag with the shell's id and how it ended."""

import re

from ..actions import Action
from .envelope import Agent, Envelope, Output, Precedents
from .receipts import receipt

_RUNNING = re.compile(r"<command (?:started in [\w ]{1,30})?with shellId: ([\w-]{1,64})[^\n]*>\Z")
_LONGEST_TAG = 400
_RECEIPT = re.compile(r"File |Created file ")


def _open(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    if action.kind != "shell":
        return receipt(text, _RECEIPT, action, precedents)
    found = _RUNNING.search(text, max(len(text) - _LONGEST_TAG, 0))
    return found and Envelope([Output(text[: found.start()]), found[0]], process_id=found[1])


AGENT = Agent(
    ("bash", "read_bash", "view", "edit", "create"),
    _open,
    leading=(r"Shell output was automatically compacted\.[^\n]*\n\n",),
    trailing=(r"\n<(?:shellId: [\w-]{1,64} completed|exited) with exit code (-?\d{1,10})>",),
)
