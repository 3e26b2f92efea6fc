"""`tersely keys …`."""

import sys
from pathlib import Path

import click

from ...config.options import load
from ..admin import keys
from ..admin.keys import KeyAccount, NamedKey
from ..cache.ledger import Ledger
from ..settings.active import ActiveSettings
from ..store.database import Database
from ..telemetry.money import dollars
from ..telemetry.periods import Since
from .shared import config_option, with_store
from .stats import MONEY_HEADINGS, money_cells, period_of, period_options
from .tables import print_table


@click.group("keys", invoke_without_command=True)
@period_options("30d")
@click.option("--json", "as_json", is_flag=True, help="Print what /api/keys returns.")
@config_option
@click.pass_context
def command(context: click.Context, since: Since, time_zone: str | None, as_json: bool, config: Path | None) -> None:
    """Show what each key spent, and its ledger: what each lever saved and cost, and what may still be staked."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"config": config}}
        return
    period = period_of(since, time_zone)
    report = with_store(
        load(config), lambda active, store: keys.key_report(store, period, active.settings.cache_config), create=False
    )
    if as_json:
        click.echo(report.model_dump_json(indent=2))
    elif report.keys:
        _print(report.keys, since)
    else:
        click.echo("No key has been used yet. Run an agent with `tersely wrap`.")


def _print(accounts: list[KeyAccount], since: Since) -> None:
    labels = [f"{each.name} {each.id}".strip() for each in accounts]
    spend = (
        (label, f"{it.requests:,}", *(money_cells(it.money) if it.money or it.requests else ()))
        for label, it in zip(labels, accounts)
    )
    print_table((f"key ({since})", "requests", *MONEY_HEADINGS), spend, numeric=True)
    for label, each in zip(labels, accounts):
        if used := {name: lever for name, lever in each.ledger.items() if lever.saved or lever.cost}:
            rows = [
                (name, dollars(it.saved), dollars(it.cost), dollars(it.saved - it.cost)) for name, it in used.items()
            ]
            click.echo()
            balance = ("balance", "", "", dollars(each.balance))
            print_table((f"ledger of {label}", "saved", "cost", "net"), [*rows, balance], numeric=True)
    if logins := [label for label, each in zip(labels, accounts) if each.money and each.money.at_list_prices]:
        click.echo(f"\nAt list prices, since a subscription paid: {', '.join(logins)}")


@command.command("name")
@click.argument("name")
@click.option("--id", "key_id", metavar="ID", help="The key's id, as `tersely keys` shows it.")
@config_option
def name_key(name: str, key_id: str | None, config: Path | None) -> None:
    """Name a key. Without --id, the key is asked for or read from standard input, and only its hash is stored."""
    startup = load(config)
    api_key = _typed_key() if key_id is None else ""

    async def work(active: ActiveSettings, database: Database) -> NamedKey:
        ledger = await Ledger.opened(database)
        return await keys.name_key(database, ledger, keys.id_of(api_key, ledger) if key_id is None else key_id, name)

    named = with_store(startup, work)
    click.echo(f"{named.id} is now {named.name}")


def _typed_key() -> str:
    """Never an argument, which other users and the shell's history would see."""
    return click.prompt("Key", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()


@command.command("forget")
@click.argument("key_id", metavar="ID")
@config_option
def forget(key_id: str, config: Path | None) -> None:
    """Remove a key's name. Its figures stay."""
    named = with_store(load(config), lambda _, database: keys.forget_name(database, key_id))
    click.echo(f"{named.id} is no longer {named.name}")
