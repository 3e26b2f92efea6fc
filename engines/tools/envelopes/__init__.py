"""Opens the wrapping that agents put around a command's output, and closes it again in fewer tokens.

Exit codes, process ids and notices stay. Chunk ids, token counts and times under a second go.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from ..actions import Action

_REMINDER = "<system-reminder>"
_CODEX = re.compile(
    r"(?:Chunk ID: \w+\n)?(?:Exit code: (?P<old_code>-?\d{1,10})\n)?"
    r"Wall time:? (?P<seconds>\d{1,9}(?:\.\d+)?) seconds\n"
    r"(?:Process exited with code (?P<code>-?\d{1,10})\n)?(?P<running>Process running with session ID (?P<id>\d+)\n)?"
    r"(?:Original token count: \d+\n)?(?P<lines>Total output lines: \d+\n)?Output:\n"
)
_LEADING_NOTICE = re.compile(
    r"(?:Warning: truncated output [^\n]*\n)?Total output lines: \d+\n\n"
    r"|\.\.\.output truncated\.\.\.\n\nFull output saved to: [^\n]*\n\n"
    r"|<persisted-output>\n[^\n]*\n"
    r"|Exit code (?P<code>-?\d{1,10})\n"
    r"|OBSERVATION:\n"
)
_TRAILING_NOTICE = re.compile(r"\n+Command (?:exited with code (?P<code>-?\d{1,10})|timed out[^\n]*|aborted)\s*\Z")
_QWEN_HEAD = re.compile(r"(?:Command: (.*?)\n)?Directory: ([^\n]*)\nOutput(?: \([a-z ]+\))?: ", re.DOTALL)
_QWEN_TAIL = re.compile(
    r"\n(?:Execution )?Error: [^\n]*\nExit Code: (\d{1,10})?[^\n]*(?:\n[A-Z][\w ]+: [^\n]*)*(?=\n\n|\Z)"
)
_TAGGED = re.compile(r"(?:Observation: )?(?:<exception>[^<]*</exception>\n)?<returncode>(-?\d{1,10})</returncode>\n")
_RECEIPT = re.compile(r"The file |File created successfully at: |Successfully (?:replaced text in|wrote \d+ bytes to) ")
_SHORTEST_ECHO = 32
_AIDER = re.compile(r"I ran this command:\n\n(.{1,2000}?)\n\nAnd got this output:\n\n", re.DOTALL)

_OUTPUT_KEYS = ("output", "output_head", "output_tail", "stdout", "stderr", "content", "text", "result")
_EXIT_KEYS = ("returncode", "exit_code", "exitCode")
_SECONDS_KEYS = ("wall_time_seconds", "duration_seconds")
_BOOKKEEPING_KEYS = ("chunk_id", "original_token_count")
_AGENTS_KEYS = (
    *({"returncode", key} for key in ("output", "output_head")),  # mini-swe-agent
    *({"output", key} for key in ("chunk_id", "exit_code")),  # Codex
)
_CODE_FILE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|[ch](?:pp)?|cs|java|kt|swift|rb|php|sh|css|html|sql|md)$")


@dataclass(frozen=True, slots=True)
class Envelope:
    """Outputs, and the frames that stand before, between and after them."""

    frames: tuple[str, ...]
    outputs: tuple[str, ...]
    exit_code: int | None = None
    process_id: str = ""
    script: str = ""  # where the envelope names the command
    escaped: bool = False  # the original holds the outputs as JSON strings

    def close(self, outputs: Sequence[str]) -> str:
        pieces = [self.frames[0]]
        for output, frame in zip(outputs, self.frames[1:]):
            pieces += (output, frame)
        return "".join(pieces)


def open_result(text: str, action: Action, *, wraps: bool | None = None) -> Envelope:
    """`wraps` says whether this tool answers in a JSON envelope, if its earlier results have shown that."""
    cut = 0 if text.startswith(_REMINDER) else text.find("\n" + _REMINDER)
    text, reminder = (text, "") if cut < 0 else (text[:cut], text[cut:])
    opened = (
        _receipt(text, action)
        or _json(text, action, wraps)
        or _codex(text)
        or _tagged(text)
        or _qwen(text, action)
        or _bare(text)
    )
    return replace(opened, frames=(*opened.frames[:-1], opened.frames[-1] + reminder)) if reminder else opened


def open_user_message(text: str, *, after_command: bool) -> Envelope | None:
    """Output that arrives as a user's words. Its frames stay, for they are all that sets it apart."""
    if found := _AIDER.match(text):
        return Envelope((found[0], ""), (text[found.end() :],), script=found[1])
    if after_command:
        return _bare(text) if text.startswith("OBSERVATION:\n") else _tagged(text)
    return None


def _code(text: str | None) -> int | None:
    return None if text is None else int(text)


def _status(code: object, seconds: float) -> str:
    took = f"{seconds:.1f} s" if seconds >= 1 else ""
    if code is None:
        return took and f"Wall time {took}\n"
    return f"Exit code {code} after {took}\n" if took else f"Exit code {code}\n"


def _bare(text: str, head: str = "", code: int | None = None) -> Envelope:
    tail = ""
    if found := _LEADING_NOTICE.match(text):
        head, text = head + found[0], text[found.end() :]
        code = _code(found["code"]) if code is None else code
    if "Command " in text[-100:] and (found := _TRAILING_NOTICE.search(text, max(len(text) - 100, 0))):
        text, tail = text[: found.start()], found[0]
        code = _code(found["code"]) if code is None else code
    return Envelope((head, tail), (text,), code)


def _receipt(text: str, action: Action) -> Envelope | None:
    """An edit's receipt repeats the path from its call. The file's name is enough to tie the two."""
    if action.kind != "edit" or len(action.files_written) != 1 or not (found := _RECEIPT.match(text)):
        return None
    path = action.files_written[0]
    if len(path) < _SHORTEST_ECHO or not text.startswith(path, found.end()):
        return None
    return Envelope((found[0] + path.rpartition("/")[2], ""), (text[found.end() + len(path) :],))


def _codex(text: str) -> Envelope | None:
    if not (found := _CODEX.match(text)):
        return None
    code = _code(found["code"] or found["old_code"])
    head = _status(code, float(found["seconds"])) + (found["running"] or "") + (found["lines"] or "")
    opened = _bare(text[found.end() :], head or "Output:\n", code)
    return replace(opened, process_id=found["id"]) if found["id"] else opened


def _qwen(text: str, action: Action) -> Envelope | None:
    head = _QWEN_HEAD.match(text)
    tail = head and _QWEN_TAIL.match(text, max(text.rfind("\n", 0, text.rfind("\nExit Code: ")), head.end()))
    if not (head and tail):
        return None
    script, output = head[1] or "", text[head.end() : tail.start()]
    before = "" if script in ("", action.script) else f"Command: {script}\n"
    before += "" if head[2] == "(root)" else f"Directory: {head[2]}\n"
    after = "\n".join(line for line in tail[0].split("\n") if not line.endswith(": (none)"))
    return Envelope((before + "Output:\n", after + text[tail.end() :]), (output,), _code(tail[1]), script=script)


def _tagged(text: str) -> Envelope | None:
    if not (found := _TAGGED.match(text)):
        return None
    frames, outputs, position = [], [], 0
    for tag in ("output",) if text.startswith("<output>", found.end()) else ("output_head", "output_tail"):
        start, end = text.find(f"<{tag}>\n", position) + len(tag) + 3, text.rfind(f"</{tag}>")
        if not position + len(tag) + 3 <= start <= end:
            return None
        frames.append(text[position:start])
        outputs.append(text[start:end])
        position = end
    return Envelope((*frames, text[position:]), tuple(outputs), int(found[1]))


class _Number(str):
    """A JSON number as it was written."""


def _json(text: str, action: Action, wraps: bool | None) -> Envelope | None:
    if not (text.startswith("{") and text.rstrip().endswith("}")):
        return None
    if not wraps and action.shows_source and any(".json" in argument for argument in action.texts):
        return None  # this may be the file itself
    try:
        pairs = json.loads(text, object_pairs_hook=tuple, parse_int=_Number, parse_float=_Number)
    except ValueError, RecursionError:
        return None
    if len(pairs) == 2 and pairs[1][0] == "metadata" and isinstance(pairs[1][1], tuple):
        pairs = (pairs[0], *pairs[1][1])
    fields: dict[str, Any] = dict(pairs)
    of_an_agent = any(fields.keys() >= keys for keys in _AGENTS_KEYS)
    if not (wraps or of_an_agent or (wraps is None and _is_no_json_file(action))):
        return None
    output_keys = [key for key in fields if key in _OUTPUT_KEYS and type(fields[key]) is str]
    exit_key = next((key for key in _EXIT_KEYS if type(fields.get(key)) is _Number), "")
    from_shell = bool(exit_key) or "chunk_id" in fields
    if len(fields) != len(pairs) or any(isinstance(value, tuple | list) and value for value in fields.values()):
        return None
    if not output_keys or not (from_shell or (action.kind != "shell" and any("\n" in fields[k] for k in output_keys))):
        return None
    code = fields.get(exit_key)
    head = _status_taken(fields, exit_key) if of_an_agent else ""
    return _plain_fields(fields, output_keys, code, head)


def _is_no_json_file(action: Action) -> bool:
    return not action.shows_source or (bool(action.files_read) and all(map(_CODE_FILE.search, action.files_read)))


def _status_taken(fields: dict[str, Any], exit_key: str) -> str:
    """Only for an envelope that we know: another may be a program's own output, so it keeps every field."""
    for key in _BOOKKEEPING_KEYS:
        fields.pop(key, None)
    seconds = [float(fields.pop(key)) for key in _SECONDS_KEYS if type(fields.get(key)) is _Number]
    return _status(fields.pop(exit_key, None), sum(seconds))


def _plain_fields(fields: dict[str, Any], output_keys: list[str], code: str | None, head: str) -> Envelope:
    head += "".join(f"{key}: {_plain(value)}\n" for key, value in fields.items() if key not in output_keys)
    frames = [f"\n{key}:\n" for key in output_keys]
    unlabelled = output_keys == ["output"] and head.startswith("Exit code") and head.count("\n") == 1
    frames[0] = head if unlabelled else head + frames[0][1:]
    outputs = tuple(fields[key] for key in output_keys)
    exit_code = int(code) if code and len(code) < 11 and code.lstrip("-").isdigit() else None
    return Envelope((*frames, ""), outputs, exit_code, str(fields.get("session_id") or ""), escaped=True)


def _plain(value: Any) -> str:
    if isinstance(value, str) and value:
        return value
    return "{}" if value == () else orjson.dumps(value).decode()
