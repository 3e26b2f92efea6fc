"""`tersely serve` as a process: its log, its signals and its workers."""

import asyncio
import contextlib
import json
import os
import signal
import socket

import aiohttp
import psutil
import pytest

from support.conversations import shell
from support.servers import ADMIN_KEY, clean_environment, proxy_process
from support.wire import CHAT, HELLO, READ, TEST_RUN, HeldStream, connection, head, status_of, until
from tersely.config.options import load
from tersely.proxy.server.serving import serving


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def serving_workers(proxy):
    """Those that have opened the store, which they do after taking over their signals."""

    def has_store(child):
        with contextlib.suppress(psutil.NoSuchProcess):  # it may end between two looks
            return any(file.path.endswith("-wal") for file in child.open_files())

    return [child for child in psutil.Process(proxy.process.pid).children() if is_running(child) and has_store(child)]


async def stops_listening(proxy):
    with contextlib.suppress(ConnectionError):
        for _ in range(500):
            async with connection(proxy, b""):
                await asyncio.sleep(0.02)
        return False
    return True


async def exit_code(proxy):
    await until(lambda: proxy.process.poll() is not None)
    return proxy.process.returncode


@pytest.mark.parametrize("log_format", ["text", "json"])
async def test_a_request_is_one_log_line_and_no_content_or_key_is_kept(data_dir, upstream, log_format):
    steps = [READ, TEST_RUN, shell("psql postgresql://app:hidden-1@db/app", "hidden-2")]
    keys = {"x-tersely-key": "hidden-3", "Authorization": "Bearer hidden-4"}
    env = {"TERSELY_API_KEY": "hidden-3", "TERSELY_COMPRESSION": '{"defaultMode": "stacked"}'}
    async with proxy_process(data_dir, upstream.url, "--log-format", log_format, env=env) as proxy:
        await proxy.post(f"{CHAT.path}?key=hidden-5", CHAT.body(steps, model="claude\nforged"), keys)
        await proxy.post("/v1/embeddings", HELLO, {"x-tersely-key": "hidden-6"})
        assert await status_of(proxy, head("GET /v1/models HTTP/1.1", "Authorization: Bearer hidden-7\x01")) == 400
        proxy.process.terminate()
        assert await exit_code(proxy) == 0
    log = proxy.log.read_text()
    (line,) = [line for line in log.splitlines() if "chat/completions" in line]
    assert all(part in line for part in (" 200 ", "claude?forged", "stacked", "tokens", "billed 10"))
    assert " 401 " in log
    if log_format == "json":
        (row,) = [row for row in map(json.loads, log.splitlines()) if "route" in row]
        assert (row["status"], row["usage"]["inputTokens"], row["stats"]["mode"]) == (200, 10, "stacked")
    kept = log.encode() + b"".join(path.read_bytes() for path in data_dir.rglob("*") if path.is_file())
    assert [word for word in ("hidden", "transform_item", "passed in", ADMIN_KEY) if word.encode() in kept] == []
    assert data_dir.stat().st_mode & 0o077 == 0


async def test_sigterm_lets_streams_and_uploads_finish(data_dir, upstream):
    held = upstream.handler = HeldStream()
    begun = head(f"POST {CHAT.path} HTTP/1.1", f"Content-Length: {len(HELLO)}") + HELLO[:9]
    async with proxy_process(data_dir, upstream.url) as proxy, connection(proxy, begun) as (reader, writer):
        reply = await held.begin(proxy)
        proxy.process.terminate()
        assert await stops_listening(proxy)
        writer.write(HELLO[9:])
        await reader.readuntil(held.FIRST)
        held.go_on.set()
        assert await reply.content.read() == held.LAST
        assert (await reader.read()).endswith(held.LAST + b"\r\n0\r\n\r\n")
        assert await exit_code(proxy) == 0
    assert proxy.log.read_text().count("chat/completions 200") == 2


async def test_a_stream_that_outlasts_the_drain_is_cut(data_dir, upstream):
    held = upstream.handler = HeldStream()
    async with proxy_process(data_dir, upstream.url, env={"TERSELY_DRAIN_SECONDS": "0.2"}) as proxy:
        reply = await held.begin(proxy)
        proxy.process.terminate()
        with pytest.raises(aiohttp.ClientPayloadError):
            await reply.read()
        assert await exit_code(proxy) == 0
    assert "drainSeconds" in proxy.log.read_text()


@pytest.mark.parametrize("workers", ["1", "2"])
async def test_a_second_signal_stops_at_once(data_dir, upstream, workers):
    held = upstream.handler = HeldStream()
    async with proxy_process(data_dir, upstream.url, "--workers", workers) as proxy:
        reply = await held.begin(proxy)
        proxy.process.terminate()
        assert await stops_listening(proxy)
        proxy.process.terminate()
        await exit_code(proxy)
        with pytest.raises(aiohttp.ClientPayloadError):
            await reply.read()


async def test_workers_serve_are_replaced_and_drain_when_their_group_is_signalled(data_dir, upstream):
    held = upstream.handler = HeldStream()
    async with proxy_process(data_dir, upstream.url, "--workers", "2", start_new_session=True) as proxy:
        await until(lambda: len(serving_workers(proxy)) == 2)
        killed, survivor = serving_workers(proxy)
        killed.kill()
        await until(lambda: len(set(serving_workers(proxy)) - {killed}) == 2)
        await proxy.client.close()
        proxy.client = aiohttp.ClientSession(proxy.url)
        async with proxy.client:
            replies = []
            for worker in serving_workers(proxy):
                worker.suspend()  # so that the other must take this one
                try:
                    replies.append(await asyncio.wait_for(held.begin(proxy), 20))
                finally:
                    worker.resume()
            family = psutil.Process(proxy.process.pid).children()
            survivor.terminate()  # systemd signals each process, and the supervisor does again
            await asyncio.sleep(0.1)
            os.killpg(proxy.process.pid, signal.SIGTERM)
            assert await stops_listening(proxy)
            held.go_on.set()
            assert [await reply.content.read() for reply in replies] == [held.LAST] * 2
        assert await exit_code(proxy) == 0
        await until(lambda: not any(map(is_running, family)))
    log = proxy.log.read_text()
    assert (log.count("starting another"), log.count("chat/completions 200"), "Traceback" in log) == (1, 2, False)


async def test_workers_end_with_a_killed_supervisor(data_dir, upstream):
    async with proxy_process(data_dir, upstream.url, "--workers", "2") as proxy:
        family = psutil.Process(proxy.process.pid).children()
    assert len(family) >= 2
    await until(lambda: not any(map(is_running, family)))


@pytest.mark.parametrize("ticks", range(4))
async def test_a_connection_that_arrives_as_the_proxy_stops_is_not_left_half_made(data_dir, upstream, ticks):
    loop, faults = asyncio.get_running_loop(), []
    loop.set_debug(True)  # otherwise asyncio keeps such a fault to itself
    loop.set_exception_handler(lambda _, context: faults.append(context["message"]))
    startup = load(env=clean_environment(data_dir), upstream=upstream.url, port=0, drain_seconds=1)
    with socket.socket() as late:
        async with serving(startup) as (url, _):
            late.connect(("127.0.0.1", int(url.rpartition(":")[2])))
            for _ in range(ticks):
                await asyncio.sleep(0)
    assert faults == []
