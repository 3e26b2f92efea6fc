"""OpenAI Chat Completions. It also takes whatever else comes under /v1."""

import re
from collections.abc import Iterator, Mapping
from typing import ClassVar

from ...config.model import Json
from ...engines.model.conversation import Call, Entry, Slot
from .marks import CacheMarks
from .protocol import Protocol, Purpose
from .texts import THINKING_BLOCKS, block_signature, nested, objects, role_of, string, text_slots
from .usage import Usage, count, is_count

_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "reasoning_opaque")


class Chat(Protocol):
    name = "chat"
    paths = re.compile("/v1/")
    routes: ClassVar[Mapping[str, Purpose]] = {"/chat/completions": "turn", "/(?:completions|embeddings)": "routed"}
    marks = CacheMarks(model_prefix="anthropic/")  # as OpenRouter names Claude

    def slots(self, item: Json) -> Iterator[Slot]:
        role = role_of(item)
        if role == "assistant":
            yield from _reasoning(item)
        call_id = string(item.get("tool_call_id")) or (string(item.get("name")) if role == "tool" else "")
        yield from text_slots(item.get("content"), Entry(role, call_id=call_id), ("content",))
        if role == "assistant" and (calls := tuple(_calls(item))):
            yield Slot(Entry(role, calls=calls))

    def usage(self, stated: list[Json]) -> Usage | None:
        """The last counts: what came before may be part of a tool's input."""
        usage = next((each for each in reversed(stated) if is_count(each.get("prompt_tokens"))), None)
        if usage is None:
            return None
        details = nested(usage, "prompt_tokens_details")
        by_lifetime = nested(details, "cache_write_tokens_details") or nested(details, "cache_creation_token_details")
        return Usage(
            usage["prompt_tokens"],
            count(usage, "completion_tokens"),
            count(details, "cached_tokens") or count(usage, "cache_read_input_tokens", "prompt_cache_hit_tokens"),
            count(details, "cache_write_tokens") or count(usage, "cache_creation_input_tokens"),
            count(by_lifetime, "ttl_12h_tokens", "ephemeral_1h_input_tokens"),
        )


def _reasoning(message: Json) -> Iterator[Slot]:
    blocks = [block for _, block in objects(message.get("content")) if block.get("type") in THINKING_BLOCKS]
    blocks += [block for _, block in objects(message.get("thinking_blocks"))]
    if blocks or any(map(message.get, _REASONING_FIELDS)):
        blocks += [
            block
            for _, block in objects(message.get("reasoning_details"))
            if string(block.get("format")).startswith("anthropic") or (block.get("signature") and "format" not in block)
        ]
        yield Slot(Entry("reasoning", signature="".join(map(block_signature, blocks))))


def _calls(message: Json) -> Iterator[Call]:
    for _, call in objects(message.get("tool_calls")):
        body = call.get("function") or call.get("custom")
        if isinstance(body, dict):
            arguments = string(body.get("arguments")) or string(body.get("input"))
            yield Call(string(call.get("id")), string(body.get("name")), arguments)
    if isinstance(body := message.get("function_call"), dict):
        yield Call(string(body.get("name")), string(body.get("name")), string(body.get("arguments")))
