"""What a running proxy does by itself."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from ...config.errors import InvalidInput
from ..admin.services import Services
from ..cache import ledger
from ..conversations import conversation
from ..store import expiry, journal
from ..store.database import StoreError
from ..telemetry import tool_use, totals

log = logging.getLogger("tersely")

_RELOAD_SECONDS = 0.5
_CATCH_UP_SECONDS = 2
_PURGE_SECONDS, _FIRST_PURGE_SECONDS = 600, 5


@contextlib.asynccontextmanager
async def doing_chores(services: Services) -> AsyncIterator[None]:
    """Leaving stores the last stats and journal rows."""
    chores = (
        services.recorder.run(),
        services.refresher.run(),
        _every(_RELOAD_SECONDS, "reloading settings", lambda: _reload(services), 0),
        _every(_CATCH_UP_SECONDS, "writing the journal", services.journal.write, 0),
        _every(_PURGE_SECONDS, "purging old data", lambda: purge(services), _FIRST_PURGE_SECONDS),
    )
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await services.recorder.flush()
        with contextlib.suppress(StoreError):
            await services.journal.write()


async def _reload(services: Services) -> None:
    await services.active.refresh()
    await services.lessons.reload()
    await services.tools.reload()


async def purge(services: Services) -> None:
    options, database = services.startup.options, services.database
    await services.raws.purge(services.active.settings.rtk_config)
    await services.comparisons.purge(services.active.settings.rtk_config)
    services.retainer.forget()
    now = await expiry.trusted_time(database, time.time())
    await journal.purge(database, now, options.journal_days, options.journal_megabytes)
    await conversation.purge(database, now, options.journal_days)
    for table in (totals, ledger, tool_use):
        await table.purge(database, now)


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
