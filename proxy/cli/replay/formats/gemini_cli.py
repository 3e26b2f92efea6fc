"""Gemini CLI's chats: a header, then messages, each written again whenever it grows, and changes to their list.

Earlier releases wrote one object, with all messages in `messages`.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .....config.model import Json
from .....engines.model.conversation import Entry
from ....protocols import GEMINI
from ....protocols.texts import nested, objects, string
from ....protocols.usage import Usage, count
from ..recording import LoggedRequest, Recording, entries_of
from .format import LogFormat, folder, if_billed, seconds, sent_at
from .tree import MessageTree, TreeNode, TreeRoot, after_compaction


def _usual_files(env: Mapping[str, str], home: Path) -> Iterator[Path]:
    return (folder(env, "GEMINI_CLI_HOME", home, "") / ".gemini/tmp").glob("*/chats")


def _recognises(row: Json) -> bool:
    return "sessionId" in row and "projectHash" in row


def _recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    chat = _GeminiChat()
    for row in rows:
        chat.add(row)
    return chat.tree.recordings()


class _GeminiChat:
    def __init__(self) -> None:
        self.tree = MessageTree()
        self._root = TreeRoot()
        self._end: TreeNode = self._root
        self._nodes: dict[str, TreeNode] = {}
        self._history: dict[str, TreeNode] = {}  # the messages that the next request will hold

    def add(self, row: Json) -> None:
        if row.get("kind") == "subagent":
            self._root.kind = "sub-agent"
        if "$rewindTo" in row:
            ids = list(self._history)
            self._keep(ids[: ids.index(row["$rewindTo"])] if row["$rewindTo"] in ids else [])
        elif patch := nested(row, "$patch"):
            self._patch(patch)
        elif messages := objects((nested(row, "$set") or row).get("messages")):
            for _, message in messages:
                if string(message.get("id")) not in self._nodes:
                    self._add_message(message)
            self._keep([string(message.get("id")) for _, message in messages])
        else:
            self._add_message(row)

    def _patch(self, patch: Json) -> None:
        if "removeIds" in patch or "orderIds" in patch:
            removed, ordered = set(_strings(patch.get("removeIds"))), dict.fromkeys(_strings(patch.get("orderIds")))
            ids = [*(each for each in self._history if each not in ordered), *ordered]
            self._keep([each for each in ids if each not in removed])

    def _keep(self, ids: list[str]) -> None:
        """Fewer messages from the same start are a rewind. Any other list is what a compaction left."""
        kept = {each: self._nodes[each] for each in ids if each in self._nodes}
        if list(kept) == list(self._history)[: len(kept)]:
            self._history = {each: self._history[each] for each in kept}
            self._end = next(reversed(self._history.values()), self._root)
            return
        self._end, self._history = after_compaction(self._end), {}
        for each, node in kept.items():
            self._end = self._history[each] = TreeNode(self._end, node.entries, None, node.results, node.at)

    def _add_message(self, message: Json) -> None:
        kind, message_id, at = message.get("type"), string(message.get("id")), seconds(message.get("timestamp"))
        if kind not in ("user", "gemini"):  # the others are notices on the screen
            return
        entries, usage = _entries(message), _usage(nested(message, "tokens"))
        if (node := self._nodes.get(message_id)) is None:
            if any(entry.role == "tool" for entry in entries):
                self._end.results = []  # the reply before holds them too, and in earlier releases it alone does
            if kind == "gemini" and (usage or message.get("model")):
                request = LoggedRequest(message_id, sent_at(self._end.at, at, usage), string(message.get("model")))
                node = self.tree.add_reply(self._end, request)
            self._end = node = self._nodes[message_id] = self._history[message_id] = node or TreeNode(self._end)
        calls = [call for _, call in objects(message.get("toolCalls"))]
        node.entries[:], node.at = entries, max([at, *(seconds(call.get("timestamp")) for call in calls)])
        if node is self._end:
            node.results = entries_of(
                GEMINI, {"parts": [part for call in calls for part in _parts(call.get("result"))]}
            )
        if node.request:
            node.request.usage = usage or node.request.usage


def _strings(value: Any) -> list[str]:
    return list(map(string, value)) if isinstance(value, list) else []


def _parts(content: Any) -> list[Any]:
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in parts]


def _entries(message: Json) -> list[Entry]:
    parts = [{"thought": True}] * bool(message.get("thoughts")) + _parts(message.get("content"))
    if not any("functionCall" in part for _, part in objects(parts)):
        parts += [{"functionCall": call} for _, call in objects(message.get("toolCalls"))]
    return entries_of(GEMINI, {"role": "model" if message.get("type") == "gemini" else "user", "parts": parts})


def _usage(stated: Json) -> Usage | None:
    prompt, output = count(stated, "input") + count(stated, "tool"), count(stated, "output") + count(stated, "thoughts")
    return if_billed(Usage(prompt, output, count(stated, "cached"), 0))


FORMAT = LogFormat("gemini-cli", _recognises, _recordings, _usual_files)
