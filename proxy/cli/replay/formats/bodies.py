"""Request bodies. A file does not name their route, so the protocol is told from their shape."""

from collections.abc import Iterable, Iterator

from .....config.model import Json
from ....cache.policy import LONG, SHORT
from ....protocols import protocol_of
from ....protocols.marks import Mark
from ....protocols.protocol import Protocol
from ....protocols.texts import nested, objects, string
from ....telemetry.prices import is_claude
from ..recording import LoggedRequest, PromptAndTools, Recording, entries_of, is_reply
from .format import LogFormat


def _frame(body: Json) -> Json:
    return nested(body, "request") if "contents" in nested(body, "request") else body  # Code Assist's wrapper


def _items(frame: Json) -> list[Json]:
    return [item for _, item in objects(frame.get("messages") or frame.get("input") or frame.get("contents"))]


def _recognises(row: Json) -> bool:
    return any("role" in item or "call_id" in item for item in _items(_frame(row)))


def _recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    return map(_recording, filter(_recognises, rows))


def _recording(body: Json) -> Recording:
    """A body stands for itself, and for a request before each reply in it."""
    protocol, frame, model = protocol_of(body), _frame(body), string(body.get("model"))
    items, start = _items(frame), PromptAndTools(protocol, frame)
    inferred = LoggedRequest(model=model, prompt_and_tools=start, is_inferred=True)
    recording = Recording(history_stays=not protocol.may_drop_history(frame))
    recording.lifetime = _lifetime(protocol, frame, items, model)
    awaits_reply = False
    for item in items:
        replies = is_reply(item)
        if replies and awaits_reply:
            recording.requests.append((len(recording.entries), inferred))
        awaits_reply = not replies
        recording.entries += entries_of(protocol, item)
    if awaits_reply:
        recording.requests.append((len(recording.entries), LoggedRequest(model=model, prompt_and_tools=start)))
    return recording


def _lifetime(protocol: Protocol, frame: Json, items: list[Json], model: str) -> int | None:
    holders = [frame, *items, *(block for key in ("tools", "system") for _, block in objects(frame.get(key)))]
    holders += [block for item in items for _, block in objects(item.get("content"))]
    if marks := [Mark((), nested(holder, "cache_control")) for holder in holders if holder.get("cache_control")]:
        return LONG if all(mark.is_long for mark in marks) else SHORT
    return 0 if protocol.marks and is_claude(model) and model.startswith(protocol.marks.model_prefix) else None


FORMAT = LogFormat("request bodies", _recognises, _recordings)
