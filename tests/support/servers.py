"""A mock upstream and proxies under test, all on loopback."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
from aiohttp import web

from tersely.config.options import load
from tersely.proxy.server.serving import serving

ADMIN_KEY = "admin-key-for-tests-0123456789"
ADMIN = {"Authorization": f"Bearer {ADMIN_KEY}"}
ANTHROPIC = {"anthropic-version": "2023-06-01", "x-api-key": "dummy"}
TERSELY = str(Path(sys.executable).with_name("tersely"))


class Received(NamedTuple):
    method: str
    path: str  # with its query, as sent
    headers: Any
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Upstream:
    """Notes what it receives. Set `handler` to an async function of (request, body) to change its answer."""

    url = ""

    def __init__(self):
        self.received = []

    async def handler(self, request, body):
        return web.json_response({"id": "reply", "usage": {"prompt_tokens": 10, "completion_tokens": 1}})

    @property
    def last(self):
        return self.received[-1]

    async def _handle(self, request):
        body = await request.read()
        self.received.append(Received(request.method, request.raw_path, request.headers, body))
        return await self.handler(request, body)


@contextlib.asynccontextmanager
async def mock_upstream(ssl_context=None):
    upstream = Upstream()
    app = web.Application(client_max_size=1 << 28)
    app.router.add_route("*", "/{path:.*}", upstream._handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, auto_decompress=False, handler_cancellation=True)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    await web.SockSite(runner, listener, ssl_context=ssl_context, backlog=4096).start()
    upstream.url = f"http{'s' * bool(ssl_context)}://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield upstream
    finally:
        await runner.cleanup()


@dataclass
class Proxy:
    url: str
    client: aiohttp.ClientSession  # its base URL is the proxy's
    services: Any = None  # for a proxy in this process
    process: subprocess.Popen | None = None  # for one of its own
    log: Path | None = None

    async def post(self, path, body, headers=None):
        """Send a body (JSON, or bytes) and return the reply, read to its end."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        reply = await self.client.post(path, data=data, headers={"Content-Type": "application/json", **(headers or {})})
        await reply.read()
        return reply

    async def api(self, method, path, body=None, *, status=200):
        async with self.client.request(method, f"/api{path}", json=body, headers=ADMIN) as reply:
            assert reply.status == status, await reply.text()
            return await reply.json() if reply.content_type == "application/json" else await reply.text()

    async def configure(self, **settings):
        return await self.api("PUT", "/settings/compression", settings)


def clean_environment(data_dir, **variables):
    """For a tersely process. It holds no upstream: name one, since the default is a real provider."""
    kept = {name: os.environ[name] for name in ("PATH", "LANG", "SYSTEMROOT") if name in os.environ}
    return {**kept, "DATA_DIR": str(data_dir), "TERSELY_ADMIN_KEY": ADMIN_KEY, **variables}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _client(url):
    return aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())


@contextlib.asynccontextmanager
async def proxy_here(data_dir, upstream, *, env=None, clock=time.time, **options):
    """A proxy in this process. `upstream` is a base URL with its /v1; `options` are fields of `Options`."""
    options = {"port": 0, "drain_seconds": 1, **options}
    startup = load(env=clean_environment(data_dir, **(env or {})), upstream=upstream, **options)
    async with serving(startup, clock=clock) as (url, services), _client(url) as client:
        yield Proxy(url, client, services)


@contextlib.asynccontextmanager
async def proxy_process(data_dir, upstream, *flags, env=None, **popen):
    """`tersely serve` as a user starts it."""
    port = free_port()
    url, log = f"http://127.0.0.1:{port}", Path(f"{data_dir}-{port}.log")
    command = [TERSELY, "serve", "--port", str(port), "--upstream", upstream, *flags]
    with log.open("wb") as output:
        environment = clean_environment(data_dir, **(env or {}))
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, **popen)
    try:
        async with _client(url) as client:
            for _ in range(1500):
                assert process.poll() is None, log.read_text()
                with contextlib.suppress(aiohttp.ClientConnectionError):
                    (await client.get("/healthz")).release()
                    break
                await asyncio.sleep(0.02)
            yield Proxy(url, client, process=process, log=log)
    finally:
        process.kill()
        process.wait()
