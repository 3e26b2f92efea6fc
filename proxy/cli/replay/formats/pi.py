"""pi's sessions: a header, then entries that each name their parent. A fork copies them."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from .....config.model import Json
from .....engines.model.conversation import Entry
from ....protocols import MESSAGES
from ....protocols.json_spans import loads
from ....protocols.texts import nested, objects, string
from ....protocols.usage import Usage, count
from ..recording import LoggedRequest, PromptAndTools, Recording
from .format import LogFormat, call_entry, expanded, folder, if_billed, reasoning_entry, seconds, text_entries
from .tree import MessageTree, TreeNode, TreeRoot, after_compaction

_SUBSCRIPTIONS = ("openai-codex", "github-copilot", "google-ai-ultra", "google-gemini-cli", "opencode-go")


def _usual_files(env: Mapping[str, str], home: Path) -> list[Path]:
    agent = folder(env, "PI_CODING_AGENT_DIR", home, ".pi/agent")
    try:
        settings = nested(loads((agent / "settings.json").read_text("utf-8-sig").encode()))
    except OSError, ValueError, RecursionError:
        settings = {}
    chosen = env.get("PI_CODING_AGENT_SESSION_DIR") or string(settings.get("sessionDir"))
    return [agent / "sessions", *([expanded(chosen, home)] if chosen else [])]


def _recognises(row: Json) -> bool:
    return row.get("type") == "session" and "cwd" in row and "id" in row


def _recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    session = _PiSession()
    for row in rows:
        session.add(row)
    return session.tree.recordings()


class _PiSession:
    def __init__(self) -> None:
        self.tree = MessageTree()
        self._nodes: dict[str, TreeNode] = {}
        self._latest: TreeNode = TreeRoot()
        self._sections: dict[str, str] = {}
        self._tools: dict[str, Json] = {}
        self._prompt_and_tools: PromptAndTools | None = None
        self._last_reply: Json = {}

    def add(self, row: Json) -> None:
        is_root = row.get("parentId", "") is None  # the first version of the format has no links
        parent = TreeRoot() if is_root else self._nodes.get(string(row.get("parentId")), self._latest)
        self._latest = self._nodes[string(row.get("id"))] = self._placed(row, parent)

    def _placed(self, row: Json, parent: TreeNode) -> TreeNode:
        kind, message = row.get("type"), nested(row, "message") or row
        if message.get("role") == "assistant":
            return self._with_reply(row, message, parent)
        if "usage" in message:  # a summary, a tool that asked a model, or pi's own cache refresh
            self.tree.side_requests.append(self._request(row, self._last_reply | message))
        if message.get("role") == "system":
            self._change_prompt(message)
        if kind == "compaction":
            kept = parent.since(self._nodes.get(string(row.get("firstKeptEntryId"))))
            return after_compaction(parent, text_entries("user", row.get("summary")), kept)
        return TreeNode(parent, _input(message) if kind != "custom" else [])

    def _with_reply(self, row: Json, message: Json, parent: TreeNode) -> TreeNode:
        self._last_reply = {key: message.get(key) for key in ("model", "provider")}
        request = self._request(row, message)
        if message.get("stopReason") in ("error", "aborted"):  # it is never sent back
            return self.tree.add_reply(parent, request) if request.usage else TreeNode(parent)
        blocks = (block for _, block in objects(message.get("content")))
        return self.tree.add_reply(parent, request, (entry for b in blocks for entry in _said(b, request.model)))

    def _request(self, row: Json, message: Json) -> LoggedRequest:
        at = seconds(message.get("timestamp")) or seconds(row.get("timestamp"))
        usage, model = _usage(nested(message, "usage")), string(message.get("model"))
        is_login = message.get("provider") in _SUBSCRIPTIONS or None
        return LoggedRequest(f"{string(row.get('id'))} {at}", at, model, usage, is_login, self._prompt_and_tools)

    def _change_prompt(self, message: Json) -> None:
        self._sections |= {name: string(text) for name, text in nested(message, "sections").items()}
        if content := "".join(entry.text for entry in text_entries("system", message.get("content"))):
            self._sections[""] = content
        for _, tool in objects(message.get("toolsRemoved")):
            self._tools.pop(string(tool.get("name")), None)
        for _, tool in objects(message.get("toolsAdded")):
            self._tools[string(tool.get("name"))] = {k: tool.get(k) for k in ("name", "description", "parameters")}
        frame = {"system": "\n\n".join(filter(None, self._sections.values())), "tools": list(self._tools.values())}
        self._prompt_and_tools = PromptAndTools(MESSAGES, frame)


def _input(message: Json) -> list[Entry]:
    role = message.get("role")
    if role == "toolResult":
        failed = message.get("isError") is True
        return text_entries("tool", message.get("content"), message.get("toolCallId"), failed=failed)
    if role == "bashExecution" and not message.get("excludeFromContext"):
        return [Entry("user", f"Ran `{string(message.get('command'))}`\n```\n{string(message.get('output'))}\n```")]
    return [] if role == "system" else text_entries("user", message.get("content") or message.get("summary"))


def _said(block: Json, model: str) -> list[Entry]:
    if block.get("type") == "thinking":
        return [reasoning_entry(block.get("thinkingSignature"), model)]
    if block.get("type") == "toolCall":
        return [call_entry(block.get("id"), block.get("name"), block.get("arguments"))]
    return text_entries("assistant", [block])


def _usage(stated: Json) -> Usage | None:
    read, written = count(stated, "cacheRead"), count(stated, "cacheWrite")
    tokens = count(stated, "input") + read + written
    return if_billed(Usage(tokens, count(stated, "output"), read, written, count(stated, "cacheWrite1h")))


FORMAT = LogFormat("pi", _recognises, _recordings, _usual_files)
