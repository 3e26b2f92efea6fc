"""Picks values out of JSON that may have any shape, as every protocol must."""

import json
from collections.abc import Iterator
from typing import Any

import orjson

from ...config.model import Json
from ...engines.model.conversation import Call, Entry, Role, Slot
from .json_spans import Path

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "tool": "tool", "function": "tool"}
_TEXT_PARTS = ("text", "input_text", "output_text")
THINKING_BLOCKS = ("thinking", "redacted_thinking")


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def objects(value: Any) -> list[tuple[int, Json]]:
    """The objects of a list, with their positions."""
    return [(at, item) for at, item in enumerate(value) if isinstance(item, dict)] if isinstance(value, list) else []


def nested(value: Any, *keys: str) -> Json:
    """The object that `keys` lead to, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def as_json(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:  # a lone surrogate, or deep nesting
        return json.dumps(value)


def role_of(message: Json) -> Role:
    return _ROLES.get(string(message.get("role")), "system")


def text_slots(content: Any, entry: Entry, path: Path) -> Iterator[Slot]:
    """A string and a list of one text part give the same entry."""
    if isinstance(content, str):
        if content:
            yield Slot(Entry(entry[0], content, *entry[2:]), path)
        return
    for position, part in objects(content):
        if part.get("type") in _TEXT_PARTS and (text := string(part.get("text"))):
            yield Slot(Entry(entry[0], text, *entry[2:]), (*path, position, "text"))


def call_slot(call_id: Any, name: Any, arguments: str, holder: Json) -> Slot:
    return Slot(Entry("assistant", calls=(Call(string(call_id), string(name), arguments, by_program(holder)),)))


def by_program(holder: Json) -> bool:
    """Whether a script of the model's made this call, and not the model itself."""
    return "caller" in holder and nested(holder, "caller").get("type", "direct") != "direct"


def block_signature(block: Json) -> str:
    return string(block.get("signature")) or string(block.get("data"))


def boundary(holder: Json) -> Slot:
    """A provider's summary of all before it. Its end tells it from other summaries."""
    summary = string(holder.get("encrypted_content")) or string(holder.get("content"))
    return Slot(Entry("boundary", call_id=summary[-200:]))
