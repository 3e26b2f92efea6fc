"""Decides which requests of a recording are new, so that none is counted twice.

Each body repeats the turns before it, and a resumed or forked log repeats its origin. Only hashes are kept.
"""

from collections import Counter
from typing import NamedTuple

from ....engines.model.conversation import Entry
from .recording import Recording


class Request(NamedTuple):
    length: int  # in entries
    cached: int  # the length of the longest earlier request that it begins with
    first_new: int  # where its own turn begins


class Sightings:
    def __init__(self) -> None:
        self._requests: set[int] = set()
        self._turns: set[int] = set()
        self.conversations = 0

    def new_requests(self, recording: Recording) -> list[Request]:
        found: list[Request] = []
        start = cached = opening = 0
        content = hash(recording.tools)
        repeats: Counter[int] = Counter()
        for number, length in enumerate(recording.requests, 1):
            added = recording.entries[start:length]
            content, gist = hash((content, *added)), _gist(added)
            opening = opening or gist
            repeats[gist] += 1
            turn = hash((opening, gist, repeats[gist]))
            recorded = recording.is_request and number == len(recording.requests)
            # A known turn with other content: the client has since edited its history, and never sent this.
            if content not in self._requests and (recorded or turn not in self._turns):
                self.conversations += number == 1 and turn not in self._turns
                self._requests.add(content)
                self._turns.add(turn)
                found.append(Request(length, cached, start))
            if content in self._requests:
                cached = length
            start = length
        return found


def _gist(entries: list[Entry]) -> int:
    """A turn, without what clients change afterwards: system prompts, reasoning and the text of results."""
    return hash(tuple(entry for entry in entries if entry.role in ("user", "assistant")))
