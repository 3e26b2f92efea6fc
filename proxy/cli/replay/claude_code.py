"""Claude Code's logs: rows that each name their parent, and so form trees.

A rewind starts a branch. A side chain or a compaction starts a new tree. One reply is written as a row for
each block, and the results of parallel calls hang from different ones, so the parent links alone would
lose some: rows are joined by the ids of the reply and of its calls.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ....config.model import Json
from ...protocols import MESSAGES
from ...protocols.texts import nested, objects, string
from .recording import Recording, recording_of, whole

_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass(slots=True, eq=False)
class _Node:
    """A user's message, a reminder, or a reply and then the results of its calls."""

    parent: _Node | None
    messages: list[Json] = field(default_factory=list)
    carried: bool = False  # a compaction kept it
    reported_tokens: int = 0

    def lineage(self) -> Iterator[_Node]:
        node: _Node | None = self
        while node:
            yield node
            node = node.parent


def recognises(row: Json) -> bool:
    return "parentUuid" in row and "uuid" in row


def recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    forest = _Forest()
    for row in filter(recognises, rows):
        forest.add(row)
    for leaf in forest.last_replies():
        yield _recording(list(leaf.lineage())[::-1])


def _recording(path: list[_Node]) -> Recording:
    messages: list[Json] = []
    carried = 0
    for node in path:
        messages += node.messages
        carried = len(messages) if node.carried else carried
    recording = recording_of(MESSAGES, {}, messages, carried=carried)
    recording.reported_tokens = next((node.reported_tokens for node in path if node.reported_tokens), 0)
    return recording


class _Forest:
    def __init__(self) -> None:
        self._ends: dict[str, _Node | None] = {}  # where the conversation stands after each row
        self._latest: dict[tuple[bool, str], _Node | None] = {}  # the same, for each agent's newest row
        self._replies: dict[str, _Node] = {}
        self._callers: dict[str, _Node] = {}
        self._kept: dict[str, Json] = {}  # what a compaction keeps, by the row that it is to follow

    def add(self, row: Json) -> None:
        uuid, parent_id = string(row["uuid"]), string(row["parentUuid"])
        if uuid in self._ends:
            return
        agent = bool(row.get("isSidechain")), string(row.get("agentId"))
        parent = self._ends.get(parent_id, self._latest.get(agent)) if parent_id else None
        end = self._placed(row, parent)
        if segment := nested(row, "compactMetadata", "preservedSegment"):
            self._kept[string(segment.get("anchorUuid"))] = segment
        if segment := self._kept.pop(uuid, None):
            end = self._carried_over(segment, end)
        self._ends[uuid] = self._latest[agent] = end

    def last_replies(self) -> list[_Node]:
        """The replies that no other follows."""
        followed: set[_Node] = set()
        for reply in self._replies.values():
            for node in reply.parent.lineage() if reply.parent else ():
                if node in followed:
                    break
                followed.add(node)
        return [reply for reply in self._replies.values() if reply not in followed]

    def _placed(self, row: Json, parent: _Node | None) -> _Node | None:
        message = nested(row, "message")
        content = message.get("content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else [b for _, b in objects(content)]
        if row.get("type") == "user":
            return self._with_input(blocks, parent)
        if row.get("type") == "assistant" and message.get("model") != "<synthetic>":  # no request gave those
            return self._with_reply(string(message.get("id")) or string(row["uuid"]), message, blocks, parent)
        reminders = [{"role": "system", "content": part.get("content")} for _, part in objects(row.get("rendered"))]
        return _Node(parent, reminders) if reminders else parent

    def _with_reply(self, reply_id: str, message: Json, blocks: list[Json], parent: _Node | None) -> _Node:
        if (reply := self._replies.get(reply_id)) is None:
            reported = sum(whole(nested(message, "usage").get(key)) for key in _INPUT_COUNTS)
            reply = _Node(parent, [{"role": "assistant", "content": []}], reported_tokens=reported)
            parent = self._replies[reply_id] = reply
        reply.messages[0]["content"] += blocks
        self._callers |= {string(block.get("id")): reply for block in blocks if block.get("type") == "tool_use"}
        return parent or reply

    def _with_input(self, blocks: list[Json], parent: _Node | None) -> _Node:
        message = {"role": "user", "content": blocks}
        answered = [string(block.get("tool_use_id")) for block in blocks if block.get("type") == "tool_result"]
        if answered and (caller := self._callers.pop(answered[0], None)):
            caller.messages.append(message)
            return parent or caller
        return _Node(parent, [message])

    def _carried_over(self, segment: Json, anchor: _Node | None) -> _Node | None:
        head_id, tail_id = string(segment.get("headUuid")), string(segment.get("tailUuid"))
        head, tail = self._ends.get(head_id), self._ends.get(tail_id)
        nodes = list(tail.lineage()) if tail else []
        if head is None or head not in nodes:
            return anchor
        messages = [message for node in nodes[nodes.index(head) :: -1] for message in node.messages]
        kept = self._ends[tail_id] = _Node(anchor, messages, carried=True)
        return kept
