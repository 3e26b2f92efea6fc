"""Codex's rollouts: the items of each request in order, and token counts between them.

A count stands before or after its reply, by release, and is repeated until the next request. A fork either copies
its origin's rows, with new times, or only names its origin.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .....config.model import Json
from ....protocols import RESPONSES
from ....protocols.texts import nested, objects, string
from ....protocols.usage import Usage, count
from ..recording import LoggedRequest, PromptAndTools, Recording, entries_of, is_reply
from .format import LogFormat, folder, if_billed, seconds, sent_at, text_entries
from .tree import MessageTree, TreeNode, TreeRoot, after_compaction

# A rollout holds a result whole, but Codex sends no more than its limit and a fifth.
_CHARACTERS_A_TOKEN = 4
_DEFAULT_LIMIT = 10_000 * _CHARACTERS_A_TOKEN
# Messages that Codex adds in the user's role. A rollback does not count them as turns.
_CONTEXT = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<skill>", "<user_shell")
_NEVER_SENT = ("ghost_snapshot", "other")
_COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


def _usual_files(env: Mapping[str, str], home: Path) -> list[Path]:
    return [folder(env, "CODEX_HOME", home, ".codex") / name for name in ("sessions", "archived_sessions")]


def _recognises(row: Json) -> bool:
    return row.get("type") in ("session_meta", "response_item") and "payload" in row


def _recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    rollout = _Rollout()
    for row in rows:
        kind, payload, at = row.get("type"), nested(row, "payload"), seconds(row.get("timestamp"))
        if kind == "response_item":
            rollout.add(payload, at)
        elif kind == "compacted":
            rollout.compact(payload, at)
        elif kind == "token_usage_record":
            rollout.add_usage_record(payload, at)
        elif payload.get("type") == "token_count":
            rollout.add_token_count(payload, at)
        elif payload.get("type") == "thread_rolled_back":
            rollout.roll_back(count(payload, "num_turns"))
        else:
            rollout.note(kind, payload)
    return rollout.tree.recordings()


class _Rollout:
    def __init__(self) -> None:
        self.tree = MessageTree()
        self._root = TreeRoot()
        self._end: TreeNode = self._root
        self._prompts: list[TreeNode] = []  # what the user typed, of the present history
        self._last: LoggedRequest | None = None  # since the user last spoke
        self._origin = self._model = ""
        self._instructions: PromptAndTools | None = None
        self._limit = _DEFAULT_LIMIT
        self._total: Usage | None = None
        self._has_usage_records = False
        self._is_login: bool | None = None

    def note(self, kind: object, payload: Json) -> None:
        if kind == "session_meta":
            self._origin = string(payload.get("forked_from_id")) or string(payload.get("id"))
            self._root.lacks_start |= bool(payload.get("history_base"))
            self._root.kind = "sub-agent" if "subagent" in nested(payload, "source") else self._root.kind
            frame = {"instructions": nested(payload, "base_instructions").get("text")}
            self._instructions = PromptAndTools(RESPONSES, frame)
        elif kind == "turn_context":
            self._model = string(payload.get("model")) or self._model
            if policy := nested(payload, "truncation_policy"):
                unit = _CHARACTERS_A_TOKEN if policy.get("mode") == "tokens" else 1
                self._limit = count(policy, "limit") * unit or _DEFAULT_LIMIT

    def add(self, item: Json, at: float) -> None:
        if item.get("type") in _NEVER_SENT:
            return
        if not is_reply(item):
            self._add_input(item, at)
            return
        if not self._end.request:
            self._ask(at, None)
        self._end.entries += entries_of(RESPONSES, item)

    def _add_input(self, item: Json, at: float) -> None:
        if "output" in item:
            item["output"] = _as_sent(item["output"], self._limit * 6 // 5)
        self._end = TreeNode(self._end, entries_of(RESPONSES, item), at=at)
        texts = [entry.text.lstrip() for entry in self._end.entries]
        if item.get("role") == "user" and not any(text.startswith(_CONTEXT) for text in texts):
            self._prompts.append(self._end)
            self._last = None
        if self._instructions and self._end.entries and self._end.entries == self._instructions.entries:
            self._instructions = None  # they are sent as this message

    def _ask(self, at: float, usage: Usage | None) -> LoggedRequest:
        began = sent_at(self._end.at, at, usage)
        self._last = LoggedRequest("", began, self._model, None, self._is_login, self._instructions)
        self._end = self.tree.add_reply(self._end, self._last)
        return self._last

    def add_usage_record(self, record: Json, at: float) -> None:
        self._has_usage_records = True
        self._model = string(record.get("model")) or self._model
        if usage := _usage(record.get("usage")):
            self._bill(usage, _usage(record.get("thread_token_usage")), at)

    def add_token_count(self, event: Json, at: float) -> None:
        if limits := nested(event, "rate_limits"):
            self._is_login = bool(limits.get("plan_type") or limits.get("primary"))
            if self._last:
                self._last.is_login = self._is_login
        info = nested(event, "info")
        before, total = self._total, _usage(info.get("total_token_usage"))
        self._total = total or before
        if self._has_usage_records or (total and total == before):
            return
        usage = _usage(info["last_token_usage"]) if "last_token_usage" in info else _added(before, total)
        # Where no reply waits for it, a first total may be the one that a resumed thread had reached.
        if usage and ((self._last and not self._last.usage) or (total and (before or total == usage))):
            self._bill(usage, total, at)

    def _bill(self, usage: Usage, total: Usage | None, at: float) -> None:
        request = self._last if self._last and not self._last.usage else self._ask(at, usage)
        request.usage, request.model = usage, self._model
        request.id = f"{self._origin} {usage[:4]} {total[:4] if total else at}"

    def compact(self, compacted: Json, at: float) -> None:
        prompts, self._prompts, self._last = self._prompts, [], None
        self._end = after_compaction(self._end)
        if isinstance(replacement := compacted.get("replacement_history"), list):
            for _, item in objects(replacement):
                self._add_input(item, at)
            return
        for prompt in prompts:
            self._end = TreeNode(self._end, prompt.entries)
            self._prompts.append(self._end)
        self._end = TreeNode(self._end, text_entries("user", compacted.get("message")), at=at)

    def roll_back(self, turns: int) -> None:
        if turns and self._prompts:
            parent = self._prompts[-turns:][0].parent
            self._end, self._last = TreeNode(parent), None
            del self._prompts[-turns:]


def _usage(stated: Any) -> Usage | None:
    return if_billed(Usage(*(count(stated, name) for name in _COUNTS)))  # type: ignore[arg-type]


def _added(before: Usage | None, total: Usage | None) -> Usage | None:
    if not (before and total):
        return total
    return if_billed(Usage(*(max(now - then, 0) for now, then in zip(total[:4], before[:4]))))  # type: ignore[arg-type]


def _as_sent(output: Any, limit: int) -> Any:
    if isinstance(output, list):
        return [part | {"text": _as_sent(part.get("text"), limit)} for _, part in objects(output)]
    if not isinstance(output, str) or len(output) <= limit:
        return output
    half, gone = limit // 2, (len(output) - limit) // _CHARACTERS_A_TOKEN
    return f"{output[:half]}…{gone} tokens truncated…{output[len(output) - half :]}"


FORMAT = LogFormat("codex", _recognises, _recordings, _usual_files)
