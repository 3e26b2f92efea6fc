"""Reads the rows of format 1, which were keyed by a hash of all texts up to each. Nothing writes them any more."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Iterable

from ...config.regex import decoded, encoded
from ..store.journal import Found
from .forms import Form, Note
from .keys import Keys, TextKey

Read = Callable[[Iterable[bytes]], Awaitable[dict[bytes, Found]]]

_REFERENCE = re.compile(r"^\[tersely: (?:as lines? \d|\d+ lines? as in )", re.MULTILINE)
_NOT_LISTED = "mcptoolu_"  # format 1 did not see the results of the provider's own MCP calls


async def forms_of(keys: Keys, wanted: dict[int, TextKey], read: Read) -> dict[int, Form]:
    secrets, segments = _secrets(keys)
    segments = [(positions, rows) for positions, rows in segments if not wanted.keys().isdisjoint(positions)]
    secrets = {at: secret for at, secret in secrets.items() if at in wanted}
    found = await read([*secrets.values(), *(row for _, rows in segments for row in rows)])
    marks = {at: found[secret].content for at, secret in secrets.items() if secret in found}
    for positions, rows in segments:
        if row := next((found[row] for row in rows if row in found), None):
            marks.update(zip(reversed(positions), reversed(row.content.split(b","))))
    rows = {at: b"form" + secrets[at] + mark for at, mark in marks.items() if mark and at in secrets}
    found = await read(rows.values())
    texts = {at: decoded(found[row].content) for at, row in rows.items() if row in found}
    return {at: _form(text, keys.entries[at].text, wanted[at]) for at, text in texts.items()}


def _form(text: str, original: str, key: TextKey) -> Form:
    """Its rows do not say what a reference points at, so it is taken to rely on all before it."""
    return Form(text, notes=(Note("", key.prefix.hex(), original),) if _REFERENCE.search(text) else ())


def _secrets(keys: Keys) -> tuple[dict[int, bytes], list[tuple[list[int], tuple[bytes, bytes]]]]:
    """Of each text; and for the texts before each signature, of its row and of their request's."""
    secrets, segments, positions = {}, [], []
    secret = instructions = b""
    for position, entry in enumerate(keys.entries):
        if entry.signature and positions:
            rows = b"signed" + secret + encoded(entry.signature), b"request" + secret + instructions
            segments.append((positions, rows))
            positions = []
        elif entry.role == "system":
            instructions = hashlib.sha256(instructions + encoded(entry.text)).digest()
        elif entry.text and entry.role != "tools" and not entry.call_id.startswith(_NOT_LISTED):
            framed = f"{entry.role} {len(entry.call_id)} {entry.call_id} {entry.text}"
            secret = secrets[position] = hashlib.sha256(secret + encoded(framed)).digest()
            positions.append(position)
    return secrets, segments
