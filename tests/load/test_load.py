"""The proxy under load, as a process. Quick and untimed by default; at full size, with its measurements:

LOAD=full pytest -n0 tests/load -s
"""

import asyncio
import gzip
import itertools
import json
import os
import random
import resource
import time
from compression import zstd

import brotli
import psutil
import pytest
import pytest_asyncio

from support.conversations import numbered, pytest_log, read, results_of, shell, source_file
from support.servers import mock_upstream, proxy_process
from support.wire import CHAT, HELLO, READ, answering, connection, head, open_stream, status_of, until

FULL = os.environ.get("LOAD") == "full"
MB = 1 << 20
_SCOPE = "function" if FULL else "module"  # a measurement wants a fresh process
pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope=_SCOPE, loop_scope="module")
async def servers(tmp_path_factory):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096 if most_files < 0 else most_files, most_files))
    folder, small_memo = tmp_path_factory.mktemp("load") / "d", {"TERSELY_MEMO_MEGABYTES": "16"}  # so that it fills
    async with mock_upstream() as upstream, proxy_process(folder, upstream.url, env=small_memo) as proxy:
        await proxy.post(CHAT.path, CHAT.body([READ]))
        yield proxy, upstream, psutil.Process(proxy.process.pid)


def megabytes(process):
    return process.memory_info().rss // MB


def sockets(process):
    return len(process.net_connections())


def report(what, **figures):
    print(f"\n{what}:", ", ".join(f"{name} {value}" for name, value in figures.items()))


async def test_many_open_streams_each_get_their_own_bytes(servers):
    proxy, upstream, process = servers
    count = 1000 if FULL else 120
    all_open, before = asyncio.Barrier(count + 1), megabytes(process)

    def chunks(number):
        generator = random.Random(number)
        return [generator.randbytes(generator.randrange(1, 2000)) for _ in range(50 if FULL else 5)]

    async def stream(request, body):
        response = await open_stream(request)
        await all_open.wait()
        for chunk in chunks(json.loads(body)["seed"]):
            await response.write(chunk)
            await asyncio.sleep(0)
        return response

    async def is_right(number):
        async with proxy.client.post(CHAT.path, json=CHAT.body([READ], seed=number)) as reply:
            return await reply.read() == b"".join(chunks(number))

    upstream.handler, began = stream, time.perf_counter()
    async with asyncio.timeout(120):
        replies = asyncio.gather(*map(is_right, range(count)))
        await all_open.wait()
        while_open = megabytes(process)
        assert all(await replies)
    report("open streams", count=count, seconds=round(time.perf_counter() - began, 1), MB=(before, while_open))


async def test_many_requests_leave_no_memory_or_socket_behind(servers):
    proxy, upstream, process = servers
    rounds, each, parallel = (15, 2000, 20) if FULL else (2, 100, 5)
    numbers, before = itertools.count(), sockets(process)

    async def answer(request, body):
        upstream.received.clear()
        response = await open_stream(request)
        await response.write(b"first")
        if request.query["end"] == "upstream":
            request.transport.close()
        elif request.query["end"] == "client":
            await asyncio.Event().wait()
        return response

    async def ask():
        for number in itertools.islice(numbers, each // parallel):
            end = {0: "client", 1: "upstream"}.get(number % 11, "well")
            body = json.dumps(CHAT.body([read("/a.py", numbered(source_file(name=f"n{number}")))])).encode()
            sent = head(f"POST {CHAT.path}?end={end} HTTP/1.1", f"Content-Length: {len(body)}", "Connection: close")
            async with connection(proxy, sent + body) as (reader, _):
                assert (await reader.readline()).startswith(b"HTTP/1.1 200")
                assert end == "client" or (await reader.read()).endswith(b"0\r\n\r\n") == (end == "well")

    upstream.handler, memory, began = answer, [], time.perf_counter()
    for _ in range(rounds):
        await asyncio.gather(*(ask() for _ in range(parallel)))
        memory.append(megabytes(process))
    seconds = round(time.perf_counter() - began)
    await until(lambda: sockets(process) <= before + parallel)  # idle connections to the upstream stay for a while
    report("requests", count=rounds * each, seconds=seconds, MB=memory, sockets=(before, sockets(process)))
    assert memory[-1] - max(memory[: -10 if FULL else -1]) < 20  # the memo has filled before the last 20,000


async def test_a_slow_reader_holds_a_bounded_buffer(servers):
    proxy, upstream, process = servers
    total, written, before = (1024 if FULL else 96), 0, megabytes(process)

    async def flood(request, body):
        nonlocal written
        response = await open_stream(request)
        for written in range(1, total + 1):  # noqa: B007
            await response.write(b"x" * MB)  # one event, which never ends
        return response

    upstream.handler = flood
    async with proxy.client.post(CHAT.path, data=HELLO) as reply:
        for received in range(1024, 102_400 if FULL else 7000, 1024):  # noqa: B007
            await reply.content.readexactly(1024)
            await asyncio.sleep(0.05)
        ahead, held = written, megabytes(process) - before
        async for chunk in reply.content.iter_any():
            received += len(chunk)
    report("slow reader", upstream_ahead_MB=ahead, held_MB=held, after_all_MB=megabytes(process) - before)
    assert (received, ahead < 64, held < 16) == (total * MB, True, True)


def long_conversation(size, lines):
    steps = []
    while size > 0:
        name = f"part{len(steps)}"
        steps += [
            read(f"/app/{name}.py", numbered(source_file(lines, name))),
            shell(f"pytest -v {name}", pytest_log(lines // 2).replace("case", name)),
        ]
        size -= len(steps[-1].output) + len(steps[-2].output)
    return json.dumps(CHAT.body(steps)).encode()


@pytest.mark.parametrize("lines", [30, 400, 20_000] if FULL else [400])
async def test_streams_flow_while_a_long_conversation_is_compressed(servers, lines):
    proxy, upstream, process = servers
    body, done = long_conversation(30 * MB if FULL else 2 * MB, lines), asyncio.Event()

    async def answer(request, received):
        response = await open_stream(request)
        while received == HELLO and not done.is_set():
            await response.write(b".")
            await asyncio.sleep(0.005)
        return response

    async def gaps_of(reply):
        times = [time.perf_counter() async for _ in reply.content.iter_any()]
        return sorted(round(1000 * (later - earlier)) for earlier, later in itertools.pairwise(times))

    upstream.handler = answer
    direct = f"{upstream.url}/control"  # shows what the machine and this process add
    streams = [asyncio.create_task(gaps_of(await proxy.client.post(url, data=HELLO))) for url in (CHAT.path, direct)]
    began = time.perf_counter()
    async with connection(proxy, head(f"POST {CHAT.path} HTTP/1.1", f"Content-Length: {len(body)}"), 600) as (
        reader,
        writer,
    ):
        for start in range(0, len(body), MB):
            writer.write(body[start : start + MB])
            await writer.drain()
        assert b" 200 " in await reader.readline()
    seconds = round(time.perf_counter() - began, 1)
    await asyncio.sleep(5 if FULL else 0)  # its stats are counted afterwards
    done.set()
    through, control = await asyncio.gather(*streams)
    what = f"{len(body) // MB} MB in results of {lines} lines"
    report(what, seconds=seconds, longest_gaps_ms=through[-3:], direct_ms=control[-3:], MB=megabytes(process))
    assert len(through) > 5
    assert len(results_of(upstream.last.json)) == len(results_of(json.loads(body)))
    assert len(upstream.last.body) < len(body)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
async def test_bombs_and_oversized_bodies_are_refused_or_passed_on_under_a_memory_cap(servers):
    proxy, upstream, process = servers
    upstream.handler, size = answering(), (1024 if FULL else 70) * MB
    zeros = bytes(size)
    bombs = {"gzip": gzip.compress(zeros, 1), "br": brotli.compress(zeros, quality=1), "zstd": zstd.compress(zeros)}
    cap = process.memory_info().data + 400 * MB
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))

    async def chunks():
        for _ in range(size // MB):
            yield zeros[:MB]

    cases = {name: (bomb, {"Content-Encoding": name}, 413) for name, bomb in bombs.items()}
    cases |= {"chunked": (chunks(), {}, 413), "nested": (b'{"messages":[{"a":' + b"[" * 3_000_000, {}, 200)}
    cases["tiny items"] = gzip.compress(b'{"messages":[' + b"{}," * (20 * MB), 1), {"Content-Encoding": "gzip"}, 200
    milliseconds = {}
    for name, (data, headers, status) in cases.items():
        began = time.perf_counter()
        async with proxy.client.post(CHAT.path, data=data, headers=headers) as reply:
            milliseconds[name] = round(1000 * (time.perf_counter() - began))
            assert reply.status == status, name
    assert await status_of(proxy, head(f"POST {CHAT.path} HTTP/1.1", f"Content-Length: {size}")) == 413
    assert (await proxy.post(CHAT.path, HELLO)).status == 200
    report("refusals in ms", **milliseconds, MB_afterwards=megabytes(process))
