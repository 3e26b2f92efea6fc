"""Lists the texts of a Chat Completions message, the form that the library call takes too."""

from collections.abc import Iterator
from typing import Any

from ...engines.model.conversation import Call, Entry, Role, Slot

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "tool": "tool", "function": "tool"}
_TEXT_PARTS = ("text", "input_text", "output_text")
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "reasoning_opaque")
THINKING_BLOCKS = ("thinking", "redacted_thinking")


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def objects(value: Any) -> list[tuple[int, dict[str, Any]]]:
    """The objects of a list, with their positions."""
    return [(at, item) for at, item in enumerate(value) if isinstance(item, dict)] if isinstance(value, list) else []


def role_of(message: dict[str, Any]) -> Role:
    return _ROLES.get(string(message.get("role")), "system")


def text_slots(content: Any, entry: Entry, path: tuple[str | int, ...]) -> Iterator[Slot]:
    """A string and a list of one text part give the same entry."""
    if isinstance(content, str):
        if content:
            yield Slot(entry._replace(text=content), path)
        return
    for position, part in objects(content):
        if part.get("type") in _TEXT_PARTS and (text := string(part.get("text"))):
            yield Slot(entry._replace(text=text), (*path, position, "text"))


def block_signature(block: dict[str, Any]) -> str:
    return string(block.get("signature")) or string(block.get("data"))


def chat_slots(message: dict[str, Any]) -> Iterator[Slot]:
    role = role_of(message)
    if role == "assistant":
        yield from _reasoning(message)
    call_id = string(message.get("tool_call_id")) or (string(message.get("name")) if role == "tool" else "")
    yield from text_slots(message.get("content"), Entry(role, call_id=call_id), ("content",))
    if role == "assistant" and (calls := tuple(_calls(message))):
        yield Slot(Entry(role, calls=calls))


def _reasoning(message: dict[str, Any]) -> Iterator[Slot]:
    blocks = [block for _, block in objects(message.get("content")) if block.get("type") in THINKING_BLOCKS]
    blocks += [block for _, block in objects(message.get("thinking_blocks"))]
    if blocks or any(message.get(field) for field in _REASONING_FIELDS):
        blocks += [
            block
            for _, block in objects(message.get("reasoning_details"))
            if string(block.get("format")).startswith("anthropic") or (block.get("signature") and "format" not in block)
        ]
        yield Slot(Entry("reasoning", signature="".join(map(block_signature, blocks))))


def _calls(message: dict[str, Any]) -> Iterator[Call]:
    for _, call in objects(message.get("tool_calls")):
        body = call.get("function") or call.get("custom")
        if isinstance(body, dict):
            arguments = string(body.get("arguments")) or string(body.get("input"))
            yield Call(string(call.get("id")), string(body.get("name")), arguments)
    if isinstance(body := message.get("function_call"), dict):
        yield Call(string(body.get("name")), string(body.get("name")), string(body.get("arguments")))
