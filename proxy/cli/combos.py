"""`tersely combos …`."""

from pathlib import Path
from typing import BinaryIO

import click
import orjson

from ...config.combos import Combo
from ...config.errors import InvalidInput
from ...config.model import Json
from ...config.options import load
from ...config.settings import MODES
from .shared import config_option, in_force, with_store
from .tables import print_table


@click.group("combos", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List and change combos. A request picks one by its model name, or by the base URL /c/NAME/v1."""
    if context.invoked_subcommand is None:
        context.invoke(list_combos)


@command.command("list")
@config_option
def list_combos(config: Path | None) -> None:
    """List the combos."""
    combos = in_force(load(config)).combos.values()
    if not combos:
        click.echo("There are no combos. Try: tersely combos set thrifty --mode aggressive")
        return
    rows = [(combo.combo, _route(combo), orjson.dumps(combo.compression or {}).decode()) for combo in combos]
    print_table(("combo", "targets", "compression"), rows)


@command.command("show")
@click.argument("name")
@config_option
def show(name: str, config: Path | None) -> None:
    """Print a combo as JSON."""
    click.echo(in_force(load(config)).combo(name).model_dump_json(indent=2, exclude_none=True))


@command.command("set")
@click.argument("name")
@click.option("--mode", type=click.Choice(MODES), help="One mode from the first message.")
@click.option("--engine", type=click.Choice(["rtk", "caveman", "fold"]), help="One engine from the first message.")
@click.option("--intensity", help="That engine's intensity.")
@click.option("--target", "targets", multiple=True, metavar="[UPSTREAM][=MODEL]", help="Repeat it for fallbacks.")
@click.option("--from", "file", type=click.File("rb"), help="A combo as JSON, under the flags.")
@config_option
def set_combo(
    name: str,
    mode: str | None,
    engine: str | None,
    intensity: str | None,
    targets: tuple[str, ...],
    file: BinaryIO | None,
    config: Path | None,
) -> None:
    """Save a combo, in place of any of that name."""
    if (mode and engine) or (intensity and not engine):
        raise click.UsageError("give --mode, or --engine with its --intensity")
    fields = {**(_read(file) if file else {}), "combo": name}
    if mode:
        fields["compression"] = {"defaultMode": mode, "autoTriggerMode": mode}
    if engine:
        fields["compression"] = {"engine": engine, **({"intensity": intensity} if intensity else {})}
    if targets:
        pairs = (target.partition("=")[::2] for target in targets)
        fields["routing"] = {"targets": [{"upstream": host or None, "model": model or None} for host, model in pairs]}
    combo = Combo.parse(fields)
    with_store(load(config), lambda active, _: active.save_combo(combo))
    click.echo(combo.model_dump_json(indent=2, exclude_none=True))


@command.command("delete")
@click.argument("name")
@config_option
def delete(name: str, config: Path | None) -> None:
    """Delete a saved combo."""
    with_store(load(config), lambda active, _: active.delete_combo(name))
    click.echo(f"deleted {name}")


def _route(combo: Combo) -> str:
    targets = combo.routing.targets if combo.routing else []
    return ", ".join(f"{t.upstream or 'default'}{f'={t.model}' if t.model else ''}" for t in targets) or "default"


def _read(file: BinaryIO) -> Json:
    try:
        return dict(orjson.loads(file.read().decode("utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"{file.name}: not a JSON object in UTF-8: {error}") from error
