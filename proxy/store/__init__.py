"""All that is kept between runs, in SQLite or PostgreSQL. Each query is written once, for both."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...config.errors import InvalidInput
from ...config.options import Options
from .database import Blank, DamagedStore, Database, StoreError
from .migrations import migrate, version_of
from .sqlite import Sqlite

log = logging.getLogger("tersely")


@asynccontextmanager
async def open_database(options: Options, *, create: bool = True) -> AsyncIterator[Database]:
    """Connect, and bring the schema up to date. A store that is not there and is not made reads as empty."""
    database = await _connect(options, create)
    try:
        yield await _migrated(database, create)
    finally:
        await database.close()


async def _connect(options: Options, create: bool) -> Database:
    if not options.database_url:
        return Sqlite(options.data_dir, repairs=create)
    try:
        from .postgres import connect
    except ModuleNotFoundError as error:
        raise InvalidInput("a PostgreSQL URL is set: install tersely with its `postgres` extra, or unset it") from error
    return await connect(options.database_url.get_secret_value())


async def _migrated(database: Database, create: bool) -> Database:
    try:
        if not (create or await version_of(database)):
            return Blank("there is no store yet")
        await migrate(database)
    except DamagedStore as error:
        log.warning("%s; going on without saved settings and stats. `tersely serve` sets the file aside", error)
        return Blank(str(error))
    except StoreError as error:
        if not await version_of(database):
            log.warning("the store cannot be made, so nothing is saved until a restart: %s", error)
            return Blank(str(error))
        if create:
            raise  # to go on without the saved settings would be wrong
    return database
