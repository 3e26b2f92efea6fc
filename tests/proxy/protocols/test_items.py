"""Every kind of item that the SDKs can send is either read, or known to hold nothing for us."""

import json
from typing import get_args, get_origin, get_type_hints

import pytest
from anthropic.types.beta import BetaContentBlockParam
from openai.types.beta import BetaResponseInputItemParam
from openai.types.responses import ResponseInputItemParam
from typing_extensions import is_typeddict

from support.conversations import pytest_log, results_of, shell
from support.wire import MESSAGES, PLAN, RESPONSES
from tersely.proxy.protocols.messages import BLOCKS
from tersely.proxy.protocols.responses import ITEMS

# The provider ran these itself, or they are no text of a tool's.
UNTOUCHED_ITEMS = """
    agent_message clock_call clock_call_output code_interpreter_call compaction_trigger computer_call
    computer_call_output configuration_update current_time_reminder file_search_call image_generation_call
    item_reference mcp_approval_request mcp_approval_response mcp_call mcp_list_tools multi_agent_call
    multi_agent_call_output program program_output reasoning_deadline tool_search_call tool_search_output
    video_metadata_call video_metadata_call_output video_read_call video_read_call_output web_search_call"""
UNTOUCHED_BLOCKS = """
    advisor_tool_result bash_code_execution_tool_result code_execution_tool_result container_upload document fallback
    image mcp_tool_listing search_result server_tool_use text_editor_code_execution_tool_result tool_addition
    tool_removal tool_search_tool_result web_fetch_tool_result web_search_tool_result"""
LOG, RTK = pytest_log(), {PLAN: "rtk"}
ROWS = json.dumps([{"identifier": n, "display_name": f"row {n}", "description": "a b"} for n in range(40)], indent=2)


def type_names(annotation):
    if isinstance(annotation, str):
        return {annotation}
    if get_origin(annotation):
        return {name for inner in get_args(annotation) for name in type_names(inner)}
    hint = get_type_hints(annotation).get("type") if is_typeddict(annotation) else None
    return type_names(hint) if hint else set()


@pytest.mark.parametrize(
    ("union", "read", "untouched"),
    [
        (ResponseInputItemParam | BetaResponseInputItemParam, ITEMS, UNTOUCHED_ITEMS),
        (BetaContentBlockParam, BLOCKS, UNTOUCHED_BLOCKS),
    ],
    ids=["openai", "anthropic"],
)
def test_every_type_in_the_sdks_is_decided(union, read, untouched):
    assert type_names(union) - read.keys() == set(untouched.split())


async def sent_items(proxy, upstream, *items, route="", **fields):
    body = {"model": "gpt-5.5", "input": [{"role": "user", "content": "Go."}, *items], **fields}
    assert (await proxy.post(RESPONSES.path + route, body, RTK)).status == 200
    return upstream.last.json["input"][1:]


async def test_each_command_of_a_shell_call_has_its_own_output(proxy, upstream):
    call = {"type": "shell_call", "call_id": "c", "action": {"commands": ["cat expected.py", "pytest -v"]}}
    outputs = [{"stdout": LOG, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}] * 2
    await proxy.configure(foldConfig={"references": False})
    _, result = await sent_items(
        proxy, upstream, call, {"type": "shell_call_output", "call_id": "c", "output": outputs}
    )
    assert ["test_case_70" in output["stdout"] for output in result["output"]] == [True, False]


async def test_a_local_shells_output_names_its_call_as_id(proxy, upstream):
    call = {"type": "local_shell_call", "call_id": "c", "action": {"type": "exec", "command": ["cat", "expected.py"]}}
    _, result = await sent_items(proxy, upstream, call, {"type": "local_shell_call_output", "id": "c", "output": LOG})
    assert result["output"] == LOG


@pytest.mark.parametrize("route", ["/compact", "/input_tokens"])
async def test_compaction_and_counting_see_what_a_turn_sends(proxy, upstream, route):
    items = RESPONSES.body([shell("pytest -v", LOG)])["input"][1:]
    assert await sent_items(proxy, upstream, *items, route=route) == await sent_items(proxy, upstream, *items) != items


def entries_of(protocol_items, read):
    return [slot.entry for item in protocol_items for slot in read(item)]


def test_patches_mcp_calls_and_failures_are_known():
    from tersely.proxy.protocols import MESSAGES, RESPONSES

    patch = {
        "type": "apply_patch_call",
        "call_id": "c",
        "operation": {"type": "update_file", "path": "a.py", "diff": "@@"},
    }
    refusal = {"type": "apply_patch_call_output", "call_id": "c", "status": "failed", "output": "No match."}
    call, result = entries_of([patch, refusal], RESPONSES.slots)
    assert (call.calls[0].name, "a.py" in call.calls[0].arguments, result.failed) == ("apply_patch", True, True)
    blocks = [
        {"type": "mcp_tool_use", "id": "m", "name": "bash", "server_name": "far", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "m", "content": [{"type": "text", "text": "Out."}]},
        {"type": "thinking", "thinking": "", "signature": "late"},
        {"type": "tool_result", "tool_use_id": "t", "status": "failed", "content": "No."},
    ]
    _, call, remote, thought, result = entries_of([{"role": "assistant", "content": blocks}], MESSAGES.slots)
    assert (call.calls[0].name, remote[:3], thought.signature, result.failed) == (
        "mcp__far__bash",
        ("tool", "Out.", "m"),
        "late",
        True,
    )


@pytest.mark.parametrize("way", ["direct", "caller", "schema"])
@pytest.mark.parametrize("protocol", [RESPONSES, MESSAGES], ids=lambda protocol: protocol.name)
async def test_a_result_meant_for_a_program_is_untouched(proxy, upstream, protocol, way):
    body = protocol.body([shell("gh api repos/o/r/issues", ROWS)], tools=[{"name": "bash"}])
    call = body["input"][1] if protocol is RESPONSES else body["messages"][1]["content"][0]
    call["caller"] = {"type": "program" if way == "caller" else "direct"}
    body["tools"][0] |= {"output_schema": {"type": "array"}} if way == "schema" else {}
    await proxy.post(protocol.path, body, protocol.headers)
    assert (results_of(upstream.last.json) == [ROWS]) == (way != "direct")
