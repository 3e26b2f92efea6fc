"""The messages of a log. A rewind starts a branch; a sub-agent or a compaction starts a new root."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .....engines.model.conversation import Entry
from ....conversations.conversation import Kind
from ..recording import LoggedRequest, Recording, side_request


@dataclass(slots=True, eq=False)
class TreeNode:
    """Input to the model, or one reply and then the results of its calls."""

    parent: TreeNode | None
    entries: list[Entry] = field(default_factory=list)
    request: LoggedRequest | None = None  # the one that this node answers
    results: list[Entry] = field(default_factory=list)
    at: float = 0  # when the last of it was logged

    def and_ancestors(self) -> Iterator[TreeNode]:
        node: TreeNode | None = self
        while node:
            yield node
            node = node.parent

    def since(self, first: TreeNode | None) -> list[TreeNode]:
        """The nodes from `first` to this one, or none if it is not among them."""
        nodes = list(self.and_ancestors())
        return nodes[nodes.index(first) :: -1] if first in nodes else []


@dataclass(slots=True, eq=False)
class TreeRoot(TreeNode):
    parent: TreeNode | None = None
    kind: Kind = "main"
    summarises: LoggedRequest | None = None
    lacks_start: bool = False


def after_compaction(last: TreeNode | None, entries: Iterable[Entry] = (), kept: Iterable[TreeNode] = ()) -> TreeRoot:
    """Replies that are `kept` are sent again, but were not asked for again."""
    before = list(last.and_ancestors()) if last else []
    is_sub_agents = any(isinstance(node, TreeRoot) and node.kind == "sub-agent" for node in before[-1:])
    return TreeRoot(
        entries=[*entries, *entries_in(kept)],
        kind="sub-agent" if is_sub_agents else "compacted",
        summarises=next((node.request for node in before if node.request), None),
    )


def entries_in(nodes: Iterable[TreeNode]) -> list[Entry]:
    return [entry for node in nodes for entry in (*node.entries, *node.results)]


class MessageTree:
    def __init__(self) -> None:
        self.side_requests: list[LoggedRequest] = []
        self._replies: list[TreeNode] = []

    def add_reply(self, parent: TreeNode | None, request: LoggedRequest, entries: Iterable[Entry] = ()) -> TreeNode:
        self._replies.append(TreeNode(parent, list(entries), request))
        return self._replies[-1]

    def recordings(self) -> Iterator[Recording]:
        """One for each reply that no other follows."""
        followed: set[TreeNode] = set()
        for reply in self._replies:
            for node in reply.parent.and_ancestors() if reply.parent else ():
                if node in followed:
                    break
                followed.add(node)
        yield from (_recording(reply) for reply in self._replies if reply not in followed)
        yield from (side_request(request) for request in self.side_requests if request.usage)


def _recording(last: TreeNode) -> Recording:
    nodes = list(last.and_ancestors())[::-1]
    root = nodes[0] if isinstance(nodes[0], TreeRoot) else TreeRoot()
    recording = Recording(kind=root.kind, summarises=root.summarises, lacks_start=root.lacks_start)
    for node in nodes:
        if node.request:
            recording.requests.append((len(recording.entries), node.request))
        recording.entries += node.entries + node.results
    return recording
