"""What several commands share."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import click

from ...config.options import Startup
from ..settings.active import ActiveSettings
from ..store import open_database
from ..store.database import Database

TERSELY = (sys.executable, "-P", "-m", "tersely.proxy.cli")  # starts this installation, whatever is on PATH

config_option = click.option(
    "--config", type=click.Path(path_type=Path, dir_okay=False), help="A TOML file of options (TERSELY_CONFIG)."
)
project_option = click.option(
    "--project", type=click.Path(path_type=Path, exists=True, file_okay=False), help="Load filters from DIR/.rtk."
)


def with_store[T](
    startup: Startup, work: Callable[[ActiveSettings, Database], Awaitable[T]], *, create: bool = True
) -> T:
    """Work on the store itself. A running proxy sees changes within a second."""

    async def main() -> T:
        async with open_database(startup.options, create=create) as database:
            active = ActiveSettings(startup, database)
            await active.refresh()
            return await work(active, database)

    return asyncio.run(main())


def in_force(startup: Startup) -> ActiveSettings:
    """The settings, combos and filters that a proxy started now would use. It makes no store."""

    async def itself(active: ActiveSettings, database: Database) -> ActiveSettings:
        return active

    return with_store(startup, itself, create=False)
