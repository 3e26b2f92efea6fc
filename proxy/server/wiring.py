"""The one place where the parts of a proxy are put together."""

import contextlib
import time
from collections.abc import AsyncIterator, Callable

from aiohttp import web

from ...config.keys import OwnKeys
from ...config.options import Startup
from ..admin import api, dashboard
from ..admin.services import SERVICES, Services
from ..cache.ledger import Ledger
from ..cache.lessons import Lessons
from ..cache.marking import Marker
from ..cache.refresher import Refresher, Surroundings
from ..conversations.tracker import Tracker
from ..forward.caching import CacheStage
from ..forward.forwarder import Forwarder
from ..forward.preparer import Preparer
from ..forward.recorder import Recorder
from ..forward.retainer import Retainer
from ..forward.texts import TextStage
from ..forward.tools import ToolStage
from ..forward.work import Work
from ..journal.journal import Journal
from ..settings.active import ActiveSettings
from ..store import open_database
from ..store.raw_output import raw_store
from ..telemetry.comparisons import Comparisons
from ..upstream.client import UpstreamClient
from ..upstream.routing import Router
from .guard import Guard
from .relay import Relay


@contextlib.asynccontextmanager
async def open_services(
    startup: Startup, relay: Relay | None = None, clock: Callable[[], float] = time.time
) -> AsyncIterator[Services]:
    options, relay = startup.options, relay or Relay()
    capacity, router = options.memo_megabytes << 20, Router(startup)
    async with contextlib.AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(options))
        keys, active, raws = OwnKeys(options), ActiveSettings(startup, database), raw_store(options, database)
        await active.refresh()
        client = await stack.enter_async_context(contextlib.aclosing(UpstreamClient(startup, keys)))
        work = stack.enter_context(contextlib.closing(Work()))
        tracker, ledger, lessons = Tracker(database), await Ledger.opened(database), Lessons(database)
        journal, retainer, tools = Journal(database, capacity), Retainer(raws), ToolStage(database, tracker)
        await tools.reload()
        comparisons = Comparisons(options, database)
        recorder = Recorder(database, active, tracker, ledger, comparisons, work)
        around = Surroundings(
            client, ledger, lessons, tracker, active.cache_config, recorder.record, recorder.flush, clock
        )
        refresher = Refresher(around, capacity)
        texts = TextStage(journal, retainer, work, capacity)
        cache = CacheStage(Marker(ledger, lessons), refresher, ledger, lessons)
        preparer = Preparer(options, active, router, client, tracker, ledger, texts, work)
        # Stages on the whole request, in their order.
        forwarder = Forwarder(preparer, texts, (tools, cache), client, recorder, work, clock)
        yield Services(
            *(startup, keys, database, active, raws, retainer, ledger, lessons, journal, tools, recorder, refresher),
            *(client, forwarder, comparisons, lambda: relay.open_streams),
        )


def application(services: Services) -> web.Application:
    """Guarded, with the management API and the dashboard. No route of it leads to an upstream."""
    options = services.startup.options
    guard = Guard(services.keys, on_loopback=options.on_loopback)
    app = web.Application(middlewares=[guard.middleware], client_max_size=options.max_body_bytes)
    app[SERVICES] = services
    app.add_routes([*api.routes(), *dashboard.routes()])
    return app
