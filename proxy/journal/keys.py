"""What the journal's rows are keyed by.

A text is known by itself and its call, and not by what stands before it. So it is found again after a client has
cleared an earlier result, dropped old thinking, or had the start of the conversation summarised.
"""

import hashlib
from collections import Counter
from typing import NamedTuple

from ...config.regex import encoded
from ...engines.model.conversation import Call, Entry, is_unique, weight

_REPLYING = ("assistant", "reasoning")


def digest(*parts: str | bytes) -> bytes:
    hashed = hashlib.sha256()
    for part in parts:
        data = encoded(part) if isinstance(part, str) else part
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.digest()


class TextKey(NamedTuple):
    secret: bytes
    latest: bytes  # of the row that names its latest form
    latest_anywhere: bytes  # the same, for a request that has lost its opening to a summary
    prefix: bytes  # stands for the whole conversation up to it

    @property
    def tag(self) -> str:
        return self.secret[:4].hex()

    def latest_row(self, mark: str) -> bytes:
        """It also tells in which history the text had that form."""
        return self.prefix + mark.encode()

    def latest_rows(self, mark: str) -> dict[bytes, bytes]:
        return dict.fromkeys((self.latest, self.latest_anywhere), self.latest_row(mark))

    def form(self, mark: str) -> bytes:
        return b"form" + self.secret + mark.encode()

    def successor(self, mark: str) -> bytes:
        """Of the row that names what was sent in place of a form whose references had lost their source."""
        return b"successor" + self.secret + mark.encode()


class Segment(NamedTuple):
    """The texts between two signatures, or after the last."""

    texts: dict[int, TextKey]  # by position
    request: bytes  # the secret of the request that ended with them
    signature: bytes = b""  # the secret of the signature that follows them


class Keys:
    """Those of one conversation. It grows with it."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.size = 0
        self.signed: list[Segment] = []
        self.names: dict[int, str] = {}  # of each text and call, by which a reference names its source
        self.positions: dict[str, int] = {}
        self.boundaries: list[int] = []
        self.last_reply = 0  # where it begins; earlier requests held what stands before
        self._open: dict[int, TextKey] = {}
        self._calls: dict[str, bytes] = {}
        self._seen = Counter[bytes]()
        self._last_call = ""
        self._chain = self._opening = b""
        self._instructions = b""  # kept apart, since a resumed session may have another system prompt

    @property
    def open(self) -> Segment:
        return Segment(self._open, b"request" + self._chain + self._instructions)

    def extend(self, entries: list[Entry]) -> None:
        new = entries[len(self.entries) :]
        for entry, next_call in zip(new, _next_calls(new)):
            position = len(self.entries)
            if entry.role in _REPLYING and not (position and self.entries[-1].role in _REPLYING):
                self.last_reply = position
            if entry.signature and self._open:
                self.signed.append(self.open._replace(signature=digest("signature", entry.signature, next_call)))
                self._open = {}
            elif entry.role == "system":
                self._instructions = digest(self._instructions, entry.text)
            elif entry.role == "boundary":
                self.boundaries.append(position)
            elif entry.calls:
                self._name(position, digest(*map(self._call, entry.calls)))
            elif entry.text and entry.role != "tools":
                self._open[position] = self._text(position, entry, next_call)
            self.entries.append(entry)
        self.size += weight(new)

    def _call(self, call: Call) -> bytes:
        self._last_call = call.id
        self._calls[call.id] = digest(call.id, call.name, call.arguments)
        return self._calls[call.id]

    def _text(self, position: int, entry: Entry, next_call: str) -> TextKey:
        call_id = entry.call_id or (next_call if entry.role == "assistant" else "") or self._last_call
        secret = digest(entry.role, self._calls.get(entry.call_id, call_id), entry.text)
        self._seen[secret] += 1
        secret = digest(secret, str(self._seen[secret]))
        self._name(position, secret)
        self._opening = self._opening or secret
        self.positions[self._chain[:8].hex()] = position
        # Where calls are merely numbered, another conversation may hold the very same call and text.
        anywhere = b"latest" + secret
        latest = anywhere if is_unique(call_id) or self.boundaries else anywhere + self._opening
        return TextKey(secret, latest, anywhere, self._chain[:8])

    def _name(self, position: int, secret: bytes) -> None:
        self._chain = digest(self._chain, secret)
        self.names[position] = name = secret[:8].hex()
        self.positions[name] = position


def _next_calls(entries: list[Entry]) -> list[str]:
    """For each entry of a reply, the id of the next call in that reply."""
    ids, upcoming = [], ""
    for entry in reversed(entries):
        upcoming = entry.calls[0].id if entry.calls else upcoming if entry.role in _REPLYING else ""
        ids.append(upcoming)
    return ids[::-1]
