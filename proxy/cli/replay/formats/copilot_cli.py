"""Copilot CLI's events. Sub-agents write to the same file, and a request's usage is an event of its own."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from .....config.model import Json
from .....engines.model.conversation import Entry
from ....cache.policy import SHORT
from ....protocols import MESSAGES
from ....protocols.texts import nested, objects, string
from ....protocols.usage import Usage, count
from ..recording import LoggedRequest, PromptAndTools, Recording
from .format import LogFormat, call_entry, folder, if_billed, reasoning_entry, seconds, text_entries
from .tree import MessageTree, TreeNode, TreeRoot, after_compaction


def _usual_files(env: Mapping[str, str], home: Path) -> Iterator[Path]:
    sessions = folder(env, "COPILOT_HOME", home, ".copilot") / "session-state"
    yield from sessions.glob("*/events.jsonl")
    yield from sessions.glob("*.jsonl")


def _recognises(row: Json) -> bool:
    return row.get("type") in ("session.start", "session.resume") and "data" in row


def _recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    session = _CopilotSession()
    for row in rows:
        session.add(row)
    session.tree.side_requests += session.unanswered.values()
    return session.tree.recordings()


class _CopilotSession:
    def __init__(self) -> None:
        self.tree = MessageTree()
        self.unanswered: dict[str, LoggedRequest] = {}  # usage that no message has claimed, by the call's id
        self._ends: dict[str, TreeNode] = {}  # by agent
        self._prompts: dict[str, PromptAndTools] = {}
        self._replies: dict[str, TreeNode] = {}
        self._model = ""

    def add(self, row: Json) -> None:
        data = nested(row, "data")
        agent = string(row.get("agentId")) or string(data.get("parentToolCallId"))
        end = self._ends.get(agent) or TreeRoot(kind="sub-agent" if agent else "main")
        match row.get("type"):
            case "session.start" | "session.resume" | "session.model_change" if not agent:
                self._model = string(data.get("selectedModel")) or string(data.get("newModel")) or self._model
            case "system.message":
                self._prompts[agent] = PromptAndTools(MESSAGES, {"system": data.get("content")})
            case "user.message" | "system.notification":
                end = TreeNode(end, text_entries("user", data.get("transformedContent") or data.get("content")))
            case "tool.execution_complete":
                text = nested(data, "result").get("content") or nested(data, "error").get("message")
                failed = data.get("success") is False
                end = TreeNode(end, text_entries("tool", text, data.get("toolCallId"), failed=failed))
            case "session.usage_record":
                self._note_usage(row, nested(data, "usage"), agent)
            case "assistant.message":
                end = self._with_reply(row, data, agent, end)
            case "session.compaction_complete":
                end = self._compacted(row, data, agent, end)
            case "session.context_cleared":
                end = TreeRoot()
        self._ends[agent] = end

    def _request(self, row: Json, stated: Json, agent: str, usage: Usage | None) -> LoggedRequest:
        at = max(seconds(row.get("timestamp")) - count(stated, "duration") / 1000, 0)
        model, is_own_key = string(stated.get("model")) or self._model, stated.get("isByok")
        is_login = not is_own_key if usage and "apiCallId" in stated else None
        return LoggedRequest(string(row.get("id")), at, model, usage, is_login, self._prompts.get(agent))

    def _note_usage(self, row: Json, stated: Json, agent: str) -> None:
        request = self._request(row, stated, agent, _usage(stated))
        call = string(stated.get("apiCallId")) or agent
        if (reply := self._replies.get(call)) and reply.request and not reply.request.usage:
            reply.request = request
            return
        if earlier := self.unanswered.get(call):
            self.tree.side_requests.append(earlier)
        self.unanswered[call] = request

    def _with_reply(self, row: Json, data: Json, agent: str, end: TreeNode) -> TreeNode:
        call = string(data.get("apiCallId"))
        request = self.unanswered.pop(call or agent, None)
        if request or (reply := self._replies.get(call)) is None:  # a long reply comes in several messages
            end = reply = self.tree.add_reply(end, request or self._request(row, data, agent, None))
            self._replies |= {call: reply} if call else {}
        reply.entries += _said(data, string(data.get("model")) or self._model)
        return end

    def _compacted(self, row: Json, data: Json, agent: str, end: TreeNode) -> TreeNode:
        stated = nested(data, "compactionTokensUsed")
        if usage := _usage(stated):
            self.unanswered = {call: each for call, each in self.unanswered.items() if each.usage != usage}
            end = self.tree.add_reply(end, self._request(row, stated, agent, usage))
        return after_compaction(end, text_entries("user", data.get("summaryContent"))) if data.get("success") else end


def _said(message: Json, model: str) -> Iterator[Entry]:
    if message.get("reasoningOpaque") or message.get("reasoningText"):
        yield reasoning_entry(message.get("reasoningOpaque"), model)
    yield from text_entries("assistant", message.get("content"))
    for _, call in objects(message.get("toolRequests")):
        yield call_entry(call.get("toolCallId"), call.get("name"), call.get("arguments"))


def _usage(stated: Json) -> Usage | None:
    read, written = count(stated, "cacheReadTokens"), count(stated, "cacheWriteTokens")
    long = written if count(stated, "cacheTtlSeconds") > 6 * SHORT else 0  # OpenAI's shorter lifetime is half an hour
    return if_billed(Usage(count(stated, "inputTokens"), count(stated, "outputTokens"), read, written, long))


FORMAT = LogFormat("copilot", _recognises, _recordings, _usual_files)
