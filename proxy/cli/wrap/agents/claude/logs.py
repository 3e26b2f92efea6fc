"""Brings one of Claude Code's logs into line with what the provider was sent, and so has signed.

Only texts that a signature follows are replaced. A row keeps its original message under `terselyOriginal`, so that
it lasts just as long as the log. The file is replaced whole, or not at all.
"""

import copy
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ......config.files import write_atomically
from ......config.model import Json
from ...their_files import table

_ORIGINAL = "terselyOriginal"
_RESULT_ID = re.compile(rb'"tool_use_id": ?"([^"]+)"')
_REMINDER = "\n\n<system-reminder>"  # for some models, Claude Code adds these to a result as it sends it


class Change(NamedTuple):
    call: str  # the call that this text answers, or else the next one
    role: str
    original: str
    sent: str


class Unrecognised(Exception):
    """The log does not hold a text as Claude Code sent it."""


class InUse(Exception):
    """The log is still being written."""


class _Text(NamedTuple):
    line: int
    holder: Json
    key: str


def calls_in(log: bytes) -> set[str]:
    return {call.decode(errors="replace") for call in _RESULT_ID.findall(log)}


def bring_into_line(path: Path, changes: Mapping[str, list[Change]]) -> None:
    """`changes` are listed by their call."""
    path = path.resolve()
    before = path.stat()
    log = path.read_bytes()
    aligned = _aligned(log, [change for call in calls_in(log) for change in changes.get(call, ())])
    if aligned == log:
        return
    if path.stat().st_size != before.st_size:
        raise InUse
    write_atomically(path, aligned)
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # `--continue` takes the newest


def _aligned(log: bytes, changes: list[Change]) -> bytes:
    lines = log.split(b"\n")
    rows = {at: row for at, line in enumerate(lines) if (row := _message_row(line))}
    signed_until = max((at for at, row in rows.items() if any(map(_is_signed, _blocks(row)))), default=0)
    if not signed_until:
        return log
    originals = {at: copy.deepcopy(row["message"]) for at, row in rows.items()}
    texts = _texts(rows)
    replaced = [pair for change in changes for pair in _replacements(texts[change.call, change.role], change)]
    for text, sent in replaced:
        if text.line < signed_until:
            text.holder[text.key] = sent
    for at, row in rows.items():
        if row["message"] != originals[at]:
            row.setdefault(_ORIGINAL, originals[at])
            lines[at] = json.dumps(row, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
    return b"\n".join(lines)


def _message_row(line: bytes) -> Json | None:
    try:
        row = json.loads(line)
    except ValueError, RecursionError:  # such as a line cut short by a crash, which Claude Code skips too
        return None
    return row if table(row, "message") and row.get("type") in ("user", "assistant") else None


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _blocks(row: Json) -> list[Json]:
    return _objects(row["message"].get("content"))


def _is_signed(block: Json) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking")


def _texts(rows: dict[int, Json]) -> dict[tuple[str, str], list[_Text]]:
    """By call and role. Each block of a reply has a row of its own, with the reply's id."""
    texts: dict[tuple[str, str], list[_Text]] = defaultdict(list)
    said: dict[str, list[_Text]] = defaultdict(list)
    for at, row in rows.items():
        reply = str(row["message"].get("id"))
        for block in _blocks(row):
            if block.get("type") == "tool_result":
                texts[str(block.get("tool_use_id")), "tool"] += _result_texts(at, block)
            elif block.get("type") == "tool_use":
                texts[str(block.get("id")), "assistant"] += said.pop(reply, [])
            elif isinstance(block.get("text"), str) and row["type"] == "assistant":
                said[reply].append(_Text(at, block, "text"))
    return texts


def _result_texts(line: int, block: Json) -> Iterator[_Text]:
    if isinstance(block.get("content"), str):
        yield _Text(line, block, "content")
    yield from (_Text(line, part, "text") for part in _objects(block.get("content")) if type(part.get("text")) is str)


def _replacements(texts: list[_Text], change: Change) -> list[tuple[_Text, str]]:
    found = [(text, sent) for text in texts if (sent := _as_sent(text.holder[text.key], change.original, change.sent))]
    in_line = any(_as_sent(text.holder[text.key], change.sent, change.sent) for text in texts)
    twins = len({text.line for text, _ in found}) < len(found)  # each may have gone out in its own form
    if twins or not (found or in_line):
        raise Unrecognised
    return found


def _as_sent(logged: str, original: str, sent: str) -> str | None:
    """What to log so that Claude Code sends `sent`, if `logged` is what made it send `original`."""
    if logged == original:
        return sent
    added = original.removeprefix(logged.strip())
    if added != original and added.startswith(_REMINDER) and sent.endswith(added):
        own = sent.removesuffix(added)
        return own if own == own.strip() else None
    return None
