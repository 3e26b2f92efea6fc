"""MCP servers, and the tools of agents that we do not know: JSON around a text. Every field stays."""

from typing import Any

from ..actions import Action
from .envelope import Agent, Envelope, Output, Piece, Precedents, exit_code
from .fields import Fields, Number, TooDeep, flattened, is_flat, is_text, labelled, may_be_the_file, parsed

_OUTPUT_KEYS = ("output", "output_head", "output_tail", "stdout", "stderr", "content", "text", "result")
_EXIT_KEYS = ("returncode", "exit_code", "exitCode")


def content_blocks(value: Any) -> list[Piece] | None:
    """A result in MCP's own form, or just its list of blocks."""
    blocks = value.get("content") if isinstance(value, dict) else value
    if not (blocks and isinstance(blocks, list)):
        return None
    if not all(isinstance(block, dict) and block.get("type") == "text" and "text" in block for block in blocks):
        return None
    try:
        return flattened(value)
    except TooDeep:
        return None


def _open(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    # This is how Claude Code writes a server's structured result.
    structured = action.tool.startswith("mcp__") and text.startswith('{"content":"') and text.endswith('"}')
    if (may_be_the_file(action, precedents) and not structured) or (value := parsed(text)) is None:
        return None
    if action.kind == "shell":
        pieces = _run(value) if isinstance(value, dict) and precedents.wraps_in_json.get(action.tool, True) else None
    else:
        pieces = _text(value) if isinstance(value, dict) and is_flat(value) else content_blocks(value)
    return Envelope(pieces, escaped=True, least_saved=None) if pieces else None


def _run(fields: Fields) -> list[Piece] | None:
    code = next((value for key in _EXIT_KEYS if isinstance(value := fields.get(key), Number)), None)
    outputs = _outputs(fields, exit_code(code))
    return labelled(fields, outputs) if code and outputs and is_flat(fields) else None


def _text(fields: Fields) -> list[Piece] | None:
    outputs = _outputs(fields, None)
    escapes = any("\n" in output.text or '"' in output.text for output in outputs.values())
    return labelled(fields, outputs) if escapes else None


def _outputs(fields: Fields, code: int | None) -> dict[str, Output]:
    return {name: Output(value, code) for name, value in fields.items() if name in _OUTPUT_KEYS and is_text(value)}


AGENT = Agent(("", "read_file"), _open)
