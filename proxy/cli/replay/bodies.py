"""Request bodies. A file does not name their route, so the protocol is told from their shape."""

from collections.abc import Iterable, Iterator

from ....config.model import Json
from ...protocols import CHAT, MESSAGES, RESPONSES
from ...protocols.adapter import Adapter
from ...protocols.texts import objects
from .recording import Recording, is_reply, recording_of


def recognises(row: Json) -> bool:
    items = objects(row.get("messages") or row.get("input"))
    return any("role" in item or "call_id" in item for _, item in items)


def recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    for body in filter(recognises, rows):
        adapter = _adapter(body)
        items = [item for _, item in objects(body[adapter.items_key])]
        recording = recording_of(adapter, body, items)
        if not is_reply(items[-1]):
            recording.requests.append(len(recording.entries))
            recording.is_request = True
        yield recording


def _adapter(body: Json) -> Adapter:
    """Without tools or a system prompt, Chat and Messages give the same entries."""
    if not body.get("messages"):
        return RESPONSES
    messages = [message for _, message in objects(body["messages"])]
    if any(message.get("tool_calls") or message.get("role") == "tool" for message in messages):
        return CHAT
    kinds = (block.get("type") for message in messages for _, block in objects(message.get("content")))
    return MESSAGES if "system" in body or any(kind in ("tool_use", "tool_result") for kind in kinds) else CHAT
