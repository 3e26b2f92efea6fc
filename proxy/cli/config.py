"""`tersely config`."""

from pathlib import Path

import click
import orjson

from ...config.options import flattened, load
from .shared import config_option, in_force
from .tables import print_table


@click.command("config")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@config_option
def command(as_json: bool, config: Path | None) -> None:
    """Show each setting, and where its value came from: default, file, environment, or saved through the API.

    Keys are masked.
    """
    startup = load(config)
    active = in_force(startup)
    values = startup.options.model_dump(mode="json") | {"compression": active.settings.model_dump(exclude_none=True)}
    sources = startup.sources | {key: "saved" for key, _ in flattened(active.saved_settings, "compression.")}
    found = {key: {"value": value, "source": sources.get(key, "default")} for key, value in flattened(values)}
    if as_json:
        click.echo(orjson.dumps(found, option=orjson.OPT_INDENT_2))
    else:
        rows = [(key, item["source"], orjson.dumps(item["value"]).decode()) for key, item in found.items()]
        print_table(("setting", "from", "value"), rows)
