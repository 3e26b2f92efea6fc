import pytest
from aiohttp import web

from support.caching import LONG, MINUTE, Session
from support.conversations import shell
from support.servers import ANTHROPIC
from support.wire import PLAN, stored_rows

LOGIN = {"anthropic-version": "2023-06-01", "Authorization": "Bearer sk-ant-oat01-x"}
IN_SESSION = ANTHROPIC | {"x-claude-code-session-id": "one"}


async def test_a_pause_is_bridged_by_the_last_request_without_output(proxy, provider, upstream, caplog):
    caplog.set_level("INFO", "tersely")
    session = Session(provider, stream=True, thinking={"type": "adaptive"})
    await session.work(proxy, headers={"Idempotency-Key": "once"})
    real, began = upstream.last, provider.clock.now - 1
    await provider.pause(12 * MINUTE, proxy)
    assert len(provider.refreshes) == 2
    assert all(240 < later - earlier <= 275 for earlier, later in zip([began, *provider.refreshes], provider.refreshes))
    assert upstream.last.json == real.json | {"max_tokens": 0, "stream": False}
    assert (upstream.last.path, upstream.last.headers["x-api-key"]) == (real.path, "dummy")
    assert "Idempotency-Key" not in upstream.last.headers
    assert (await session.work(proxy))["cache_creation_input_tokens"] < 300
    assert [row["isRefresh"] for row in await stored_rows(proxy)] == [False] * 3 + [True] * 2 + [False] * 3
    assert caplog.text.count("cache refresh: POST /v1/messages 200") == 2


async def test_they_stop_when_the_expected_gain_is_gone_and_for_good_if_no_one_comes_back(proxy, provider):
    sent = []
    for n in range(22):
        provider.refreshes.clear()
        await Session(provider, task=f"Task {n}").work(proxy, 2)
        await provider.pause(30 * MINUTE, proxy)
        sent.append(len(provider.refreshes))
        assert provider.saved > 0
    assert 2 <= sent[0] <= 5 and sent[-1] == 0 and sent == sorted(sent, reverse=True)


async def test_nothing_is_staked_that_was_not_saved(proxy, provider):
    session = Session(provider)
    session.steps = [shell("ls", "a.py\n")]
    await session.ask(proxy)
    await provider.pause(10 * MINUTE, proxy)
    assert provider.refreshes == []


@pytest.mark.parametrize(
    "how",
    [
        {"headers": LOGIN},
        {"headers": LOGIN, "mark": LONG},
        {"thinking": {"type": "enabled", "budget_tokens": 1024}},
        {"tool_choice": {"type": "any"}},
        {"output_config": {"format": {"type": "json_schema"}}},
        {"model": "deepseek-chat"},
        {"headers": ANTHROPIC | {"x-claude-code-agent-id": "a finished sub-agent"}},
    ],
    ids=str,
)
async def test_requests_that_are_never_refreshed(proxy, provider, how):
    await Session(provider, **how).work(proxy)
    await provider.pause(70 * MINUTE, proxy)
    assert provider.refreshes == []


@pytest.mark.parametrize(
    "settings",
    [{"enabled": False}, {"cacheConfig": {"refresh": False}}, {"defaultMode": "off", "autoTriggerMode": "off"}, None],
)
async def test_switching_off_ends_them(proxy, provider, settings):
    session = Session(provider)
    await session.work(proxy)
    await (proxy.configure(**settings) if settings else session.work(proxy, 1, {PLAN: "off"}))
    await provider.pause(10 * MINUTE, proxy)
    assert provider.refreshes == []


async def test_a_later_request_at_another_worker_takes_over(proxy, provider, started):
    session = Session(provider)
    await session.work(proxy)
    async with started() as other:
        await session.work(other, 1)
        await provider.pause(5 * MINUTE, proxy)
    await provider.pause(5 * MINUTE, proxy, other)  # that worker has ended, as `wrap`'s does
    assert provider.refreshes == []


async def test_a_compaction_ends_them_and_a_sub_agent_does_not(proxy, provider, upstream):
    tools = [{"name": "bash", "input_schema": {}}]
    await Session(provider, headers=IN_SESSION, tools=tools).work(proxy)
    await Session(provider, task="Search.", headers=IN_SESSION, tools=tools, system="You only search.").work(proxy)
    await provider.pause(5 * MINUTE, proxy)
    assert (len(provider.refreshes), b"Fix the tests" in upstream.last.body) == (1, True)
    await Session(provider, task="So far: all was tried.", headers=IN_SESSION, tools=tools).work(proxy)
    await provider.pause(5 * MINUTE, proxy)
    assert (len(provider.refreshes), b"So far" in upstream.last.body) == (2, True)


async def test_none_is_sent_after_a_sleep(proxy, provider):
    await Session(provider).work(proxy)
    provider.clock.now += 6 * MINUTE
    await provider.pause(5 * MINUTE, proxy)
    assert provider.refreshes == []


async def test_none_is_sent_where_usage_shows_no_cache(proxy, provider, upstream):
    async def uncached(request, body):
        return web.json_response({"usage": {"input_tokens": 5000, "output_tokens": 1}})

    upstream.handler = uncached
    await Session(provider).work(proxy)
    await provider.pause(10 * MINUTE, proxy)
    assert len(upstream.received) == 3


@pytest.mark.parametrize(
    ("status", "usage", "others_go_on"),
    [
        (400, {}, False),
        (200, {"output_tokens": 1, "cache_read_input_tokens": 4000}, False),
        (200, {"cache_creation_input_tokens": 400}, True),
        (529, {}, True),
    ],
)
async def test_one_that_goes_wrong_is_the_last(proxy, provider, upstream, started, caplog, status, usage, others_go_on):
    async def answer(request, body):
        if b'"max_tokens": 0' not in body:
            return await provider.answer(request, body)
        provider.refreshes.append(provider.clock.now)
        return web.json_response({"usage": {"input_tokens": 0, **usage}}, status=status)

    upstream.handler, session = answer, Session(provider)
    for _ in range(2):
        await session.work(proxy)
        await provider.pause(15 * MINUTE, proxy)
    assert (len(provider.refreshes), "gets no more refreshes" in caplog.text) == (1, True)
    async with started() as other:
        await Session(provider, task="Another").work(other)
        await provider.pause(15 * MINUTE, other)
    assert len(provider.refreshes) == 1 + others_go_on
