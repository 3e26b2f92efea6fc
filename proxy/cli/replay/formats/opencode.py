"""OpenCode's database, read as what `opencode export` prints: a session, its messages, and their parts.

A fork copies the messages under new ids, but keeps their times.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from .....config.model import Json
from .....engines.model.conversation import Entry
from ....protocols.json_spans import loads
from ....protocols.texts import nested, objects, string
from ....protocols.usage import Usage, count
from ..recording import LoggedRequest, Recording
from .format import LogFormat, call_entry, folder, if_billed, reasoning_entry, seconds, text_entries
from .tree import MessageTree, TreeNode, TreeRoot, after_compaction

_DATABASE = "opencode*.db"  # each release channel has its own
_SESSIONS = "SELECT id, parent_id FROM session ORDER BY time_created, id"
_MESSAGES = "SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created, id"
_PARTS = "SELECT message_id, CAST(data AS BLOB) FROM part WHERE session_id = ? ORDER BY id"
_BEFORE_SUMMARY = Entry("user", "What did we do so far?")


def _usual_files(env: Mapping[str, str], home: Path) -> Iterator[Path]:
    data = folder(env, "XDG_DATA_HOME", home, ".local/share") / "opencode"
    return iter([data / env["OPENCODE_DB"]]) if env.get("OPENCODE_DB") else data.glob(_DATABASE)


def _database_rows(path: Path) -> Iterator[tuple[Json, float]]:
    with closing(_opened_read_only(path.resolve())) as database:
        sessions = database.execute(_SESSIONS).fetchall()
        for number, (session, parent) in enumerate(sessions, 1):
            parts = defaultdict[str, list[Any]](list)
            for message, data in database.execute(_PARTS, (session,)):
                parts[message].append(_parsed(data))
            rows = database.execute(_MESSAGES, (session,))
            messages = [{"info": _parsed(data) | {"id": each}, "parts": parts[each]} for each, data in rows]
            yield {"info": {"id": session, "parentID": parent}, "messages": messages}, number / len(sessions)


def _opened_read_only(path: Path) -> sqlite3.Connection:
    """`mode=ro` alone would still create or change the two files that go with a write-ahead log."""
    how = "readonly_shm=1" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{path.as_uri()}?mode=ro&{how}", uri=True)


def _parsed(data: bytes | None) -> Json:
    return nested(loads(data or b"{}"))


def _recognises(row: Json) -> bool:
    return "info" in row and any("info" in message for _, message in objects(row.get("messages")))


def _recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    for row in filter(_recognises, rows):
        session = _OpenCodeSession(is_sub_agents=bool(nested(row, "info").get("parentID")))
        for _, message in objects(row["messages"]):
            session.add(nested(message, "info"), [part for _, part in objects(message.get("parts"))])
        yield from session.tree.recordings()


class _OpenCodeSession:
    def __init__(self, *, is_sub_agents: bool) -> None:
        self.tree = MessageTree()
        self._end: TreeNode = TreeRoot(kind="sub-agent" if is_sub_agents else "main")
        self._starts: dict[str, TreeNode] = {}  # of each message
        self._first_kept: TreeNode | None = None  # by the compaction that was last asked for

    def add(self, info: Json, parts: list[Json]) -> None:
        self._end = self._starts[string(info.get("id"))] = TreeNode(self._end)
        if info.get("role") != "assistant":
            self._add_input(parts)
        elif info.get("summary") is True:
            self._add_summary(info, parts)
        else:
            for step in _steps(parts):
                self._add_reply(info, step)

    def _add_input(self, parts: list[Json]) -> None:
        self._end.entries = text_entries("user", [part for part in parts if not part.get("ignored")])
        for part in parts:
            if part.get("type") == "compaction":
                self._first_kept = self._starts.get(string(part.get("tail_start_id")))

    def _add_summary(self, info: Json, parts: list[Json]) -> None:
        self.tree.side_requests.append(_request(info, parts))
        if info.get("finish") and not info.get("error"):
            summary = [_BEFORE_SUMMARY, *text_entries("assistant", parts)]
            self._end = after_compaction(self._end, summary, self._end.since(self._first_kept))

    def _add_reply(self, info: Json, parts: list[Json]) -> None:
        request = _request(info, parts)
        entries = [entry for part in parts for entry in _said(part, request.model)]
        results = [entry for part in parts if part.get("type") == "tool" for entry in _result(part)]
        # A command that the user ran is logged as a reply too, but without usage.
        self._end = self.tree.add_reply(self._end, request, entries) if request.usage else TreeNode(self._end, entries)
        self._end.results = results


def _steps(parts: list[Json]) -> list[list[Json]]:
    """Earlier releases kept all requests of a turn in one message."""
    ends = [at + 1 for at, part in enumerate(parts) if part.get("type") == "step-finish"][:-1]
    return [parts[start:end] for start, end in zip([0, *ends], [*ends, len(parts)])]


def _request(info: Json, parts: list[Json]) -> LoggedRequest:
    finish = next((part for part in parts if part.get("type") == "step-finish"), info)
    usage, model = _usage(nested(finish, "tokens")), string(info.get("modelID"))
    at = seconds(nested(info, "time").get("created"))
    # It prices nothing that a login pays for. But nor does it price a model that it does not know.
    is_login = True if info.get("providerID") == "github-copilot" else False if info.get("cost") else None
    return LoggedRequest(f"{at} {model} {usage}", at, model, usage, is_login)


def _usage(stated: Json) -> Usage | None:
    """Whether `output` holds the reasoning differs by release, so the total decides where there is one."""
    read, written = count(stated.get("cache"), "read"), count(stated.get("cache"), "write")
    tokens, output = count(stated, "input") + read + written, count(stated, "output")
    holds_reasoning = count(stated, "total") == tokens + output
    return if_billed(Usage(tokens, output + (0 if holds_reasoning else count(stated, "reasoning")), read, written))


def _said(part: Json, model: str) -> list[Entry]:
    if part.get("type") == "reasoning":
        return [reasoning_entry(nested(part, "metadata", "anthropic").get("signature"), model)]
    if part.get("type") == "tool":
        return [call_entry(part.get("callID"), part.get("tool"), nested(part, "state", "input"))]
    return text_entries("assistant", [part])


def _result(part: Json) -> list[Entry]:
    state = nested(part, "state")
    failed = state.get("status") == "error"
    return text_entries("tool", state.get("error" if failed else "output"), part.get("callID"), failed=failed)


FORMAT = LogFormat("opencode", _recognises, _recordings, _usual_files, _DATABASE, _database_rows)
