"""What every kind of file is reduced to: a conversation, and the requests that it went out in."""

import json
from dataclasses import dataclass, field

from ....config.model import Json
from ....engines.model.conversation import Entry
from ...protocols.protocol import Protocol
from ...protocols.texts import objects, string


@dataclass(slots=True)
class Recording:
    entries: list[Entry]
    requests: list[int] = field(default_factory=list)  # how many of the entries each one held
    tools: str = ""  # their definitions, as JSON
    history_stays: bool = True
    is_request: bool = False  # the last request was recorded itself; the others are inferred from replies
    reported_tokens: int = 0  # the provider's count for the first request, where a log gives it


def recording_of(protocol: Protocol, frame: Json, items: list[Json], *, carried: int = 0) -> Recording:
    """A request is inferred before each reply, but for the first `carried` items, which a compaction kept."""
    recording = Recording(list(protocol.instructions(frame)), tools=_tools(frame, items))
    recording.history_stays = not protocol.may_drop_history(frame)
    awaited = False
    for position, item in enumerate(items):
        replies = is_reply(item)
        if replies and awaited and position >= carried:
            recording.requests.append(len(recording.entries))
        awaited = not replies
        recording.entries += (slot.entry for slot in protocol.slots(item))
    return recording


def is_reply(item: Json) -> bool:
    kind = string(item.get("type"))
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _tools(frame: Json, items: list[Json]) -> str:
    holders = [frame, *(item for item in items if item.get("type") == "additional_tools")]
    tools = [tool for holder in holders for _, tool in objects(holder.get("tools"))]
    return json.dumps(tools, ensure_ascii=False, separators=(",", ":")) if tools else ""


def whole(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0
