"""`tersely raw`."""

from pathlib import Path

import click

from ...config.options import load
from ..settings.active import ActiveSettings
from ..store.database import Database
from ..store.raw_output import is_raw_id, raw_store, read_raw_output
from ..telemetry.comparisons import Comparisons
from .shared import config_option, with_store


@click.command("raw")
@click.argument("raw_id", metavar="ID", required=False)
@click.option("--purge", is_flag=True, help="Delete every retained original instead.")
@config_option
def command(raw_id: str | None, purge: bool, config: Path | None) -> None:
    """Print the retained original of a shortened result, with its secrets redacted."""
    if purge == bool(raw_id) or not (purge or is_raw_id(raw_id or "")):
        raise click.UsageError("give either an ID of 24 hex digits, or --purge")
    startup = load(config)
    options = startup.options

    async def work(active: ActiveSettings, database: Database) -> str | None:
        store = raw_store(options, database)
        if purge:
            await Comparisons(options, database).purge(None)
        return await (store.read(raw_id) if raw_id else store.purge(None))

    # An agent's sandbox may let it read the data folder but not open the database there.
    if raw_id and not options.database_url:
        text = read_raw_output(raw_id, options.data_dir)
    else:
        text = with_store(startup, work, create=False)
    if raw_id and text is None:
        raise click.ClickException("nothing is retained under this id; run the command again with `# tersely:raw`")
    click.echo((text or "").encode(), nl=False)
