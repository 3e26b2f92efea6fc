"""What several commands share."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

import click

from ...config.options import Startup
from ..live import Live
from ..store import open_database
from ..store.database import Database

config_option = click.option(
    "--config", type=click.Path(path_type=Path, dir_okay=False), help="A TOML file of options (TERSELY_CONFIG)."
)
project_option = click.option(
    "--project", type=click.Path(path_type=Path, exists=True, file_okay=False), help="Load filters from DIR/.rtk."
)


def with_store[T](startup: Startup, work: Callable[[Live, Database], Awaitable[T]], *, create: bool = True) -> T:
    """Work on the store itself. A running proxy sees changes within a second."""

    async def main() -> T:
        async with open_database(startup.options, create=create) as database:
            live = Live(startup, database)
            await live.refresh()
            return await work(live, database)

    return asyncio.run(main())


def in_force(startup: Startup) -> Live:
    """The settings, combos and filters that a proxy started now would use. It makes no store."""

    async def itself(live: Live, database: Database) -> Live:
        return live

    return with_store(startup, itself, create=False)
