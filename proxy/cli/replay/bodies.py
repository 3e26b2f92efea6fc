"""Request bodies. A file does not name their route, so the protocol is told from their shape."""

from collections.abc import Iterable, Iterator

from ....config.model import Json
from ...protocols import protocol_of
from ...protocols.texts import objects
from .recording import Recording, is_reply, recording_of


def recognises(row: Json) -> bool:
    items = objects(row.get("messages") or row.get("input"))
    return any("role" in item or "call_id" in item for _, item in items)


def recordings(rows: Iterable[Json]) -> Iterator[Recording]:
    for body in filter(recognises, rows):
        protocol = protocol_of(body)
        items = [item for _, item in objects(body.get("messages") or body["input"])]
        recording = recording_of(protocol, body, items)
        if not is_reply(items[-1]):
            recording.requests.append(len(recording.entries))
            recording.is_request = True
        yield recording
