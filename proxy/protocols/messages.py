"""Anthropic Messages."""

import json
from collections.abc import Iterator

from ...config.model import Json
from ...engines.model.conversation import Call, Entry, Slot
from .adapter import Adapter
from .texts import THINKING_BLOCKS, block_signature, objects, role_of, string, text_slots

# Claude Code's first system block is for the provider's books, and may differ in each request.
_BILLING_LINE = "x-anthropic-billing-header:"


def _slots(message: Json) -> Iterator[Slot]:
    role, content = role_of(message), message.get("content")
    if isinstance(content, str):
        yield from text_slots(content, Entry(role), ("content",))
    blocks = objects(content)
    if thinking := [block for _, block in blocks if block.get("type") in THINKING_BLOCKS]:
        yield Slot(Entry("reasoning", signature="".join(map(block_signature, thinking))))
    for position, block in blocks:
        kind = block.get("type")
        if kind == "text":
            yield from text_slots(block.get("text"), Entry(role), ("content", position, "text"))
        elif kind == "tool_result":
            result = Entry("tool", call_id=string(block.get("tool_use_id")), failed=block.get("is_error") is True)
            yield from text_slots(block.get("content"), result, ("content", position, "content"))
        elif kind == "tool_use":
            call = Call(string(block.get("id")), string(block.get("name")), json.dumps(block.get("input")))
            yield Slot(Entry("assistant", calls=(call,)))
        elif kind == "compaction":
            yield Slot(Entry("boundary"))


def _preamble(frame: Json) -> Iterator[Entry]:
    slots = text_slots(frame.get("system"), Entry("system"), ())
    return (slot.entry for slot in slots if not slot.entry.text.startswith(_BILLING_LINE))


MESSAGES = Adapter("messages", "messages", _slots, _preamble)
