"""Anthropic Messages, at Anthropic, on Foundry and behind gateways."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import ClassVar

from ...config.errors import Refusal
from ...config.model import Json
from ...engines.model.conversation import Entry, Role, Slot
from .chat import Chat
from .document import Document, Edit
from .marks import CacheMarks
from .protocol import Credential, Host, Protocol, Purpose, bare_key, error_type
from .texts import (
    THINKING_BLOCKS,
    as_json,
    block_signature,
    boundary,
    call_slot,
    nested,
    objects,
    role_of,
    string,
    text_slots,
)
from .usage import Usage, UsageReader, count, is_count

# Claude Code's first system block is for the provider's books, and may differ in each request.
_BILLING_LINE = "x-anthropic-billing-header:"
_NEVER_REFRESHED = ("compaction", "thread", "container", "mcp_servers", "output_format")
_BILLED_APART = ("compaction", "advisor_message")


def _text(block: Json, role: Role, at: int) -> Iterable[Slot]:
    return text_slots(block.get("text"), Entry(role), ("content", at, "text"))


def _result(block: Json, role: Role, at: int) -> Iterable[Slot]:
    failed = block.get("is_error") is True or block.get("status") == "failed"
    result = Entry("tool", call_id=string(block.get("tool_use_id")), failed=failed)
    return text_slots(block.get("content"), result, ("content", at, "content"))


def _call(block: Json, role: Role, at: int) -> Iterator[Slot]:
    yield call_slot(block.get("id"), block.get("name"), as_json(block.get("input")), block)


def _mcp_call(block: Json, role: Role, at: int) -> Iterable[Slot]:
    """Named as agents name such a tool, so that a server's `bash` is not taken for the agent's own."""
    return _call(block | {"name": f"mcp__{block.get('server_name')}__{block.get('name')}"}, role, at)


def _thinking(block: Json, role: Role, at: int) -> Iterator[Slot]:
    yield Slot(Entry("reasoning", signature=block_signature(block)))


def _compaction(block: Json, role: Role, at: int) -> Iterator[Slot]:
    if block.get("content") is not None or block.get("encrypted_content"):  # one that failed changes nothing
        yield boundary(block)


BLOCKS: dict[str, Callable[[Json, Role, int], Iterable[Slot]]] = {
    "text": _text,
    "tool_use": _call,
    "tool_result": _result,
    "mcp_tool_use": _mcp_call,
    "mcp_tool_result": _result,
    "compaction": _compaction,
    **dict.fromkeys(THINKING_BLOCKS, _thinking),
}


class Messages(Protocol):
    name = "messages"
    host = Host(("anthropic_upstream", "upstream"), "https://api.anthropic.com/v1", "/v1")
    paths = re.compile(r"/v1/+(?:messages|complete)(?:[/;]|$)", re.IGNORECASE)
    routes: ClassVar[Mapping[str, Purpose]] = {"/v1/messages": "turn", "/v1/messages/count_tokens": "count"}
    marks = CacheMarks()
    tool_search: ClassVar[Json | None] = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
    always_claude = True
    has_callers = True

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        return super().claims(path, headers) or (self.host is Messages.host and _is_anthropics(path, headers))

    def recognises(self, body: Json) -> bool:
        messages = [message for _, message in objects(body.get("messages"))]
        if any(message.get("tool_calls") or message.get("role") == "tool" for message in messages):
            return False
        kinds = (block.get("type") for message in messages for _, block in objects(message.get("content")))
        return "system" in body or any(kind != "text" and string(kind) in BLOCKS for kind in kinds)

    def slots(self, item: Json) -> Iterator[Slot]:
        role, content = role_of(item), item.get("content")
        if isinstance(content, str):
            yield from text_slots(content, Entry(role), ("content",))
        blocks = objects(content)
        if any(block.get("type") in THINKING_BLOCKS for _, block in blocks):  # so its text is known to carry reasoning
            leading = list(takewhile(lambda pair: pair[1].get("type") in THINKING_BLOCKS, blocks))
            yield Slot(Entry("reasoning", signature="".join(block_signature(block) for _, block in leading)))
            blocks = blocks[len(leading) :]
        for at, block in blocks:
            if read := BLOCKS.get(string(block.get("type"))):
                yield from read(block, role, at)

    def instructions(self, frame: Json) -> Iterator[Entry]:
        slots = text_slots(frame.get("system"), Entry("system"), ())
        return (slot.entry for slot in slots if not slot.entry.text.startswith(_BILLING_LINE))

    def summarises(self, frame: Json) -> bool:
        return bool(frame.get("compaction"))

    def check(self, frame: Json) -> None:
        """On a thread we would see each text once, without its history. This answer makes the SDK send all."""
        if frame.get("thread"):
            message = "tersely needs the whole conversation in each request; send it without `thread`"
            raise Refusal(400, message, {"error_code": "thread_unsupported_request"})

    def refresh(self, document: Document, path: str) -> tuple[str, list[Edit]] | None:
        frame = document.frame
        edits = objects(nested(frame, "context_management").get("edits"))
        if (
            not frame.get("max_tokens")
            or any(map(frame.get, _NEVER_REFRESHED))
            or nested(frame, "thinking").get("type") == "enabled"
            or nested(frame, "tool_choice").get("type") in ("any", "tool")
            or nested(frame, "output_config").get("format")
            or any(string(edit.get("type")).startswith("compact") for _, edit in edits)
        ):
            return None
        unstreamed = [document.replaced(("stream",), False)] if frame.get("stream") else []
        return path, [document.replaced(("max_tokens",), 0), *unstreamed]

    def key_header(self, key: str) -> tuple[str, str]:
        return "x-api-key", key

    def credential(self, headers: Mapping[str, str], path: str) -> Credential:
        """A login's token is renewed every few hours and names no account, so all logins count as one."""
        keys = (bare_key(headers.get(name, "")) for name in ("authorization", "x-api-key"))
        if "oauth-" in headers.get("anthropic-beta", "") or any(key.startswith("sk-ant-oat") for key in keys):
            return Credential("a Claude subscription", is_login=True)
        return super().credential(headers, path)

    def error(self, status: int, message: str, details: Json) -> Json:
        error = {"message": message, "type": error_type(status)} | ({"details": details} if details else {})
        return {"type": "error", "error": error}

    def usage_reader(self, headers: Mapping[str, str]) -> UsageReader:
        return UsageReader(self.usage, headers.get("Content-Encoding", ""), reads_stop_reason=True)

    def usage(self, stated: list[Json]) -> Usage | None:
        usage: Json = {}
        for later in stated:  # some gateways end a stream with zeros for what they stated at its start
            usage |= {name: value or usage.get(name, value) for name, value in later.items()}
        if not is_count(usage.get("input_tokens")):
            return None
        apart = (each for _, each in objects(usage.get("iterations")) if each.get("type") in _BILLED_APART)
        return _usage(usage)._replace(besides=tuple(map(_usage, apart)))


class AnthropicChat(Chat):
    """Chat Completions from a client that speaks as Anthropic's do."""

    name = "anthropic-chat"
    host = Messages.host
    key_header = Messages.key_header  # type: ignore[assignment]
    error = Messages.error  # type: ignore[assignment]

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        return path == "/v1/chat/completions" and _is_anthropics(path, headers)


def _is_anthropics(path: str, headers: Mapping[str, str]) -> bool:
    has_marks = "anthropic-version" in headers or headers.get("x-api-key", "").startswith("sk-ant-")
    return has_marks and path.startswith("/v1/")


def _usage(stated: Json) -> Usage:
    """Messages counts what is cached apart from its `input_tokens`."""
    read, written = count(stated, "cache_read_input_tokens"), count(stated, "cache_creation_input_tokens")
    long = min(count(stated.get("cache_creation"), "ephemeral_1h_input_tokens"), written)
    return Usage(count(stated, "input_tokens") + read + written, count(stated, "output_tokens"), read, written, long)
