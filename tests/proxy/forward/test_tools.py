import json

import anthropic
import openai
import pytest
from aiohttp import web

from support.caching import SHORT
from support.conversations import Step
from support.servers import proxy_here
from support.signing import Agent, Signer
from support.stores import failing, suite
from support.wire import MESSAGES, PLAN, answering, each_protocol, send

NAMES = ["mcp__web__open", "bash", "mcp__web__click", "mcp__git__log", "mcp__web__type"]
HIDE = {"hide": ["mcp__web__*"]}


def tools(protocol="messages", names=NAMES, words=5):
    plain = [{"name": name, "description": "Does a thing. " * words} for name in names]
    forms = {
        "chat": lambda tool: {"type": "function", "function": tool},
        "responses": lambda tool: {"type": "function", **tool},
    }
    return list(map(forms.get(protocol, lambda tool: tool | {"input_schema": {"type": "object"}}), plain))


def names_in(received):
    return [tool.get("function", tool).get("name") for tool in received.json["tools"]]


@each_protocol
async def test_hidden_tools_are_left_out_and_nothing_else_changes(proxy, upstream, protocol):
    await proxy.configure(toolsConfig=HIDE)
    await send(proxy, protocol, [], tools=tools(protocol.name))
    assert (
        upstream.last.body
        == json.dumps(protocol.body([], tools=tools(protocol.name, ["bash", "mcp__git__log"]))).encode()
    )
    await send(proxy, protocol, [], {PLAN: "off"}, tools=tools(protocol.name))
    assert names_in(upstream.last) == NAMES


async def test_a_combo_has_its_own_list_and_gemini_its_own_form(data_dir, upstream):
    async with proxy_here(data_dir, None, gemini_upstream=upstream.url) as proxy:
        await proxy.api("POST", "/combos", {"combo": "lean", "compression": {"toolsConfig": HIDE}})
        for prefix, count in (("", 5), ("/c/lean", 2)):
            body = {"contents": [{"parts": [{"text": prefix}]}], "tools": [{"functionDeclarations": tools()}]}
            await proxy.post(f"{prefix}/v1beta/models/m:generateContent", body)
            assert len(upstream.last.json["tools"][0]["functionDeclarations"]) == count


@each_protocol
@pytest.mark.parametrize(("first", "later"), [(HIDE, {"hide": []}), ({"hide": []}, HIDE)])
async def test_a_conversation_keeps_its_first_choice(data_dir, upstream, protocol, first, later):
    agent = Agent(protocol.name, Signer(upstream), tools=tools(protocol.name))
    agent.fields["model"] = "gpt-5.5"
    async with proxy_here(data_dir, upstream.url) as proxy:
        await proxy.configure(toolsConfig=first)
        await agent.ask(proxy)
        await proxy.configure(toolsConfig=later)
        await agent.turn(proxy, suite(1), signed=False)
    async with proxy_here(data_dir, upstream.url) as proxy:
        await agent.turn(proxy, suite(2))
        await agent.branch().turn(proxy, suite(3), headers={PLAN: "off"})
        await agent.turn(proxy, suite(4))
        assert {len(names_in(each)) for each in upstream.received} == {2 if first is HIDE else 5}
        await Agent(protocol.name, agent.signer, "Another task.", tools=tools(protocol.name)).ask(proxy)
    assert (len(names_in(upstream.last)), agent.signer.rejections) == (2 if later is HIDE else 5, 0)


async def test_kept_turns_keep_the_choice_through_a_compaction(proxy, upstream):
    agent = Agent("messages", Signer(upstream), tools=tools())
    agent.call_prefix = "toolu_01AbCdEfGhIjKlMnOpQr"
    await proxy.configure(toolsConfig=HIDE)
    for n in range(3):
        await agent.turn(proxy, suite(n))
    await proxy.configure(toolsConfig={"hide": []})
    await agent.compact(proxy, kept_turns=2)
    await agent.turn(proxy, suite(3))
    assert (len(names_in(upstream.last)), agent.signer.rejections) == (2, 0)


async def test_signed_history_from_elsewhere_keeps_its_tools_or_gets_one_retry(proxy, upstream, tmp_path):
    await proxy.configure(toolsConfig=HIDE)
    for hidden_there, rejections in (([], 0), (HIDE["hide"], 1)):
        agent = Agent("messages", Signer(upstream), f"{hidden_there}", tools=tools())
        async with proxy_here(tmp_path / str(rejections), upstream.url) as elsewhere:
            await elsewhere.configure(toolsConfig={"hide": hidden_there})
            await agent.ask(elsewhere)
        for n in range(2):
            await agent.turn(proxy, Step("bash", {"command": "true"}, f"{n}"))
        assert agent.signer.rejections == rejections


async def test_called_and_forced_tools_stay_and_so_does_a_mark(proxy, upstream):
    await proxy.configure(toolsConfig=HIDE)
    marked = tools()
    marked[-1]["cache_control"] = SHORT
    await send(
        proxy,
        MESSAGES,
        [Step("mcp__web__open", {}, "Opened.")],
        tools=marked,
        tool_choice={"type": "tool", "name": "mcp__web__click"},
    )
    assert upstream.last.json["tools"] == [*marked[:3], marked[3] | {"cache_control": SHORT}]


async def test_the_last_tool_stays_and_all_do_while_the_choice_cannot_be_stored(proxy, upstream):
    await proxy.configure(toolsConfig={"hide": ["*"]})
    await send(proxy, MESSAGES, [], tools=tools())
    assert names_in(upstream.last) == NAMES[:1]
    with failing(proxy.services.database, "write"):
        await send(proxy, MESSAGES, [], tools=tools(), system="Another conversation.")
    assert names_in(upstream.last) == NAMES


async def test_the_anthropic_sdk_has_its_mcp_tools_deferred_and_echoes_the_search(proxy, upstream):
    search = {
        "type": "server_tool_use",
        "id": "srvtoolu_1",
        "name": "tool_search_tool_regex",
        "input": {"pattern": "open"},
    }
    references = {
        "type": "tool_search_tool_search_result",
        "tool_references": [{"type": "tool_reference", "tool_name": NAMES[0]}],
    }
    blocks = [search, {"type": "tool_search_tool_result", "tool_use_id": "srvtoolu_1", "content": references}]
    upstream.handler = answering(body=json.dumps({"type": "message", "role": "assistant", "content": blocks}).encode())
    await proxy.configure(toolsConfig={"defer": True})
    asked = MESSAGES.body([], tools=tools(words=600))
    async with anthropic.AsyncAnthropic(base_url=proxy.url, api_key="dummy") as client:
        reply = await client.messages.create(**asked)
        asked["messages"] += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": "Go on."}]
        await client.messages.create(**asked)
    first, second = (each.json for each in upstream.received)
    assert [tool.get("defer_loading", False) for tool in first["tools"]] == [True, False, True, True, True, False]
    assert (second["tools"], first["tools"][-1]["name"], second["messages"][1]["content"]) == (
        first["tools"],
        search["name"],
        blocks,
    )


async def test_the_openai_sdk_too_unless_its_upstream_has_no_tool_search(proxy, upstream):
    items = [
        {"type": "tool_search_call", "id": "ts_1", "arguments": {}, "execution": "server"},
        {"type": "tool_search_output", "id": "ts_2", "tools": []},
    ]

    async def answer(request, body):
        refuses = b"gpt-4o" in body and b"tool_search" in body
        return web.json_response(
            {"error": "unknown type tool_search"} if refuses else {"output": items}, status=400 if refuses else 200
        )

    upstream.handler = answer
    await proxy.configure(toolsConfig={"defer": True})
    async with openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key="dummy") as client:
        task, offered = [{"role": "user", "content": "Go."}], tools("responses", words=600)
        reply = await client.responses.create(model="gpt-5.5", input=task, tools=offered)
        await client.responses.create(model="gpt-5.5", input=task + reply.output, tools=offered)
        assert (upstream.last.json["tools"][-1]["type"], upstream.last.json["input"][1:]) == ("tool_search", items)
        await client.responses.create(model="gpt-4o", input=[{"role": "user", "content": "Other."}], tools=offered)
    assert upstream.last.json["tools"] == offered


async def test_a_client_that_was_not_seen_to_echo_keeps_its_tools_loaded(proxy, upstream):
    await proxy.configure(toolsConfig={"defer": True})
    await send(proxy, MESSAGES, [], {"User-Agent": "claude-cli/2.1.358"}, tools=tools(words=600))
    assert upstream.last.json["tools"] == tools(words=600)
