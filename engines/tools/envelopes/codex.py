"""Codex: a header before each output; in code mode, whatever JSON a script makes of its results.

Exit codes, process ids and notices stay. Chunk ids, token counts and times under a second go.
"""

import re
from typing import Any

from ..actions import Action
from . import mcp
from .envelope import UNCOUNTABLE, Agent, Envelope, Output, Piece, Precedents, exit_code, status
from .fields import Fields, Number, TooDeep, field_line, flattened, is_flat, is_text, parsed

_HEADER = re.compile(
    r"(?P<chunk>Chunk ID: \w+\n)?(?:Exit code: (?P<old_code>-?\d{1,10})\n)?"
    r"Wall time:? (?P<seconds>\d{1,9}(?:\.\d+)?) seconds\n"
    r"(?:Process exited with code (?P<code>-?\d{1,10})\n)?(?P<running>Process running with session ID (?P<id>\d+)\n)?"
    r"(?:Original token count: \d+\n)?(?P<lines>Total output lines: \d+\n)?Output:\n"
)
_TOOLS = ("exec_command", "write_stdin", "shell", "shell_command", "local_shell", "apply_patch", "exec", "wait")
_RESULT_KEYS = ("chunk_id", "wall_time_seconds", "original_token_count", "exit_code", "output")
_CHUNK_ID_TOKENS = 4  # at least; the line goes, and what replaces the others is no longer than they are


def _open(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    if action.tool in ("exec", "wait"):
        unread = Envelope([Output(text)], printed=UNCOUNTABLE * ("chunk_id" in text))  # the client may have cut it
        return _printed(text, action, precedents) or unread
    if found := _HEADER.match(text):
        return _headed(text[found.end() :], found, action)
    return _with_metadata(text) if action.tool in ("shell", "local_shell", "apply_patch") else None


def _headed(output: str, header: re.Match[str], action: Action) -> Envelope:
    code = exit_code(header["code"] or header["old_code"])
    head = status(code, float(header["seconds"])) + (header["running"] or "") + (header["lines"] or "") or "Output:\n"
    if action.tool not in _TOOLS and (pieces := mcp.content_blocks(parsed(output))):
        return Envelope([head, *pieces], escaped=True, least_saved=None)
    least_saved = _CHUNK_ID_TOKENS if header["chunk"] else None
    return Envelope([head, Output(output, code)], header["id"] or "", least_saved=least_saved)


def _with_metadata(text: str) -> Envelope | None:
    match parsed(text) if text.startswith('{"output":') else None:
        case {"output": output, "metadata": {"exit_code": code, "duration_seconds": Number() as took, **more}, **rest}:
            if is_text(output) and exit_code(code) is not None and not (more or rest):
                pieces = [status(code, float(took)), Output(output, exit_code(code))]
                return Envelope(pieces, escaped=True, least_saved=None)
    return None


def _printed(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    """One `text()` of a script. Where the script prints an output alone, JSON is the command's own."""
    if any(".output" in source for source in action.texts[:1]) or (value := parsed(text)) is None:
        return None
    if not action.command and (pieces := mcp.content_blocks(value)):
        return Envelope(pieces, escaped=True, least_saved=None)
    results: list[Fields] = []

    def result(fields: Fields) -> list[Piece] | None:
        if not _is_result(fields):
            return None
        at, code = precedents.printed + len(results), exit_code(fields.get("exit_code"))
        results.append(fields)
        others = "".join([field_line(name, value) for name, value in fields.items() if name not in _RESULT_KEYS])
        head = status(fields.get("exit_code"), float(fields["wall_time_seconds"])) + others
        own = action.batch[at] if at < len(action.batch) else None
        return [head + "Output:\n" * bool(others or not head), Output(fields["output"], code, own)]

    try:
        pieces = flattened(value, result)
    except TooDeep:
        return None
    if not results:
        return None
    process = str(results[0].get("session_id") or "") if len(results) == 1 and not action.batch else ""
    least_saved = _CHUNK_ID_TOKENS if results[0] is value else None
    return Envelope(pieces, process, escaped=True, least_saved=least_saved, printed=len(results))


def _is_result(fields: dict[str, Any]) -> bool:
    timed = isinstance(fields.get("wall_time_seconds"), Number)
    return timed and "chunk_id" in fields and is_text(fields.get("output")) and is_flat(fields)


AGENT = Agent((*_TOOLS, ""), _open, leading=(r"(?:Warning: truncated output [^\n]*\n)?Total output lines: \d+\n\n",))
