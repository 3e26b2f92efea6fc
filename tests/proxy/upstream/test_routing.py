"""Which upstream a request reaches, and with whose key."""

import asyncio
import contextlib
import gzip
import json

import aiohttp
import pytest

from support.conversations import results_of
from support.servers import ANTHROPIC, mock_upstream, proxy_here
from support.wire import (
    CHAT,
    HELLO,
    MESSAGES,
    PLAN,
    TEST_RUN,
    answering,
    each_protocol,
    head,
    open_stream,
    refusing_url,
    send,
    status_of,
)
from tersely.config.options import load
from tersely.proxy.upstream.routing import Router

OURS = {"x-tersely-key": "proxy-key"}
TARGETS = [{"upstream": "main", "model": "big"}, {"upstream": "spare", "model": "small"}]


@pytest.fixture
async def other():
    async with mock_upstream() as started:
        yield started


@contextlib.asynccontextmanager
async def with_combo(data_dir, main, spare, targets=TARGETS, **options):
    """`main` takes the client's key, and `spare` has its own."""
    upstreams = {"main": {"url": f"{main}/v1"}, "spare": {"url": f"{spare}/api/v2", "apiKeyEnv": "SPARE_KEY"}}
    combos = [{"combo": "mine", "routing": {"targets": targets}, "compression": {"engine": "rtk"}}]
    env = {"TERSELY_API_KEY": "proxy-key", "SPARE_KEY": "sk-spare"}
    async with proxy_here(data_dir, "main", env=env, upstreams=upstreams, combos=combos, **options) as proxy:
        yield proxy


@pytest.mark.parametrize(
    ("flags", "openai", "anthropic"),
    [
        ({}, "https://api.openai.com/v1", "https://api.anthropic.com/v1"),
        ({"upstream": "http://a.example/v2/"}, "http://a.example/v2", "http://a.example/v2"),
        ({"anthropic_upstream": "http://b.example/x/"}, None, "http://b.example/x/v1"),
    ],
)
def test_once_an_upstream_is_given_no_default_host_is_used(flags, openai, anthropic):
    router = Router(load(env={}, **flags))  # it sends nothing
    assert (router.openai and router.openai.base, router.anthropic.base) == (openai, anthropic)


async def test_anthropic_version_picks_the_upstream_on_any_route(data_dir, upstream, other):
    async with proxy_here(data_dir, f"{upstream.url}/v1", anthropic_upstream=other.url) as proxy:
        for path in ("/v1/models", CHAT.path):
            await proxy.post(path, HELLO, ANTHROPIC)
        await proxy.post("/v1/embeddings", HELLO)
    assert [each.path for each in other.received] == ["/v1/models", CHAT.path]
    assert [each.path for each in upstream.received] == ["/v1/embeddings"]


@pytest.mark.parametrize("base", ["", "/api/paas/v4", "/openai/v1/"])
async def test_the_rest_of_the_path_and_the_query_are_joined_as_sent(data_dir, upstream, base):
    async with proxy_here(data_dir, upstream.url + base, combos=[{"combo": "mine"}]) as proxy:
        for rest in ("models?a=%2f%7E+b&a=&c[]=1?", "models/org%2Fname:tag", "/v1//x/", "files/%C3%A9%20x"):
            for prefix in ("/v1", "/c/mine/v1"):
                assert await status_of(proxy, head(f"GET {prefix}/{rest} HTTP/1.1")) == 200
                assert upstream.last.path == f"{base.rstrip('/')}/{rest}"


async def test_the_caller_cannot_steer(proxy, upstream, other):
    there = other.url.removeprefix("http://")
    headers = [f"{name}: {other.url}" for name in ("x-tersely-upstream", "x-base-url", "X-Forwarded-Host")]
    for target in (f"{other.url}/v1/models", f"/v1//{there}/", f"/v1/@{there}/", f"/v1/{other.url}"):
        assert await status_of(proxy, head(f"GET {target} HTTP/1.1", *headers, host=there)) == 200
    for target in ("/v1/../admin", "/v1/%2e%2E/admin", "/v1/a/..%2f..%2fadmin", "/v1/..;/admin", "/v1/..%5cadmin"):
        assert await status_of(proxy, head(f"GET {target} HTTP/1.1")) == 400
    upstream.handler = answering(307, headers={"Location": other.url})
    reply = await proxy.client.post(CHAT.path, data=HELLO, allow_redirects=False)
    assert (reply.status, reply.headers["Location"]) == (307, other.url)
    assert (len(upstream.received), other.received) == (5, [])


@each_protocol
async def test_a_combo_is_picked_by_model_or_by_base_url(data_dir, upstream, other, protocol):
    async with with_combo(data_dir, upstream.url, other.url) as proxy:
        for prefix, model in (("", "mine"), ("/c/mine", "any")):
            body = protocol.body([TEST_RUN], model=model)
            reply = await proxy.post(prefix + protocol.path, body, protocol.headers | OURS)
            assert reply.headers[PLAN].startswith("rtk; source=combo")
            assert (upstream.last.path, upstream.last.json["model"]) == (protocol.path, "big")
            assert len(results_of(upstream.last.json)[0]) < len(TEST_RUN.output)
        await send(proxy, protocol, [TEST_RUN], OURS | {PLAN: "mine"}, model="any")  # compression only
        assert upstream.last.json["model"] == "any"
        assert (await proxy.post(f"/c/absent{protocol.path}", body, OURS)).status == 404
    assert other.received == []


@pytest.mark.parametrize(("status", "falls_back"), [(429, True), (500, True), (529, True), (400, False), (401, False)])
async def test_only_429_and_5xx_fall_back(data_dir, upstream, other, status, falls_back):
    upstream.handler, other.handler = answering(status), answering(503, b"the last word")
    async with with_combo(data_dir, upstream.url, other.url) as proxy:
        reply = await send(proxy, CHAT, [TEST_RUN], OURS, model="mine")
    assert (reply.status, await reply.text()) == ((503, "the last word") if falls_back else (status, "{}"))
    assert [each.json for each in other.received] == [{**upstream.last.json, "model": "small"}] * falls_back


@pytest.mark.parametrize("route", ["responses/compact", "embeddings"])
async def test_routes_that_are_not_compressed_follow_the_combo_too(data_dir, upstream, other, route):
    upstream.handler = answering(503)
    async with with_combo(data_dir, upstream.url, other.url) as proxy:
        assert (await proxy.post(f"/v1/{route}", {"input": ["a"], "model": "mine"}, OURS)).status == 200
        assert [server.last.json for server in (upstream, other)] == [
            {"input": ["a"], "model": m} for m in ("big", "small")
        ]
        async with proxy.client.get("/c/mine/v1/models", headers=OURS) as reply:
            assert (reply.status, other.last.path) == (200, "/api/v2/models")


async def test_a_connection_error_falls_back_with_a_fitting_body(data_dir, other):
    with refusing_url() as url:
        async with with_combo(data_dir, url, other.url) as proxy:
            reply = await proxy.post(f"/c/mine{CHAT.path}", gzip.compress(HELLO), OURS | {"Content-Encoding": "gzip"})
    assert (reply.status, other.last.path) == (200, "/api/v2/chat/completions")
    assert other.last.json == {**json.loads(HELLO), "model": "small"}
    assert "Content-Encoding" not in other.last.headers


async def test_there_is_no_fallback_after_the_first_byte(data_dir, upstream, other):
    seen = asyncio.Event()

    async def cut(request, body):
        response = await open_stream(request)
        await seen.wait()
        request.transport.abort()
        return response

    upstream.handler = cut
    async with with_combo(data_dir, upstream.url, other.url) as proxy:
        reply = await proxy.client.post(f"/c/mine{CHAT.path}", data=HELLO, headers=OURS)
        seen.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await reply.read()
    assert other.received == []


@each_protocol
async def test_a_clients_key_never_reaches_an_upstream_that_has_its_own(data_dir, upstream, other, protocol):
    names = ("Authorization", "x-api-key", "api-key", "x-goog-api-key", "Cookie", "OpenAI-Organization")
    theirs = dict.fromkeys(names, "theirs")
    upstream.handler = answering(500)
    async with with_combo(data_dir, upstream.url, other.url) as proxy:
        await send(proxy, protocol, [], OURS | theirs, model="mine")
    assert {name: upstream.last.headers[name] for name in names} == theirs
    assert "sk-spare" not in str(upstream.last.headers)
    own = {"x-api-key": "sk-spare"} if protocol is MESSAGES else {"Authorization": "Bearer sk-spare"}
    assert {name: value for name, value in other.last.headers.items() if name in (*names, *OURS)} == own


async def test_a_held_key_does_not_follow_to_the_next_target(data_dir, upstream, other):
    other.handler = answering(500)
    async with with_combo(data_dir, upstream.url, other.url, [{"upstream": "spare"}, {}]) as proxy:
        await proxy.post(f"/c/mine{CHAT.path}", HELLO, {"Authorization": "Bearer proxy-key"})
    assert other.last.headers["Authorization"] == "Bearer sk-spare"
    assert ("Authorization" in upstream.last.headers, upstream.last.body) == (False, HELLO)
