"""The dashboard and its API without a proxy. No route here leads to an upstream."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from aiohttp import web

from ...config.options import Startup
from .wiring import application, open_services


@contextlib.asynccontextmanager
async def serving_alone(startup: Startup) -> AsyncIterator[str]:
    """Yield the URL, on a free loopback port whatever address the proxy is set to."""
    options = startup.options.model_copy(update={"host": "127.0.0.1"})
    async with open_services(replace(startup, options=options)) as services:
        runner = web.AppRunner(application(services), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, options.host, 0).start()
            yield f"http://{options.host}:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()
