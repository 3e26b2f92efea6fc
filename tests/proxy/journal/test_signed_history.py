"""Promise 3, against a provider that answers 400 when anything before a thinking block has changed."""

import asyncio
import contextlib
import json
import random
import time

import aiohttp
import pytest

from support.conversations import numbered, read, shell, source_file
from support.servers import proxy_here, proxy_process
from support.signing import Agent, Signer, without_thinking
from support.stores import WIDGET_FILTER, WIDGET_OUTPUT, failing, suite
from tersely.proxy.store import journal

OFF = {"x-tersely-compression": "off"}
RTK = {"TERSELY_COMPRESSION": '{"defaultMode": "rtk"}'}


@pytest.fixture
def signer(upstream):
    return Signer(upstream)


@pytest.fixture(params=["messages", "chat"])
def agent(request, signer):
    return Agent(request.param, signer)


@pytest.fixture
def started(data_dir, upstream):
    """Each call starts another proxy on the one store, in mode `rtk`."""
    return lambda: proxy_here(data_dir, f"{upstream.url}/v1", env=RTK)


@pytest.fixture
async def proxy(started):
    async with started() as running:
        yield running


async def shortens(agent, proxy, n, **how):
    return await agent.turn(proxy, suite(n), **how) != [suite(n).output]


async def purge_journal(proxy):
    await journal.purge(proxy.services.database, time.time(), 1, 0)


@pytest.mark.parametrize("change", [{"defaultMode": "off"}, {"enabled": False}])
async def test_switching_off_and_on_applies_to_new_text_only(agent, signer, proxy, change):
    assert await shortens(agent, proxy, 1)
    await proxy.configure(**change)
    assert not await shortens(agent, proxy, 2)
    await proxy.configure(defaultMode="aggressive", enabled=True)
    assert await shortens(agent, proxy, 3)
    assert not await shortens(agent, proxy, 4, headers=OFF)
    assert await shortens(agent, proxy, 5)
    assert signer.rejections == 0


async def test_restarts_under_other_settings_and_rules(agent, signer, started):
    async with started() as proxy:
        assert "polishing" in (await agent.turn(proxy, shell("widget a", WIDGET_OUTPUT), suite(1), suite(2)))[0]
        await proxy.api("POST", "/context/rtk/import", {"action": "install", "content": WIDGET_FILTER})
    async with started() as proxy:
        assert "polishing" not in (await agent.turn(proxy, shell("widget b", WIDGET_OUTPUT)))[0]
        await proxy.configure(enabled=False)
    async with started() as proxy:
        assert not await shortens(agent, proxy, 3)
    assert signer.rejections == 0


async def test_kill_9_while_the_provider_is_answering(signer, upstream, data_dir, started):
    agent, answer = Agent("messages", signer), upstream.handler
    async with proxy_process(data_dir, f"{upstream.url}/v1", env=RTK) as doomed:
        assert await shortens(agent, doomed, 1)

        async def kill_then_answer(request, body):
            doomed.process.kill()
            reply = await answer(request, body)
            replies.append(reply.text)
            return reply

        replies, upstream.handler = [], kill_then_answer
        agent.add(suite(2))
        with pytest.raises(aiohttp.ClientError):
            await agent.post(doomed)
    agent.thinking, upstream.handler = json.loads(replies[0]), answer
    async with started() as proxy:
        assert not await shortens(agent, proxy, 3, headers=OFF)
    assert signer.rejections == 0


async def test_unsigned_text_follows_the_current_settings(agent, signer, proxy, started):
    await agent.turn(proxy, suite(1), signed=False)
    compressed = await agent.ask(proxy)
    assert compressed != agent.messages
    assert await agent.ask(proxy, OFF) == agent.messages
    assert await agent.ask(proxy) == compressed
    await agent.turn(proxy, suite(2), signed=False)
    async with started() as other:
        assert (await agent.turn(other, suite(3), headers=OFF)) == [suite(3).output]
    assert signer.rejections == 0


async def test_a_side_request_under_other_settings(agent, signer, proxy, started):
    assert await shortens(agent, proxy, 1)
    side = agent.branch()
    side.messages.append({"role": "user", "content": "Suggest a title."})
    await side.ask(proxy, OFF)
    await agent.turn(proxy, suite(2))
    async with started() as other:
        await side.turn(other, suite(3))
    assert signer.rejections == 0


async def test_a_side_request_with_the_very_same_messages_costs_one_retry(agent, signer, proxy):
    assert await shortens(agent, proxy, 1)
    await agent.branch().ask(proxy, OFF)
    await agent.turn(proxy, suite(2))
    await agent.turn(proxy, suite(3))
    assert signer.rejections == 1


async def test_counting_tokens_changes_nothing(signer, proxy, started):
    agent = Agent("messages", signer)
    assert await shortens(agent, proxy, 1)
    before = agent.branch()
    await agent.post(proxy, OFF, route="/count_tokens")
    agent.add(suite(2))
    await agent.post(proxy, route="/count_tokens")
    await agent.ask(proxy)
    await before.ask(proxy, OFF)
    async with started() as other:
        await agent.turn(other, suite(3))
    assert signer.rejections == 0


async def test_a_rewind_under_other_settings_leaves_both_branches_good(agent, signer, proxy, started):
    assert await shortens(agent, proxy, 1)
    rewound = agent.branch()
    await agent.turn(proxy, suite(2))
    await proxy.configure(defaultMode="off")
    await rewound.ask(proxy)
    await rewound.turn(proxy, suite(3))
    async with started() as other:
        await asyncio.gather(*(each.turn(at, suite(4)) for each, at in ((agent, other), (rewound, proxy))))
        await rewound.turn(other, suite(5))
    assert signer.rejections == 0


async def test_a_client_that_drops_old_thinking_blocks(agent, signer, proxy):
    for n in range(3):
        await agent.turn(proxy, suite(n))
    await proxy.configure(defaultMode="off")
    agent.messages = list(map(without_thinking, agent.messages))
    await agent.turn(proxy, suite(3))
    assert signer.rejections == 0


async def test_a_client_that_drops_its_last_reminder_keeps_its_prefix(agent, signer, proxy):
    signer.binds = False
    await agent.ask(proxy)
    agent.add(suite(1))
    agent.messages.append({"role": "user", "content": "A reminder for this turn only."})
    first = (await agent.ask(proxy))[:-1]
    agent.messages.pop()
    agent.add(suite(2))
    assert (await agent.ask(proxy))[: len(first)] == first != agent.messages[: len(first)]


async def test_a_conversation_that_joins_midway(agent, signer, upstream, proxy, tmp_path):
    async with proxy_here(tmp_path / "elsewhere", f"{upstream.url}/v1") as elsewhere:
        await agent.turn(elsewhere, suite(1), headers=OFF)
    assert await shortens(agent, proxy, 2)
    assert await shortens(agent, proxy, 3)
    assert signer.rejections == 0


async def test_a_purged_journal_costs_one_retry_and_what_worked_is_kept(agent, signer, started):
    async with started() as proxy:
        await agent.turn(proxy, suite(1))
        await purge_journal(proxy)
        await agent.turn(proxy, suite(2))
        assert signer.rejections == 0
        await purge_journal(proxy)
    async with started() as proxy:
        assert await shortens(agent, proxy, 3)
    async with started() as proxy:
        await agent.turn(proxy, suite(4), headers=OFF)
    assert signer.rejections == 1


async def test_the_retry_keeps_what_earlier_signatures_cover(agent, signer, proxy):
    await agent.turn(proxy, suite(1), headers=OFF)
    assert await shortens(agent, proxy, 2)
    await agent.branch().ask(proxy, OFF)  # the same request in another form, which the journal takes for the signed one
    assert await shortens(agent, proxy, 3)
    assert await shortens(agent, proxy, 4)
    assert signer.rejections == 1


async def test_a_bad_signature_is_retried_once_and_the_providers_error_relayed(agent, signer, proxy):
    await agent.turn(proxy, suite(1))
    good = agent.branch()
    agent.thinking = {**agent.thinking, "signature": "wrong"}
    agent.add(suite(2))
    reply = await agent.post(proxy)
    assert (reply.status, signer.rejections) == (400, 2)
    assert "Invalid `signature`" in await reply.text()
    await good.turn(proxy, suite(2))
    assert signer.rejections == 2


@pytest.mark.parametrize("signed", [True, False])
async def test_an_unwritable_journal_sends_new_text_as_it_came(agent, signer, started, caplog, signed):
    async with started() as proxy:
        assert await shortens(agent, proxy, 1)
    async with started() as proxy:
        with failing(proxy.services.database, "write"):
            assert not await shortens(agent, proxy, 2, signed=signed)
            assert not await shortens(agent, proxy, 3)
    async with started() as proxy:
        assert await shortens(agent, proxy, 4)
    assert signer.rejections == 0
    assert "the journal cannot be written" in caplog.text


async def test_a_branch_from_a_turn_that_could_not_be_journaled(agent, signer, proxy, started):
    await agent.ask(proxy)
    with failing(proxy.services.database, "write"):
        assert not await shortens(agent, proxy, 1)
    assert await shortens(agent.branch(), proxy, 2, signed=False)
    async with started() as other:
        await agent.turn(other, suite(3))
    assert signer.rejections == 0


async def test_a_store_that_is_out_of_reach_for_a_while(agent, signer, proxy, started):
    assert await shortens(agent, proxy, 1)
    with failing(proxy.services.database, "write", "fetch"):
        assert not await shortens(agent, proxy, 2)
        assert not await shortens(agent, proxy, 3)
    assert await shortens(agent, proxy, 4)
    async with started() as other:
        await agent.turn(other, suite(5))
    assert signer.rejections == 0


async def test_a_retry_during_an_outage_sends_new_text_as_it_came(agent, signer, started):
    async with started() as first, started() as second:
        await agent.turn(first, suite(1))
        await agent.turn(second, suite(2))
        with failing(first.services.database, "write", "fetch"):
            assert not await shortens(agent, first, 3)
        await agent.turn(second, suite(4), headers=OFF)
    assert signer.rejections == 1


@pytest.mark.parametrize("seed", [11, 14])
@pytest.mark.parametrize(("workers", "failures"), [(2, 0), (1, 0.15)])
async def test_any_mix_of_modes_and_branches(signer, started, seed, workers, failures):
    chance, agent = random.Random(seed), Agent("messages", signer)
    async with started() as first, started() as second:
        await agent.ask(first)
        branches = [agent]
        for n in range(30):
            at, one = chance.choice([first, second][:workers]), chance.choice(branches)
            if chance.random() < 0.2:
                branches.append(one := one.branch())
            steps = [suite(n), read(f"m{n % 3}.py", numbered(source_file(30 + n)))][: chance.randint(1, 2)]
            mode = {"x-tersely-compression": chance.choice(["off", "lite", "rtk", "aggressive"])}
            with failing(at.services.database, "write") if chance.random() < failures else contextlib.nullcontext():
                await one.turn(at, *steps, headers=mode, signed=chance.random() < 0.7)
    assert signer.rejections == 0


async def test_rows_reveal_nothing(agent, proxy, data_dir):
    assert "31 passed" in (await agent.turn(proxy, suite(1)))[0]
    signature = agent.thinking["signature"]
    await agent.turn(proxy, suite(2))
    assert await proxy.services.database.fetch("SELECT id FROM journal")
    await proxy.services.recorder.flush()
    stored = b"".join(path.read_bytes() for path in data_dir.rglob("*") if path.is_file())
    assert not [word for word in ("31 passed", "Fix the tests", "part1", signature) if word.encode() in stored]
