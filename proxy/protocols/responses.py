"""OpenAI Responses. OpenAI's own encrypted reasoning is not bound to earlier text; Claude's, behind a gateway, is."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import ClassVar

from ...config.model import Json
from ...engines.model.conversation import Entry, Slot
from .json_spans import loads
from .protocol import Protocol, Purpose
from .texts import (
    as_json,
    block_signature,
    boundary,
    by_program,
    call_slot,
    nested,
    objects,
    role_of,
    string,
    text_slots,
)
from .toolset import Tool
from .usage import Usage, count, is_count

_LITELLM_BLOCKS = re.compile(r"(?:litellm_enc:[^;]*;)?(\[.*)", re.DOTALL)


def _message(item: Json) -> Iterable[Slot]:
    return text_slots(item.get("content"), Entry(role_of(item)), ("content",))


def _call(item: Json) -> Iterator[Slot]:
    arguments = string(item.get("arguments")) or string(item.get("input"))
    yield call_slot(item.get("call_id"), item.get("name"), arguments, item)


def _local_shell_call(item: Json) -> Iterator[Slot]:
    yield call_slot(item.get("call_id"), "shell", as_json(item.get("action")), item)


def _shell_call(item: Json) -> Iterator[Slot]:
    """Each command has an output of its own, so each is a call."""
    commands = nested(item, "action").get("commands")
    for at, command in enumerate(commands if isinstance(commands, list) else ()):
        yield call_slot(f"{item.get('call_id')}#{at}", "shell", as_json({"command": command}), item)


def _patch_call(item: Json) -> Iterator[Slot]:
    yield call_slot(item.get("call_id"), "apply_patch", as_json(item.get("operation")), item)


def _output(item: Json) -> Iterable[Slot]:
    call_id = string(item.get("call_id")) or string(item.get("id"))  # a local shell's output names its call as `id`
    result = Entry("tool", call_id=call_id, failed=item.get("status") == "failed", for_program=by_program(item))
    return text_slots(item.get("output"), result, ("output",))


def _shell_output(item: Json) -> Iterator[Slot]:
    for at, output in objects(item.get("output")):
        failed = nested(output, "outcome").get("exit_code") != 0
        result = Entry("tool", call_id=f"{item.get('call_id')}#{at}", failed=failed, for_program=by_program(item))
        for stream in ("stdout", "stderr"):
            yield from text_slots(string(output.get(stream)), result, ("output", at, stream))


def _reasoning(item: Json) -> Iterator[Slot]:
    """LiteLLM carries Claude's blocks as JSON in `encrypted_content`; OpenRouter names their format."""
    content, signature = string(item.get("encrypted_content")), ""
    if string(item.get("format")).startswith("anthropic"):
        signature = string(item.get("signature")) or content
    elif found := _LITELLM_BLOCKS.match(content):
        try:
            signature = "".join(block_signature(block) for _, block in objects(loads(found[1].encode())))
        except ValueError:
            signature = ""
    yield Slot(Entry("reasoning", signature=signature))


def _added_tools(item: Json) -> Iterator[Slot]:
    yield Slot(
        Entry("tools", as_json([tool for _, tool in objects(item.get("tools")) if not tool.get("defer_loading")]))
    )


ITEMS: dict[str, Callable[[Json], Iterable[Slot]]] = {
    "message": _message,
    "function_call": _call,
    "custom_tool_call": _call,
    "local_shell_call": _local_shell_call,
    "shell_call": _shell_call,
    "apply_patch_call": _patch_call,
    "function_call_output": _output,
    "custom_tool_call_output": _output,
    "local_shell_call_output": _output,
    "apply_patch_call_output": _output,
    "shell_call_output": _shell_output,
    "reasoning": _reasoning,
    "additional_tools": _added_tools,
    **dict.fromkeys(("compaction", "compaction_summary", "context_compaction"), lambda item: (boundary(item),)),
}


class Responses(Protocol):
    name = "responses"
    paths = re.compile("/v1/responses")
    routes: ClassVar[Mapping[str, Purpose]] = {
        "/responses": "turn",
        "/responses/compact": "compaction",
        "/responses/input_tokens": "count",
    }
    items_paths = (("input",),)
    tool_search: ClassVar[Json | None] = {"type": "tool_search", "execution": "server"}
    has_callers = True

    def recognises(self, body: Json) -> bool:
        items = objects(body.get("messages"))
        return "input" in body or any(item.get("type", "message") != "message" for _, item in items)

    def slots(self, item: Json) -> Iterable[Slot]:
        read = ITEMS.get(string(item.get("type", "message")))
        return read(item) if read else ()

    def instructions(self, frame: Json) -> Iterator[Entry]:
        if instructions := string(frame.get("instructions")):
            yield Entry("system", instructions)

    def tools(self, frame: Json) -> Iterator[Tool]:
        for tool in super().tools(frame):
            members = objects(tool.definition.get("tools")) if tool.definition.get("type") == "namespace" else ()
            yield from [
                Tool(string(member.get("name")), (*tool.path, "tools", at), member, bool(member.get("output_schema")))
                for at, member in members
            ] or [tool]

    def usage(self, stated: list[Json]) -> Usage | None:
        usage = next((each for each in reversed(stated) if is_count(each.get("input_tokens"))), None)
        if usage is None:
            return None
        details = nested(usage, "input_tokens_details")
        return Usage(
            usage["input_tokens"],
            count(usage, "output_tokens"),
            count(details, "cached_tokens"),
            count(details, "cache_write_tokens"),
            count(details.get("cache_write_tokens_details"), "ttl_12h_tokens"),
        )
