"""Bytes, headers and breaks, in both directions."""

import asyncio
import gzip
import json
import zlib
from compression import zstd

import aiohttp
import brotli
import pytest
from multidict import CIMultiDict

from support.conversations import results_of, shell
from support.servers import proxy_here
from support.wire import (
    CHAT,
    HELLO,
    PLAN,
    READ,
    HeldStream,
    answering,
    bare_server,
    connection,
    each_protocol,
    head,
    open_stream,
    reset,
    send,
    status_of,
    streaming,
    until,
)

BODY = json.dumps(CHAT.body([READ])).encode()
ENCODERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstd.compress}
each_encoding = pytest.mark.parametrize("encoding", ENCODERS)
POST_HELLO = head(f"POST {CHAT.path} HTTP/1.1", f"Content-Length: {len(HELLO)}") + HELLO
CHUNKED_OK = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


async def test_each_piece_is_relayed_before_the_next_is_sent(proxy, upstream):
    pieces = [b": ping\n\n", b'data: {"arguments": ""}\n\n', b"event: new\ndata: \xf0\x9f", b"\x8c\x8d\r\n\r\n"]
    seen = asyncio.Queue()

    async def in_step(request, body):
        response = await open_stream(request)
        for piece in pieces:
            await seen.get()
            await response.write(piece)
        return response

    upstream.handler = in_step
    async with asyncio.timeout(10), proxy.client.post(CHAT.path, data=BODY) as reply:
        for piece in pieces:
            seen.put_nowait(None)
            assert await reply.content.readexactly(len(piece)) == piece
        assert await reply.content.read() == b""


async def test_other_routes_stream_both_ways_past_the_body_limit(data_dir):
    async def echo(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(CHUNKED_OK)
        while data := await reader.read(65536):
            writer.write(data)

    async with bare_server(echo) as url, proxy_here(data_dir, url, max_body_bytes=4) as proxy:
        sent = head("POST /v1/files HTTP/1.1", "Transfer-Encoding: chunked")
        async with connection(proxy, sent) as (reader, writer):
            for word in (b"first", b"again", b""):
                writer.write(b"%x\r\n%s\r\n" % (len(word), word))
                assert await reader.readuntil(b"%x\r\n%s\r\n" % (len(word), word))


@pytest.mark.parametrize("method", ["GET", "HEAD", "DELETE", "PUT", "OPTIONS", "POST"])
async def test_other_routes_pass_untouched(proxy, upstream, method):
    body = BODY if method in ("PUT", "POST") else None
    upstream.handler = answering(207, b"12345")
    async with proxy.client.request(method, "/v1/responses/resp_1", data=body) as reply:
        assert (reply.status, reply.content_length) == (207, 5)
        assert await reply.read() == (b"" if method == "HEAD" else b"12345")
    assert (upstream.last.method, upstream.last.body) == (method, body or b"")
    assert "Transfer-Encoding" not in upstream.last.headers


async def test_end_to_end_headers_pass_and_none_is_added(proxy, upstream):
    kept = ["anthropic-beta: a", "anthropic-beta: b", "Authorization: Bearer sk-1"]
    dropped = ["Connection: x-hop, Upgrade", "x-hop: 1", "Upgrade: h2c", "Proxy-Authorization: x", "x-tersely-a: 1"]
    sent = head(f"POST {CHAT.path} HTTP/1.1", *kept, *dropped, f"Content-Length: {len(BODY)}")
    assert await status_of(proxy, sent + BODY) == 200
    received = [f"{name}: {value}" for name, value in upstream.last.headers.items()]
    own = [f"Host: {upstream.url.removeprefix('http://')}", f"Content-Length: {len(upstream.last.body)}"]
    assert sorted(received) == sorted([*kept, *own])
    assert len(results_of(upstream.last.json)[0]) < len(READ.output)


@pytest.mark.parametrize("value", ["caf\xc3\xa9", "caf\xe9"])
async def test_a_header_that_is_not_ascii_fails_no_request(proxy, upstream, value):
    upstream.handler = answering(headers={"x-folder": "café"})
    assert await status_of(proxy, head("GET /v1/models HTTP/1.1", f"x-folder: {value}")) == 200
    assert upstream.last.headers["x-folder"].startswith("caf")


async def test_cookies_reach_the_caller_and_nobody_else(data_dir, upstream):
    upstream.handler = answering(headers=CIMultiDict([("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]))
    async with proxy_here(data_dir, upstream.url.replace("127.0.0.1", "localhost")) as proxy:  # jars skip addresses
        for _ in range(2):
            assert (await proxy.post(CHAT.path, HELLO)).headers.getall("Set-Cookie") == ["a=1", "b=2"]
    assert "Cookie" not in upstream.last.headers


async def test_a_websocket_gets_426(proxy, upstream):
    with pytest.raises(aiohttp.WSServerHandshakeError) as caught:
        await proxy.client.ws_connect("/v1/responses")
    assert (caught.value.status, upstream.received) == (426, [])


@each_encoding
async def test_an_encoded_body_is_compressed_or_else_keeps_its_bytes(proxy, upstream, encoding):
    body, headers = ENCODERS[encoding](BODY), {"Content-Encoding": encoding}
    await proxy.post(CHAT.path, body, headers)
    assert "Content-Encoding" not in upstream.last.headers
    assert len(results_of(upstream.last.json)[0]) < len(READ.output)
    await proxy.post(CHAT.path, body, headers | {PLAN: "off"})
    assert (upstream.last.body, upstream.last.headers["Content-Encoding"]) == (body, encoding)


@each_encoding
async def test_a_damaged_encoded_body_never_becomes_a_valid_one(proxy, upstream, encoding):
    encode = ENCODERS[encoding]
    whole = encode(BODY)
    cut = [whole[:-missing] for missing in (1, 4, 8)] + [encode(BODY + b" " * 300_000 + b"tail")[:-12]]
    for body in (*cut, whole + b"junk", whole + encode(b"more"), whole + whole, whole + whole[:9], BODY):
        await proxy.post(CHAT.path, body, {"Content-Encoding": encoding})
        assert (upstream.last.body, upstream.last.headers["Content-Encoding"]) == (body, encoding)


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
async def test_all_members_of_a_body_are_read(proxy, upstream, encoding):
    encode = ENCODERS[encoding]
    await proxy.post(CHAT.path, BODY)
    await proxy.post(CHAT.path, encode(BODY[:99]) + encode(b"") + encode(BODY[99:]), {"Content-Encoding": encoding})
    assert upstream.last.body == upstream.received[0].body != BODY


async def test_an_unknown_encoding_passes(proxy, upstream):
    await proxy.post(CHAT.path, BODY, {"Content-Encoding": "compress"})
    assert (upstream.last.body, upstream.last.headers["Content-Encoding"]) == (BODY, "compress")


async def test_a_long_conversation_is_taken(proxy, upstream):
    body = CHAT.body([READ], image="A" * (3 << 20))
    assert (await proxy.post(CHAT.path, body)).status == 200
    assert upstream.last.json["image"] == body["image"]
    assert len(results_of(upstream.last.json)[0]) < len(READ.output)


@each_protocol
async def test_a_body_past_the_limit_gets_413_however_it_comes(data_dir, upstream, protocol):
    async def chunked(body):
        yield body

    async with proxy_here(data_dir, upstream.url, max_body_bytes=5000) as proxy:
        for size, status in ((5000, 200), (5001, 413)):
            body = HELLO.ljust(size)
            ways = [(body, {}), (chunked(body), {})]
            ways += [(encode(body), {"Content-Encoding": name}) for name, encode in ENCODERS.items()]
            for data, headers in ways:
                async with proxy.client.post(protocol.path, data=data, headers=protocol.headers | headers) as reply:
                    assert reply.status == status, headers
                    said = await reply.json()
        assert (said["error"]["type"], "type" in said) == ("request_too_large", protocol.name == "messages")
        assert await status_of(proxy, head(f"POST {protocol.path} HTTP/1.1", "Content-Length: 9999999999")) == 413
    assert len(upstream.received) == len(ways)


@pytest.mark.parametrize("around", [b"%s", b'{"a": %s}', b'{"messages": [{"a": %s}]}', b'{"messages": [], "a": %s}'])
async def test_deep_nesting_passes_untouched(proxy, upstream, around):
    body = around % (b"[" * 100_000 + b"]" * 100_000)
    assert ((await proxy.post(CHAT.path, body)).status, upstream.last.body) == (200, body)


async def test_a_flood_of_tiny_values_passes_untouched(proxy, upstream):
    for body in (b'{"messages": [%s{}]}' % (b"{}," * 100_000), b'{"messages": [], "a": [%s0]}' % (b"[]," * 2_000_000)):
        reply = await proxy.post(CHAT.path, body)
        assert (reply.status, upstream.last.body == body, PLAN in reply.headers) == (200, True, False)


async def test_commas_in_a_result_do_not_make_it_complex(proxy, upstream):
    table = shell("cat wide.csv", ('"a\\",' + "1," * 600_000 + "\n") * 2)
    assert PLAN in (await send(proxy, CHAT, [READ, table])).headers
    assert [result == step.output for result, step in zip(results_of(upstream.last.json), [READ, table])] == [
        False,
        True,
    ]


@pytest.mark.parametrize("said", [b"", CHUNKED_OK, CHUNKED_OK + b"5\r\nfirst\r\n"], ids=["early", "silent", "midway"])
async def test_a_client_that_leaves_closes_the_upstream(data_dir, said):
    asked, closed = asyncio.Event(), asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(HELLO)
        writer.write(said)
        asked.set()
        await reader.read()
        closed.set()

    async with bare_server(serve) as url, proxy_here(data_dir, url) as proxy:
        async with connection(proxy, POST_HELLO) as (reader, _):
            await asked.wait()
            if said:
                await reader.readuntil(b"first" if b"first" in said else b"\r\n\r\n")
        await until(closed.is_set)
        assert proxy.services.open_streams() == 0


BEGINNINGS = {
    "chunked": CHUNKED_OK + b"5\r\nfirst\r\n",
    "with a length": b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nfirst",
    "until closed": b"HTTP/1.0 200 OK\r\n\r\nfirst",
}


@pytest.mark.parametrize("framing", BEGINNINGS)
@pytest.mark.parametrize("ending", ["close", "reset", "hang"])
async def test_a_broken_reply_never_looks_complete(data_dir, framing, ending):
    seen = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(HELLO)
        writer.write(BEGINNINGS[framing])
        await (reader.read() if ending == "hang" else seen.wait())
        if ending == "reset":
            reset(writer.transport)

    idle = 0.3 if ending == "hang" else 60
    async with bare_server(serve) as url, proxy_here(data_dir, url, idle_seconds=idle) as proxy:
        reply = await proxy.client.post(CHAT.path, data=HELLO)
        assert await reply.content.readexactly(5) == b"first"
        seen.set()
        if (framing, ending) == ("until closed", "close"):  # its proper end
            assert await reply.content.read() == b""
        else:
            with pytest.raises(aiohttp.ClientPayloadError):
                await reply.content.read()


async def test_a_break_shows_to_an_http_1_0_client_too(data_dir):
    async def serve(reader, writer):
        await reader.readuntil(HELLO)
        writer.write(BEGINNINGS["chunked"])

    sent = POST_HELLO.replace(b"HTTP/1.1", b"HTTP/1.0")
    async with bare_server(serve) as url, proxy_here(data_dir, url) as proxy, connection(proxy, sent) as (reader, _):
        with pytest.raises(ConnectionResetError):
            await reader.read()


@pytest.mark.parametrize("said", [b"", b"SSH-2.0\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-"])
async def test_an_upstream_that_gives_no_status_is_a_502_and_is_asked_once(data_dir, said):
    asked = []

    async def serve(reader, writer):
        asked.append(await reader.readuntil(HELLO))
        writer.write(said)
        reset(writer.transport)

    async with bare_server(serve) as url, proxy_here(data_dir, url) as proxy:
        reply = await proxy.post(f"{CHAT.path}?key=hidden", HELLO)
        assert (reply.status, len(asked)) == (502, 1)
        assert "hidden" not in await reply.text()


@pytest.mark.parametrize(("path", "size"), [(CHAT.path, 10), (CHAT.path, 24 << 20), ("/v1/files", 24 << 20)])
async def test_an_upstream_that_hangs_is_a_504_even_if_it_never_reads(data_dir, path, size):
    async def hang(reader, writer):
        await asyncio.Event().wait()

    async with bare_server(hang) as url, proxy_here(data_dir, url, idle_seconds=0.2) as proxy:
        sent = head(f"POST {path} HTTP/1.1", f"Content-Length: {size}") + b"x" * size
        assert await status_of(proxy, sent) == 504


async def test_a_stream_may_outlast_every_timeout_while_it_pings(data_dir, upstream):
    upstream.handler = streaming([b": ping\n\n"] * 20, pause=0.05)
    async with proxy_here(data_dir, upstream.url, idle_seconds=0.7, connect_seconds=0.7) as proxy:
        assert await (await proxy.client.post(CHAT.path, data=HELLO)).read() == b": ping\n\n" * 20
        assert proxy.services.client.session.timeout.total is None


async def test_an_upload_that_the_client_abandons_never_looks_complete(data_dir):
    begun, rest = asyncio.Event(), []

    async def serve(reader, writer):
        await reader.readuntil(b"first\r\n")
        begun.set()
        rest.append(await reader.read())

    async with bare_server(serve) as url, proxy_here(data_dir, url) as proxy:
        async with connection(proxy, head("PUT /v1/f HTTP/1.1", "Transfer-Encoding: chunked") + b"5\r\nfirst\r\n"):
            await begun.wait()
        assert await until(lambda: rest) == [b""]


async def test_no_pool_holds_back_parallel_streams(proxy, upstream):
    held = upstream.handler = HeldStream()
    async with asyncio.timeout(30):
        replies = await asyncio.gather(*(held.begin(proxy) for _ in range(150)))
    assert proxy.services.open_streams() == 150
    held.go_on.set()
    assert {await reply.content.read() for reply in replies} == {held.LAST}
    await until(lambda: proxy.services.open_streams() == 0)
