"""What the clients of each protocol send, and how the plan is chosen."""

import json
import re

import pytest

from support.conversations import results_of, shell, source_file
from support.wire import CHAT, MESSAGES, PLAN, READ, RESPONSES, TEST_RUN, each_protocol, send, stored_rows
from tersely.proxy.forward.texts import TextStage

MARKER = {"type": "ephemeral", "ttl": "1h"}
READ_AGAIN = shell("sed -n 10,60p /app/calc.py", "".join(source_file().splitlines(keepends=True)[9:60]))
IMAGE = "data:image/png;base64,iVBORw0KGgo="


@each_protocol
async def test_system_text_tools_and_opaque_items_stay_as_they_are(proxy, upstream, protocol):
    wordy = "Sure! Please make sure that you basically just read the    file in order to check it.\n\n\n" * 9
    tools = [{"name": name, "description": wordy, "cache_control": MARKER} for name in ("z", "a")]
    body = protocol.body([READ], tools=tools, system=wordy, instructions=wordy, prompt_cache_key="session-1")
    parts = [{"type": "text", "text": wordy}, {"type": "image_url", "url": IMAGE}, {"type": "text", "text": wordy}]
    items = body.get("messages") or body["input"]
    items[:0] = [
        {"role": "system", "content": wordy},
        {"role": "user", "content": parts},
        {"type": "reasoning", "encrypted_content": "gAAAA==", "summary": [{"text": wordy}], "phase": "commentary"},
        {"type": "from_the_future", "output": wordy},
        {"role": "user", "content": [{"type": "web_search_tool_result", "content": [{"text": wordy}]}]},
    ]
    await proxy.post(protocol.path, body, protocol.headers | {PLAN: "stacked"})
    (sent,) = results_of(upstream.last.json)
    assert len(sent) < len(READ.output)
    assert upstream.last.body.decode() == json.dumps(body).replace(json.dumps(READ.output), json.dumps(sent))


async def test_a_cache_marker_stays_in_place_and_its_moving_changes_no_text(proxy, upstream):
    await proxy.configure(defaultMode="stacked")
    first, second = MESSAGES.body([TEST_RUN]), MESSAGES.body([TEST_RUN, READ])
    first["messages"][-1]["content"][0] |= {"content": [{"type": "text", "text": TEST_RUN.output}]}
    for body in (first, second):
        body["messages"][-1]["content"][0]["cache_control"] = MARKER
        await proxy.post(MESSAGES.path, body, MESSAGES.headers)
        assert upstream.last.body.count(b"cache_control") == 1
        assert upstream.last.json["messages"][-1]["content"][0]["cache_control"] == MARKER
    (as_list,), (as_string, _) = (results_of(received.json) for received in upstream.received)
    assert as_list == [{"type": "text", "text": as_string}]
    assert len(as_string) < len(TEST_RUN.output)


@each_protocol
async def test_string_and_list_content_give_the_same_text(proxy, upstream, protocol):
    part = {"type": "input_text" if protocol is RESPONSES else "text", "text": READ.output}
    image = {"type": "image", "url": IMAGE}
    await send(proxy, protocol, [READ])
    await send(proxy, protocol, [READ._replace(output=[image, part])])
    (as_string,), (as_list,) = (results_of(received.json) for received in upstream.received)
    assert as_list == [image, {**part, "text": as_string}]
    assert len(as_string) < len(READ.output)


async def test_a_chained_result_whose_call_is_absent_loses_no_line(proxy, upstream):
    item = {"type": "function_call_output", "call_id": "earlier", "output": READ.output}
    body = {"model": "gpt-4o", "previous_response_id": "resp_1", "input": [item]}
    reply = await proxy.post(RESPONSES.path, body, {PLAN: "stacked"})
    assert (reply.status, upstream.last.json["previous_response_id"]) == (200, "resp_1")
    assert all(line in results_of(upstream.last.json)[0] for line in source_file().splitlines())


async def test_input_may_be_a_string(proxy, upstream):
    body = {"model": "gpt-4o", "input": READ.output}
    assert (await proxy.post(RESPONSES.path, body)).status == 200
    assert upstream.last.json == body


@pytest.mark.parametrize(
    ("protocol", "fields", "refers"),
    [
        (MESSAGES, {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}, True),
        (MESSAGES, {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}, False),
        (RESPONSES, {"truncation": "disabled"}, True),
        (RESPONSES, {"truncation": "auto"}, False),
        (RESPONSES, {"context_management": [{"type": "compaction"}]}, False),
        (CHAT, {"transforms": ["middle-out"]}, False),
    ],
)
async def test_nothing_refers_to_history_that_the_provider_may_drop(proxy, upstream, protocol, fields, refers):
    await send(proxy, protocol, [READ, READ_AGAIN])  # so that the memo holds a reference
    await send(proxy, protocol, [READ, READ_AGAIN], **fields)
    sent = results_of(upstream.last.json)[1]
    assert ("[tersely:" in sent) if refers else (sent == READ_AGAIN.output)


@each_protocol
@pytest.mark.parametrize(
    "settings", [{"excludeTools": ["bash"]}, {"excludeCommands": ["pytest"]}, {"rtkConfig": {"enabled": False}}]
)
async def test_a_safety_switch_holds_on_each_route(proxy, upstream, protocol, settings):
    await proxy.api("POST", "/combos", {"combo": "mine"})
    await proxy.configure(defaultMode="rtk")
    await send(proxy, protocol, [TEST_RUN])
    assert "test_case_75" not in upstream.last.body.decode()
    await proxy.configure(**settings)
    for prefix, headers in (("", {}), ("", {PLAN: "rtk"}), ("/c/mine", {})):
        await proxy.post(prefix + protocol.path, protocol.body([TEST_RUN]), protocol.headers | headers)
        assert results_of(upstream.last.json)[0].count("PASSED") == 150


async def test_the_plan_is_the_first_that_applies(proxy, upstream):
    async def plan(header=None, **fields):
        reply = await send(proxy, CHAT, [READ, TEST_RUN], header and {PLAN: header}, **fields)
        assert PLAN not in upstream.last.headers
        mode, source, saved = re.fullmatch(r"(\w+); source=([\w-]+); saved=(\d+)", reply.headers[PLAN]).groups()
        stats = (await stored_rows(proxy))[-1]["stats"]
        assert int(saved) == stats["originalTokens"] - stats["compressedTokens"]
        assert (saved == "0") == (results_of(upstream.last.json) == [READ.output, TEST_RUN.output])
        return mode, source

    await proxy.api("POST", "/combos", {"combo": "mine", "compression": {"engine": "rtk"}})
    assert await plan() == ("lite", "default")
    await proxy.configure(autoTriggerTokens=100)
    assert await plan() == ("stacked", "auto-trigger")
    assert await plan(model="mine") == ("rtk", "combo")
    assert await plan("off", model="mine") == ("off", "request-header")
    assert await plan("mine") == ("rtk", "request-header")
    await proxy.configure(enabled=False)
    assert await plan("stacked", model="mine") == ("off", "off")


async def test_an_unknown_mode_is_refused(proxy, upstream):
    reply = await send(proxy, CHAT, [READ], {PLAN: "losless"})
    assert (reply.status, upstream.received) == (400, [])
    assert PLAN in (await reply.json())["error"]["message"]


async def test_callers_with_equal_messages_keep_their_own_prompt_and_key(proxy, upstream):
    for caller in ("ann", "bob", "ann"):
        await send(proxy, MESSAGES, [READ], {"x-api-key": caller}, system=f"You help {caller}.")
        assert (upstream.last.json["system"], upstream.last.headers["x-api-key"]) == (f"You help {caller}.", caller)
    assert len(upstream.received) == 3


async def test_a_fault_in_compression_sends_the_body_as_it_came(proxy, upstream, monkeypatch, caplog):
    async def broken(*arguments, **keywords):
        raise KeyError("broken")

    monkeypatch.setattr(TextStage, "rewrite", broken)
    assert (await send(proxy, CHAT, [READ])).status == 200
    assert upstream.last.json == CHAT.body([READ])
    assert "compression failed" in caplog.text
