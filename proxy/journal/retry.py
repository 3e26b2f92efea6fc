"""After a provider has rejected a signature: the other text that it may have signed."""

import re

from ...engines.pipeline.runner import PipelineResult
from ..protocols.document import Document
from .journal import Run

_MESSAGE_NUMBER = re.compile(rb"messages\.(\d{1,9})\.content")


def rejects_signature(error: bytes) -> bool:
    said = error.lower()
    return b"signature" in said or (b"thinking" in said and b"modified" in said)


async def other_history(document: Document, sent: PipelineResult, error: bytes, run: Run) -> PipelineResult | None:
    """The request as if each turn had come through us; if that is what was rejected, as if none had.

    The signatures before the rejected one held, so what they cover stays as it was sent.
    """
    entries = document.entries
    before = entries[: _rejected_position(document, error)]
    held = max((position for position, entry in enumerate(before) if entry.signature), default=0)
    kept, doubtful = {position: sent.text(position) for position in range(held)}, range(held, sent.signed_until)
    new = range(sent.signed_until, len(entries))
    if sent.changed.keys().isdisjoint(new):  # the journal may have failed to take it
        kept |= {position: sent.text(position) for position in new}
    for frozen in (kept, kept | {position: entries[position].text for position in doubtful}):
        outcome = await run(frozen)
        if any(outcome.text(position) != sent.text(position) for position in doubtful):
            return outcome
    return None


def _rejected_position(document: Document, error: bytes) -> int:
    """0 where the error does not say, or counts messages that a gateway made of our items."""
    found = _MESSAGE_NUMBER.search(error) if document.items_path == ("messages",) else None
    return document.first_entries[int(found[1])] if found and int(found[1]) < len(document.items) else 0
