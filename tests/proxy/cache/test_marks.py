import asyncio
import json

import pytest
from aiohttp import web

from support.caching import LONG, MINUTE, MODEL, PROMPT, SHORT, Session, marks_in
from support.conversations import chat_body
from support.servers import ANTHROPIC
from support.signing import unmarked
from support.stores import suite
from support.wire import PLAN


async def say(proxy, provider, *texts, system=PROMPT):
    """A program without tools. The texts are the user's and the model's, in turn."""
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    body = {"model": MODEL, "max_tokens": 100, "system": system, "messages": messages}
    reply = await proxy.post("/v1/messages", body, ANTHROPIC)
    provider.direct.usage(body, provider.clock.now)
    await proxy.services.recorder.flush()
    assert unmarked(provider.upstream.last.json) == body
    return (await reply.json())["usage"]


async def test_a_tool_loop_without_marks_pays_what_one_with_them_does(proxy, provider):
    await Session(provider, mark=None).work(proxy, 12)
    assert provider.proxied.bill < provider.direct.bill / 8


async def test_one_off_requests_pay_for_no_write(proxy, provider):
    for n in range(3):
        await say(proxy, provider, PROMPT, system=f"{n} {PROMPT}")
    assert provider.saved == 0


async def test_a_shared_prompt_is_marked_when_it_comes_again_and_each_question_is_not(proxy, provider):
    usages = [await say(proxy, provider, f"Question {n}. {PROMPT}") for n in range(4)]
    prompt = usages[1]["cache_creation_input_tokens"]
    assert [usage["cache_creation_input_tokens"] for usage in usages] == [0, prompt, 0, 0]
    assert [usage["cache_read_input_tokens"] for usage in usages] == [0, 0, prompt, prompt]
    assert prompt < usages[1]["input_tokens"]


async def test_a_chat_that_grows_is_marked_to_its_end(proxy, provider):
    texts = [f"Paragraph {n}. " * 50 for n in range(9)]
    usages = [await say(proxy, provider, *texts[:length]) for length in range(1, 10, 2)]
    assert [usage["input_tokens"] for usage in usages[1:]] == [0] * 4
    assert provider.saved > 0


async def test_writes_that_are_never_read_cost_one_premium_in_all(proxy, provider):
    for n in range(8):
        for question in ("Why?", "How?"):
            usage = await say(proxy, provider, question, system=f"{n} {PROMPT}")
    assert -0.25 * usage["input_tokens"] <= provider.saved < 0


async def test_requests_at_once_do_not_each_write(proxy, provider, upstream):
    await say(proxy, provider, "First")
    release = asyncio.Event()

    async def slow(request, body):
        if len(upstream.received) == 6:
            release.set()
        await release.wait()
        return await provider.answer(request, body)

    upstream.handler = slow
    bodies = [
        {"model": MODEL, "max_tokens": 9, "system": PROMPT, "messages": [{"role": "user", "content": f"{n}"}]}
        for n in range(5)
    ]
    await asyncio.gather(*(proxy.post("/v1/messages", body, ANTHROPIC) for body in bodies))
    assert sum(bool(marks_in(each.json)) for each in upstream.received) == 1


@pytest.mark.parametrize(("model", "marked"), [("anthropic/claude-opus-5.5", True), ("gpt-5.5", False)])
async def test_claude_through_openrouter(proxy, upstream, model, marked):
    async def answer(request, body):
        return web.json_response({})

    upstream.handler, body = answer, chat_body([suite(1)], model=model)
    body["messages"].insert(0, {"role": "system", "content": PROMPT})
    await proxy.post("/v1/chat/completions", body)
    assert upstream.last.json.get("cache_control") == (SHORT if marked else None)


@pytest.mark.parametrize("said", ["cache_control: Extra inputs are not permitted", "Bad request"])
async def test_a_refused_mark_is_dropped_and_remembered(proxy, provider, upstream, started, said):
    async def strict(request, body):
        refuses = marks_in(json.loads(body))
        return web.json_response({"error": said}, status=400) if refuses else await provider.answer(request, body)

    upstream.handler, session = strict, Session(provider, mark=None)
    await session.work(proxy, 2)
    async with started() as other:
        await session.work(other, 2)
    assert [bool(marks_in(each.json)) for each in upstream.received] == [True] + [False] * 4


async def test_a_request_that_is_invalid_anyway_teaches_nothing(proxy, provider, upstream):
    async def refuse(request, body):
        return web.json_response({"error": "prompt is too long"}, status=400)

    session, upstream.handler = Session(provider, mark=None), refuse
    session.steps = [suite(0)]
    reply = await proxy.post("/v1/messages", session.body(), ANTHROPIC)
    assert (reply.status, await reply.json()) == (400, {"error": "prompt is too long"})
    upstream.handler = provider.answer
    await session.work(proxy, 1)
    assert marks_in(upstream.last.json)


@pytest.mark.parametrize(("settings", "headers"), [({"cacheConfig": {"marks": False}}, {}), ({}, {PLAN: "off"})])
async def test_switched_off_there_are_none(proxy, provider, upstream, settings, headers):
    await proxy.configure(**settings)
    await Session(provider, mark=None).work(proxy, headers=headers)
    assert marks_in([each.json for each in upstream.received]) == []


@pytest.mark.parametrize(
    ("minutes", "thinking", "mark", "chosen"),
    [
        (2, "adaptive", SHORT, SHORT),
        (7, "adaptive", SHORT, SHORT),
        (7, "enabled", SHORT, LONG),
        (50, "adaptive", None, LONG),
    ],
)
async def test_the_lifetime_follows_the_keys_own_pauses(proxy, provider, upstream, minutes, thinking, mark, chosen):
    for n in range(3):
        session = Session(provider, mark, f"Task {n}", thinking={"type": thinking})
        for _ in range(4):
            await session.work(proxy, 2)
            marks = marks_in(upstream.last.json)
            await provider.pause(minutes * MINUTE, proxy)
            assert provider.saved > 0
        provider.clock.now += 600 * MINUTE
    assert marks and all(each == chosen for each in marks)
