"""Gives each request the same numbers wherever it is repeated, so that it can be counted once.

Each body repeats the turns before it, and a resumed or forked log repeats its origin.
"""

from collections import Counter
from hashlib import blake2b
from typing import NamedTuple

from ....config.regex import encoded
from ....engines.model.conversation import Entry
from .recording import Recording


class RequestId(NamedTuple):
    exact: int = 0
    turn: int = 0  # stays the same when a client later edits its history, or changes its prompt


def logged_id(agent: str, name: str) -> RequestId:
    number = _number(blake2b(encoded(f"{agent} {name}"), digest_size=8))
    return RequestId(number, number)


def request_ids(agent: str, recording: Recording, prompt_and_tools: list[Entry]) -> list[RequestId]:
    requests = [request for _, request in recording.requests]
    if all(request.id for request in requests):
        return [logged_id(agent, request.id) for request in requests]
    by_content = _content_ids(recording, prompt_and_tools)
    return [logged_id(agent, request.id) if request.id else ids for request, ids in zip(requests, by_content)]


def _content_ids(recording: Recording, prompt_and_tools: list[Entry]) -> list[RequestId]:
    found: list[RequestId] = []
    content, opening, start = blake2b(b"".join(map(_as_bytes, prompt_and_tools)), digest_size=8), b"", 0
    repeats: Counter[bytes] = Counter()
    for length, _ in recording.requests:
        said = blake2b(digest_size=8)  # the turn without what clients change afterwards: prompts, reasoning, results
        for entry in recording.entries[start:length]:
            content.update(data := _as_bytes(entry))
            if entry.role in ("user", "assistant"):
                said.update(data)
        opening = opening or said.digest()
        repeats[said.digest()] += 1
        said.update(b"%b %d" % (opening, repeats[said.digest()]))
        found.append(RequestId(_number(content), _number(said)))
        start = length
    return found


def _as_bytes(entry: Entry) -> bytes:
    calls = (text for call in entry.calls for text in call[:3])
    return encoded("\0".join((entry.role, entry.text, entry.call_id, entry.signature, *calls, "\n")))


def _number(digest: blake2b) -> int:
    return int.from_bytes(digest.digest(), signed=True)
