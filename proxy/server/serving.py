"""Builds the application and serves it until told to stop."""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any

from aiohttp import web

from ...config.errors import InvalidInput
from ...config.options import Options, Startup
from ...engines.model.tokens import tokenizer
from ..admin import api, dashboard, metrics
from ..forward.compressor import Compressor
from ..forward.forwarder import Forwarder
from ..store import journal
from ..store.database import StoreError
from ..telemetry import totals as requests
from ..upstream.routing import Router
from .collector import Collector
from .guard import check_exposure
from .wiring import Services, application, open_services

log = logging.getLogger("tersely")

_REFRESH_SECONDS = 0.5
_CATCH_UP_SECONDS = 2
_PURGE_SECONDS = 600


def listen(options: Options) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        return socket.create_server((options.host, options.port), family=family, backlog=4096)
    except OSError as error:
        raise InvalidInput(f"cannot listen on {options.host}:{options.port}: {error.strerror}") from error


@contextlib.asynccontextmanager
async def serving(startup: Startup, listener: socket.socket | None = None) -> AsyncIterator[tuple[str, Services]]:
    """Yield the proxy's URL and its parts. Leaving waits for open streams, then stores the last stats."""
    options = startup.options
    check_exposure(startup)
    router = Router(startup)
    async with open_services(startup) as services:
        active = services.active
        compressor = Compressor(active, services.database, options.memo_megabytes << 20)
        forwarder = Forwarder(options, active, router, compressor, services.relay, services.recorder)
        runner = web.AppRunner(
            _routed(services, forwarder),
            access_log=None,
            handler_cancellation=True,  # a client that leaves closes the upstream
            auto_decompress=False,
            shutdown_timeout=options.drain_seconds,
            max_field_size=1 << 16,
        )
        listener = listener or listen(options)
        await runner.setup()
        chores = [
            asyncio.create_task(services.recorder.run()),
            asyncio.create_task(_every(_REFRESH_SECONDS, "reloading settings", active.refresh, _REFRESH_SECONDS)),
            asyncio.create_task(_every(_CATCH_UP_SECONDS, "writing the journal", compressor.catch_up, 0)),
            asyncio.create_task(_every(_PURGE_SECONDS, "purging old data", lambda: purge(services), 5)),
        ]
        try:
            await web.SockSite(runner, listener, backlog=4096).start()
            yield options.model_copy(update={"port": listener.getsockname()[1]}).local_url, services
        finally:
            await _drain(runner, forwarder, options.drain_seconds)
            for chore in chores:
                chore.cancel()
            await asyncio.wait(chores)
            await services.recorder.flush()


async def _drain(runner: web.AppRunner, forwarder: Forwarder, seconds: float) -> None:
    """aiohttp's own shutdown stops reading bodies that are under way, and waits for twice its timeout."""
    deadline = asyncio.get_running_loop().call_later(seconds, _cut_connections, runner)
    for site in runner.sites:
        await site.stop()
    while forwarder.is_receiving:
        await asyncio.sleep(0.02)
    await runner.cleanup()
    deadline.cancel()


def _cut_connections(runner: web.AppRunner) -> None:
    log.warning("drainSeconds have passed; cutting what is still open")
    for connection in runner.server.connections if runner.server else ():
        if connection.transport:
            connection.transport.abort()


def _routed(services: Services, forwarder: Forwarder) -> web.Application:
    app = application(services)
    app.router.add_route("*", "/v1/{route:.*}", forwarder.handle)
    app.router.add_route("*", "/c/{combo}/v1/{route:.*}", forwarder.handle)
    app.router.add_get("/healthz", _health)
    app.router.add_get("/metrics", metrics.handle)
    app.add_routes([*api.routes(), *dashboard.routes()])
    return app


async def _health(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok", "service": "tersely"})


async def purge(services: Services) -> None:
    options = services.startup.options
    await services.raws.purge(services.active.settings.rtk_config)
    services.recorder.forget_retained()
    await journal.purge(services.database, options.journal_days, options.journal_megabytes)
    await requests.purge(services.database)


async def _every(seconds: float, what: str, chore: Callable[[], Awaitable[None]], first_after: float) -> None:
    last_failure = ""
    await asyncio.sleep(first_after)
    while True:
        try:
            await chore()
            last_failure = ""
        except (StoreError, OSError, InvalidInput) as error:
            if str(error) != last_failure:
                log.warning("%s failed: %s", what, error)
            last_failure = str(error)
        await asyncio.sleep(seconds)


async def serve_until_signalled(
    startup: Startup, shared_listener: socket.socket | None, on_ready: Callable[[str], None]
) -> None:
    """The first SIGTERM or SIGINT drains open streams; a second ends the process at once.

    A worker leaves the second to its supervisor: a signal to their group reaches the worker twice.
    """
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_signal(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_IGN if shared_listener else signal.SIG_DFL)
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    async with serving(startup, shared_listener) as (url, services):
        on_ready(url)
        tokenizer()
        services.active.catalogue.warm()
        collecting = asyncio.create_task(Collector().run(lambda: not services.relay.open_streams))
        await stop.wait()
        collecting.cancel()
        if services.relay.open_streams:
            log.info("waiting for %d open streams; signal again to stop at once", services.relay.open_streams)


def run[T](main: Coroutine[Any, Any, T]) -> T:
    """Run a server process's main coroutine, on uvloop where there is one."""
    sys.setswitchinterval(0.001)  # the loop waits this long at most for a thread that compresses
    if sys.platform == "win32":
        return asyncio.run(main)
    import resource

    import uvloop

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # each stream takes two sockets
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (10240 if most_files < 0 else most_files, most_files))
    return uvloop.run(main)
