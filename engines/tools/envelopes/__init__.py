"""Opens the wrapping that agents put around a command's output, and closes it again in fewer tokens.

To add an agent, write a module that has an `AGENT`, and list it in `AGENTS`.
"""

import re

from ..actions import Action
from . import (
    aider,
    claude_code,
    cline,
    codex,
    copilot_cli,
    gemini_cli,
    mcp,
    mini_swe_agent,
    opencode,
    pi,
    qwen_code,
    swe_agent,
)
from .envelope import UNCOUNTABLE, Envelope, Output, Piece, Precedents, exit_code

__all__ = ["UNCOUNTABLE", "Envelope", "Output", "Precedents", "open_result", "open_user_message"]

# Where several have a tool of one name, the first that knows the result's shape opens it.
AGENTS = (
    claude_code.AGENT,
    codex.AGENT,
    mini_swe_agent.AGENT,
    cline.AGENT,
    qwen_code.AGENT,
    gemini_cli.AGENT,
    copilot_cli.AGENT,
    pi.AGENT,
    opencode.AGENT,
    swe_agent.AGENT,
    aider.AGENT,
    mcp.AGENT,
)

_OPENERS = {tool: [agent.open for agent in AGENTS if tool in agent.tools] for each in AGENTS for tool in each.tools}
_LEADING = re.compile("|".join([notice for agent in AGENTS for notice in agent.leading]))
_TRAILING = re.compile("|".join([rf"{notice}\Z" for agent in AGENTS for notice in agent.trailing]))
_LONGEST_TRAILING = 100
_REMINDER = "<system-reminder>"


def open_result(text: str, action: Action, precedents: Precedents) -> Envelope:
    cut = 0 if text.startswith(_REMINDER) else text.find("\n" + _REMINDER)
    text, reminder = (text, "") if cut < 0 else (text[:cut], text[cut:])
    for opener in _OPENERS.get(action.tool) or _OPENERS[""]:
        if opened := opener(text, action, precedents):
            break
    else:
        opened = Envelope([Output(text)])
    opened.pieces.append(reminder)
    return _with_notices_apart(opened)


def open_user_message(text: str, *, after_command: bool) -> Envelope | None:
    """Output that arrives as a user's words. What is around it stays, for that is all that sets it apart."""
    for agent in AGENTS:
        if agent.open_message and (opened := agent.open_message(text, after_command)):
            return _with_notices_apart(opened)
    return None


def _with_notices_apart(opened: Envelope) -> Envelope:
    pieces: list[Piece] = []
    for piece in opened.pieces:
        pieces += (piece,) if isinstance(piece, str) else _split(piece)
    opened.pieces = pieces
    return opened


def _split(output: Output) -> tuple[Piece, ...]:
    text = output.text
    head = _LEADING.match(text)
    start = head.end() if head else 0
    tail = _TRAILING.search(text, max(len(text) - _LONGEST_TRAILING, start))
    if not (head or tail):
        return (output,)
    end = tail.start() if tail else len(text)
    stated = (exit_code(found[found.lastindex]) for found in (head, tail) if found and found.lastindex)
    code = next(stated, None) if output.exit_code is None else output.exit_code
    return text[:start], Output(text[start:end], code, output.action), text[end:]
