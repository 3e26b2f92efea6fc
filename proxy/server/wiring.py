"""The parts of a running proxy, put together once and handed to the routes that need them."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from aiohttp import web

from ...config.options import Startup
from ..settings.active import ActiveSettings
from ..store import open_database
from ..store.database import Database
from ..store.raw_output import RawStore, raw_store
from ..telemetry.recorder import Recorder
from ..upstream.relay import Relay, client_session
from .guard import Guard


@dataclass(frozen=True)
class Services:
    startup: Startup
    guard: Guard
    database: Database
    active: ActiveSettings
    raws: RawStore
    recorder: Recorder
    relay: Relay


SERVICES = web.AppKey("services", Services)


@contextlib.asynccontextmanager
async def open_services(startup: Startup) -> AsyncIterator[Services]:
    options = startup.options
    async with open_database(options) as database, client_session(startup) as session:
        guard, active, raws = Guard(startup), ActiveSettings(startup, database), raw_store(options, database)
        await active.refresh()
        relay = Relay(session, guard.is_ours, options.idle_seconds)
        yield Services(startup, guard, database, active, raws, Recorder(database, raws), relay)


def application(services: Services) -> web.Application:
    """Guarded, and as yet without routes."""
    limit = services.startup.options.max_body_bytes
    app = web.Application(middlewares=[services.guard.middleware], client_max_size=limit)
    app[SERVICES] = services
    return app
