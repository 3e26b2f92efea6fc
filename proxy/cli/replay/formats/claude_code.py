"""Claude Code's logs: rows that each name their parent.

One reply is written as a row for each block, each with the usage so far, and the results of parallel calls hang
from different ones. So the parent links alone would lose some: rows are joined by the ids of the reply and its calls.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from .....config.model import Json
from .....engines.model.conversation import is_unique
from ....protocols import MESSAGES
from ....protocols.texts import nested, objects, string
from ..recording import LoggedRequest, PromptAndTools, Recording, entries_of
from .format import LogFormat, folder, if_billed, seconds, sent_at, text_entries
from .tree import MessageTree, TreeNode, TreeRoot, after_compaction, entries_in

_ABOUT_REQUESTS = ("api-request-route", "api-request-shape", "api-request")


def _usual_files(env: Mapping[str, str], home: Path) -> Iterator[Path]:
    projects = folder(env, "CLAUDE_CONFIG_DIR", home, ".claude") / "projects"
    yield from projects.rglob("*.jsonl")
    yield from projects.rglob("*.jsonl.record")  # the usage of compactions and other side requests


def _is_in_tree(row: Json) -> bool:
    return "parentUuid" in row and "uuid" in row


def _recognises(row: Json) -> bool:
    return _is_in_tree(row) or row.get("type") in _ABOUT_REQUESTS


def _recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    log = _ClaudeCodeLog()
    for row in rows:
        if _is_in_tree(row):
            log.add(row)
        else:
            log.note(row)
    return log.tree.recordings()


class _ClaudeCodeLog:
    def __init__(self) -> None:
        self.tree = MessageTree()
        self._ends: dict[str, TreeNode] = {}  # where the conversation stands after each row
        self._latest: dict[tuple[bool, str], TreeNode] = {}  # the same, for each agent's newest row
        self._replies: dict[str, TreeNode] = {}
        self._callers: dict[str, TreeNode] = {}
        self._kept: dict[str, Json] = {}  # what a compaction keeps, by the row that it is to follow
        self._shapes: dict[str, PromptAndTools] = {}
        self._sent: dict[str, tuple[float, PromptAndTools | None]] = {}
        self._side_models: dict[TreeNode, str] = {}
        self._is_login: bool | None = None

    def note(self, row: Json) -> None:
        kind, shape = row.get("type"), string(row.get("shapeHash"))
        if kind == "api-request-route" and string(row.get("credential")):
            self._is_login = row["credential"] == "login"
        elif kind == "api-request-shape" and shape not in self._shapes:
            self._shapes[shape] = PromptAndTools(MESSAGES, nested(row, "shape"))
        elif kind == "api-request":
            self._sent[string(row.get("id"))] = seconds(row.get("timestamp")), self._shapes.get(shape)

    def add(self, row: Json) -> None:
        uuid = string(row["uuid"])
        if uuid in self._ends:
            return
        agent = bool(row.get("isSidechain")), string(row.get("agentId"))
        end = self._placed(row, self._parent(row, self._latest.get(agent)))
        if segment := nested(row, "compactMetadata", "preservedSegment"):
            self._kept[string(segment.get("anchorUuid"))] = segment
        if segment := self._kept.pop(uuid, None):
            end = self._carried_over(segment, end)
        self._ends[uuid] = self._latest[agent] = end

    def _parent(self, row: Json, latest: TreeNode | None) -> TreeNode:
        parent_id = string(row["parentUuid"])
        if parent_id and (parent := self._ends.get(parent_id, latest)):
            return parent
        if row.get("subtype") == "compact_boundary":
            return after_compaction(self._ends.get(string(row.get("logicalParentUuid")), latest))
        return TreeRoot(kind="sub-agent" if row.get("isSidechain") else "main", lacks_start=bool(parent_id))

    def _placed(self, row: Json, parent: TreeNode) -> TreeNode:
        message, at = nested(row, "message"), seconds(row.get("timestamp"))
        if row.get("type") == "user":
            return self._with_input(message, parent, at)
        if row.get("type") == "assistant" and message.get("model") != "<synthetic>":  # no request gave those
            return self._with_reply(row, message, parent, at)
        if (attachment := nested(row, "attachment")).get("type") == "model_call":
            self._note_side_request(attachment, row, parent, at)
        reminders = (text_entries("system", part.get("content")) for _, part in objects(row.get("rendered")))
        entries = [entry for reminder in reminders for entry in reminder]
        return TreeNode(parent, entries, at=parent.at) if entries else parent

    def _with_reply(self, row: Json, message: Json, parent: TreeNode, at: float) -> TreeNode:
        reply_id = string(message.get("id")) or string(row["uuid"])
        key = reply_id if is_unique(reply_id) else f"{reply_id} {string(row.get('requestId'))}"
        usage = if_billed(MESSAGES.usage([nested(message, "usage")]))
        if (reply := self._replies.get(key)) is None:
            began, shape = self._sent.pop(string(row.get("requestRef")), (0, None))
            began = began or sent_at(parent.at, at, usage)
            request = LoggedRequest("", began, string(message.get("model")), None, self._is_login, shape)
            parent = reply = self._replies[key] = self.tree.add_reply(parent, request)
        request = reply.request
        assert request
        if usage and not (request.usage and request.usage.output_tokens > usage.output_tokens):
            request.usage = usage
            request.suggests_login = usage.long_write_tokens > 0  # with a key, it asks for five minutes
        if is_unique(reply_id):
            request.id = reply_id
        elif usage:  # some gateways merely count their replies
            request.id = f"{key} {usage.input_tokens} {usage.cache_read_tokens}"
        entries = entries_of(MESSAGES, message | {"role": "assistant"})
        reply.entries += entries
        self._callers |= {call.id: reply for entry in entries for call in entry.calls}
        return parent

    def _with_input(self, message: Json, parent: TreeNode, at: float) -> TreeNode:
        entries = entries_of(MESSAGES, message | {"role": "user"})
        answered = (string(block.get("tool_use_id")) for _, block in objects(message.get("content")))
        if caller := self._callers.pop(next(filter(None, answered), ""), None):
            caller.results += entries
            parent.at = max(parent.at, at)
            return parent
        return TreeNode(parent, entries, at=at)

    def _note_side_request(self, call: Json, row: Json, parent: TreeNode, at: float) -> None:
        """One row says what was sent, and a later one of the same tree what came back."""
        *_, root = parent.and_ancestors()
        model = self._side_models.setdefault(root, string(nested(call, "sent").get("model")))
        usage = if_billed(MESSAGES.usage([nested(call, "came", "usage")]))
        self.tree.side_requests.append(LoggedRequest(string(row["uuid"]), at, model, usage))

    def _carried_over(self, segment: Json, anchor: TreeNode) -> TreeNode:
        tail_id = string(segment.get("tailUuid"))
        head, tail = self._ends.get(string(segment.get("headUuid"))), self._ends.get(tail_id)
        if not (nodes := tail.since(head) if tail else []):
            return anchor
        kept = self._ends[tail_id] = TreeNode(anchor, entries_in(nodes), at=anchor.at)
        return kept


FORMAT = LogFormat("claude-code", _recognises, _recordings, _usual_files)
