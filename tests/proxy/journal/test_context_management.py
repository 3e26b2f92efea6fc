"""Clients and providers that drop, clear or summarise history, before a provider that checks signatures."""

import contextlib
import json
import random

import anthropic
import pytest
from aiohttp import web

from support.conversations import Step, numbered, read, source_file
from support.servers import proxy_here
from support.signing import Agent, Signer, without_thinking
from support.stores import failing, suite
from support.wire import PLAN
from tersely.engines.model.conversation import Call, Entry
from tersely.proxy.journal.keys import Keys

CLEARING = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}
LONG_IDS = "toolu_01AbCdEfGhIjKlMnOpQr"


@pytest.fixture
def signer(upstream):
    return Signer(upstream)


@pytest.fixture
def started(data_dir, upstream):
    return lambda: proxy_here(data_dir, f"{upstream.url}/v1", env={"TERSELY_COMPRESSION": '{"defaultMode": "rtk"}'})


@pytest.fixture
async def proxy(started):
    async with started() as running:
        yield running


def file(name, version=0):
    """A read whose every line is its own, but for earlier versions of the same file."""
    return read(f"/app/{name}.py", numbered(source_file(60, name) + f"VERSION = {version}\n" * bool(version)))


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [text for item in value for text in texts_in(item)] if isinstance(value, list) else [str(value)]


def missing_lines(asked, accepted):
    """Lines of the files that the client's request shows, and that the model's does not."""
    shown = "\n".join(texts_in(accepted))
    lines = (line.partition("\t")[2] or line for text in texts_in(asked) for line in text.split("\n"))
    return [line for line in lines if "transform_" in line and line not in shown]


def is_reference(result):
    return "[tersely: " in result and "step=31" not in result


@pytest.mark.parametrize("call_prefix", ["call_", LONG_IDS])
async def test_kept_turns_stay_valid_and_get_back_what_the_summary_took(signer, upstream, started, call_prefix):
    agent = Agent("messages", signer)
    agent.call_prefix = call_prefix
    async with started() as proxy:
        await agent.turn(proxy, file("a"))
        await agent.turn(proxy, suite(1))
        assert is_reference((await agent.turn(proxy, file("a", 1)))[0])
        await agent.turn(proxy, suite(2))
        await proxy.configure(defaultMode="lite")
    async with started() as proxy:
        await agent.compact(proxy, kept_turns=2)
        for n in (3, 4):
            await agent.turn(proxy, suite(n))
            assert missing_lines(agent.messages, upstream.last.json) == []
            assert upstream.last.body.count(b"step=31") == 1
    assert signer.rejections == 0


@pytest.mark.parametrize("protocol", ["messages", "chat"])
async def test_clearing_one_old_result_leaves_the_rest_as_it_was(signer, upstream, started, protocol):
    agent, signer.binds = Agent(protocol, signer), False
    async with started() as proxy:
        for n in range(5):
            await agent.turn(proxy, suite(n), signed=n != 2)
        before = await agent.ask(proxy)
    holder = agent.messages[2]["content"][0] if protocol == "messages" else agent.messages[2]
    holder["content"] = "[cleared]"
    async with started() as proxy:
        await proxy.configure(defaultMode="lite")
        assert (await agent.ask(proxy))[3:-1] == before[3:-1]


async def test_a_shortened_write_takes_no_lines_with_it(signer, upstream, started):
    agent, text = Agent("messages", signer), source_file(60, "a")
    async with started() as proxy:
        await agent.turn(proxy, Step("Write", {"file_path": "/app/a.py", "content": text}, "Done."))
        assert is_reference((await agent.turn(proxy, file("a")))[0])
        await agent.turn(proxy, suite(1))
        signer.binds = False
        agent.messages[1]["content"][-1]["input"] = {"file_path": "/app/a.py", "content": "…"}
        after = await agent.ask(proxy)
        assert missing_lines(agent.messages, after) == []
        await proxy.configure(defaultMode="off")
    async with started() as proxy:
        assert (await agent.ask(proxy))[:5] == after[:5]


@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("messages", CLEARING),
        ("chat", {"plugins": [{"id": "context-compression"}]}),
        ("responses", {"truncation": "auto"}),
    ],
)
async def test_once_the_provider_may_clear_no_note_depends_on_an_older_result(signer, proxy, protocol, fields):
    agent = Agent(protocol, signer)
    await agent.turn(proxy, file("a"))
    assert is_reference((await agent.turn(proxy, file("a", 1)))[0])
    agent.fields |= fields
    assert "step=31" in (await agent.turn(proxy, suite(1)))[0]
    assert "step=31" not in (await agent.turn(proxy, suite(2)))[0]
    assert not is_reference((await agent.turn(proxy, file("a", 2)))[0])
    assert signer.rejections == 0


@pytest.mark.parametrize("kind", ["compaction", "context_compaction"])
async def test_no_reference_reaches_past_a_compaction(signer, proxy, kind):
    agent = Agent("responses", signer, model="gpt-5.5")
    await agent.turn(proxy, file("a"), signed=False)
    agent.messages.append({"type": kind, "encrypted_content": "gAAAA"})
    assert not is_reference((await agent.turn(proxy, file("a", 1), signed=False))[0])


async def test_a_conversation_is_never_told_of_anothers_files(signer, upstream, proxy):
    first, second, text = Agent("messages", signer), Agent("messages", signer), file("same").output
    for agent, name in ((first, "b"), (second, "a")):
        signer.binds = agent is first
        agent.thinking = {"type": "thinking", "thinking": "", "signature": name} if agent is second else None
        for output in (text, text + "    61\tmore\n", "Done."):
            agent.add(read(f"/app/{name}.py", output)) if agent is second else await agent.turn(
                proxy, read("/app/b.py", output)
            )
    await second.ask(proxy)
    assert b"b.py" not in upstream.last.body


def test_a_rows_key_is_a_secret_of_the_text_and_its_call():
    def secret(arguments, text):
        keys = Keys()
        keys.extend([Entry("assistant", calls=(Call("c", "Read", arguments),)), Entry("tool", text, "c")])
        return keys.open.texts[1].secret

    secrets = {secret(arguments, text) for arguments in ("a.py", "b.py") for text in ("one", "two")}
    assert (len(secrets), secret("a.py", "one") in secrets) == (4, True)


async def test_a_row_opens_with_no_other_key(signer, proxy):
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    await Agent("messages", signer).turn(proxy, suite(1))
    rows = await proxy.services.database.fetch("SELECT id, sealed FROM journal")
    for row_id, sealed in rows:
        for key in (bytes(32), row_id.ljust(32, b"\0")):
            with pytest.raises(InvalidTag):
                AESGCM(key).decrypt(sealed[:12], sealed[12:], None)
    assert rows


async def test_claude_behind_responses_is_frozen(signer, started):
    agent = Agent("responses", signer)
    async with started() as proxy:
        assert await agent.turn(proxy, suite(1)) != [suite(1).output]
    async with started() as proxy:
        assert await agent.turn(proxy, suite(2), headers={PLAN: "off"}) == [suite(2).output]
    assert signer.rejections == 0


async def test_another_400_on_signed_history_arrives_whole(signer, upstream, proxy):
    agent, said = Agent("messages", signer), json.dumps({"error": {"message": "max_tokens: " + "x" * 100_000}})
    await agent.turn(proxy, suite(1))

    async def refuse(request, body):
        return web.Response(status=400, text=said)

    upstream.handler = refuse
    reply = await agent.post(proxy)
    assert (reply.status, await reply.text()) == (400, said)


@pytest.mark.parametrize("compresses", [True, False])
async def test_the_sdks_tool_runner_finishes(upstream, proxy, compresses):
    @anthropic.beta_async_tool
    async def bash(command: str) -> str:
        """Run a command."""
        return suite(1).output

    async def answer(request, body):
        n = len(upstream.received)
        call = {"type": "tool_use", "id": f"call_{n}", "name": "bash", "input": {"command": f"pytest -v tests/part{n}"}}
        content, stop = ([call], "tool_use") if n < 3 else ([{"type": "text", "text": "Done."}], "end_turn")
        usage = {"input_tokens": 9, "output_tokens": 1}
        return web.json_response(
            {
                "id": f"msg_{n}",
                "type": "message",
                "role": "assistant",
                "model": "m",
                "content": content,
                "stop_reason": stop,
                "usage": usage,
            }
        )

    upstream.handler = answer
    await proxy.configure(enabled=compresses)
    async with anthropic.AsyncAnthropic(base_url=proxy.url, api_key="dummy", max_retries=0) as client:
        task = [{"role": "user", "content": "Fix it."}]
        runner = client.beta.messages.tool_runner(model="claude-opus-5-6", max_tokens=99, tools=[bash], messages=task)
        assert (await runner.until_done()).content[0].text == "Done."
    last = upstream.last.json
    assert ("thread" in last, len(last["messages"])) == ((False, 5) if compresses else (True, 1))
    assert (await proxy.api("GET", "/analytics/compression"))["failedRequests"] == 0


@pytest.mark.parametrize("seed", [*range(4), 17, 43, 50])
async def test_whatever_works_direct_works_and_every_note_resolves(signer, upstream, started, seed):
    chance, agent = random.Random(seed), Agent("messages", signer)
    agent.call_prefix = LONG_IDS if seed % 2 else "call_"
    async with contextlib.AsyncExitStack() as running:
        proxy, branches = await running.enter_async_context(started()), [agent]
        await agent.ask(proxy)
        for n in range(40):
            agent, event = (
                chance.choice(branches[-3:]),
                chance.choice(["turn"] * 4 + ["fork", "compact", "clear", "settings", "restart", "fault"]),
            )
            if event == "fork":
                branches.append(agent := agent.branch())
                agent.calls += 1000 * n
            elif event == "compact" and len(agent.messages) > 7:
                await agent.compact(proxy, chance.randint(1, 2))
            elif event == "clear" and len(agent.messages) > 5:  # which works direct only without the old thinking
                agent.messages[2]["content"][0]["content"] = "[cleared]"
                agent.messages = list(map(without_thinking, agent.messages))
                await agent.ask(proxy)
            elif event == "settings":
                await proxy.configure(defaultMode=chance.choice(["off", "lite", "rtk", "aggressive"]))
            elif event == "restart":
                await running.aclose()
                proxy = await running.enter_async_context(started())
            steps = [chance.choice([suite(n), file(chance.choice("ab"), n + 1)]) for _ in range(chance.randint(1, 2))]
            with failing(proxy.services.database, "write") if event == "fault" else contextlib.nullcontext():
                await agent.turn(proxy, *steps, signed=chance.random() < 0.75)
            assert missing_lines(agent.messages, upstream.last.json) == []
    assert signer.rejections == 0
