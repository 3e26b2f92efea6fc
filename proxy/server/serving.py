"""Builds the application and serves it until told to stop."""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from aiohttp import web

from ...config.errors import InvalidInput
from ...config.options import Options, Startup
from ..admin import metrics
from ..admin.services import Services
from . import health
from .chores import doing_chores
from .collector import Collector
from .guard import check_exposure
from .proxying import ROUTE, Proxying
from .relay import Relay
from .warmup import warm_up
from .wiring import application, open_services

log = logging.getLogger("tersely")


def listen(options: Options) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        return socket.create_server((options.host, options.port), family=family, backlog=4096)
    except OSError as error:
        raise InvalidInput(f"cannot listen on {options.host}:{options.port}: {error.strerror}") from error


@contextlib.asynccontextmanager
async def serving(
    startup: Startup, listener: socket.socket | None = None, clock: Callable[[], float] = time.time
) -> AsyncIterator[tuple[str, Services]]:
    """Yield the proxy's URL and its parts. Leaving waits for open streams, then stores the last stats."""
    options, relay = startup.options, Relay()
    check_exposure(startup)
    async with open_services(startup, relay, clock) as services, doing_chores(services):
        proxying = Proxying(services.forwarder, relay, options.max_body_bytes, clock)
        runner = web.AppRunner(
            _routed(services, proxying),
            access_log=None,
            handler_cancellation=True,  # a client that leaves closes the upstream
            auto_decompress=False,
            shutdown_timeout=options.drain_seconds,
            max_field_size=1 << 16,
        )
        listener = listener or listen(options)
        await runner.setup()
        try:
            await web.SockSite(runner, listener, backlog=4096).start()
            yield options.model_copy(update={"port": listener.getsockname()[1]}).local_url, services
        finally:
            services.refresher.stop()
            await _stop_accepting(listener)
            await _drain(runner, proxying, options.drain_seconds)


async def _stop_accepting(listener: socket.socket) -> None:
    """asyncio sets a connection up one step after it accepts it, and fails if the server has closed in between."""
    with contextlib.suppress(NotImplementedError):  # Windows accepts in one step
        asyncio.get_running_loop().remove_reader(listener)
    await asyncio.sleep(0)


async def _drain(runner: web.AppRunner, proxying: Proxying, seconds: float) -> None:
    """aiohttp's own shutdown stops reading bodies that are under way, and waits for twice its timeout."""
    deadline = asyncio.get_running_loop().call_later(seconds, _cut_connections, runner)
    for site in runner.sites:
        await site.stop()
    while proxying.is_receiving:
        await asyncio.sleep(0.02)
    await runner.cleanup()
    deadline.cancel()


def _cut_connections(runner: web.AppRunner) -> None:
    log.warning("drainSeconds have passed; cutting what is still open")
    for connection in runner.server.connections if runner.server else ():
        if connection.transport:
            connection.transport.abort()


def _routed(services: Services, proxying: Proxying) -> web.Application:
    app = application(services)
    app.router.add_get(health.PATH, _health)
    app.router.add_get("/api/hello", _health)  # Claude Code opens its connection with this
    app.router.add_get("/metrics", metrics.handle)
    app.router.add_route("*", ROUTE, proxying.handle)
    return app


async def _health(request: web.Request) -> web.Response:
    return web.json_response(health.REPLY)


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
        warm_up(services.active)
        collecting = asyncio.create_task(Collector().run(lambda: not services.open_streams()))
        await stop.wait()
        collecting.cancel()
        if services.open_streams():
            log.info("waiting for %d open streams; signal again to stop at once", services.open_streams())


def run[T](main: Coroutine[Any, Any, T]) -> T:
    """Run a server process's main coroutine."""
    sys.setswitchinterval(0.001)  # the loop waits this long at most for a thread that compresses
    if sys.platform != "win32":
        import resource

        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # each stream takes two sockets
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (10240 if most_files < 0 else most_files, most_files))
    return asyncio.run(main)
