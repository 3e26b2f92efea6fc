"""OpenAI Responses. Its encrypted reasoning is not bound to earlier text, so it carries no signature here."""

import json
from collections.abc import Iterator

from ...config.model import Json
from ...engines.model.conversation import Call, Entry, Slot
from .adapter import Adapter
from .texts import role_of, string, text_slots

_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")


def _slots(item: Json) -> Iterator[Slot]:
    kind, call_id = item.get("type", "message"), string(item.get("call_id"))
    if kind == "message":
        yield from text_slots(item.get("content"), Entry(role_of(item)), ("content",))
    elif kind in _OUTPUTS:
        yield from text_slots(item.get("output"), Entry("tool", call_id=call_id), ("output",))
    elif kind in ("function_call", "custom_tool_call"):
        arguments = string(item.get("arguments")) or string(item.get("input"))
        yield Slot(Entry("assistant", calls=(Call(call_id, string(item.get("name")), arguments),)))
    elif kind == "local_shell_call":
        yield Slot(Entry("assistant", calls=(Call(call_id, "shell", json.dumps(item.get("action"))),)))
    elif kind == "reasoning":
        yield Slot(Entry("reasoning"))
    elif kind == "compaction":
        yield Slot(Entry("boundary"))


def _preamble(frame: Json) -> Iterator[Entry]:
    if instructions := string(frame.get("instructions")):
        yield Entry("system", instructions)


RESPONSES = Adapter("responses", "input", _slots, _preamble)
