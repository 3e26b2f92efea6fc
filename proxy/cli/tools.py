"""`tersely tools …`."""

import shlex
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import click

from ...config.options import load
from ..admin import hiding
from ..settings.active import ActiveSettings
from ..store.database import Database
from ..telemetry.money import dollars
from ..telemetry.tool_names import matcher
from ..telemetry.tool_report import IDLE_CONVERSATIONS, IDLE_DAYS, AgentCost, Carried, Thresholds, Tools, tool_report
from .shared import config_option, with_store
from .tables import counted, print_section, print_table

_HEADINGS = ("tokens", "cost", "calls", "last called", "")
_MOST_ROWS = 60
_APPLIES = "Conversations that are under way keep their tools."

_combo_option = click.option("--combo", metavar="NAME", help="For this combo, and not for the settings.")


def _idle_options[F: Callable[..., None]](command: F) -> F:
    def option(name: str, values: click.IntRange, default: int, text: str) -> Callable[[F], F]:
        return click.option(name, type=values, metavar="N", default=default, show_default=True, help=text)

    days = option("--days", click.IntRange(0, 36500), IDLE_DAYS, "And over this many days.")
    uncalled = "Suggest what went uncalled in this many conversations."
    return option("--conversations", click.IntRange(1), IDLE_CONVERSATIONS, uncalled)(days(command))


@click.group("tools", invoke_without_command=True)
@_idle_options
@_combo_option
@click.option("--json", "as_json", is_flag=True, help="Print what /api/analytics/tools returns.")
@config_option
@click.pass_context
def command(
    context: click.Context, conversations: int, days: int, combo: str | None, as_json: bool, config: Path | None
) -> None:
    """Show what each tool and MCP server costs to carry, and suggest those to hide."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: context.params}
        return
    idle = Thresholds(conversations, days)
    report = with_store(
        load(config), lambda active, store: tool_report(store, hiding.tools_config(active, combo), idle), create=False
    )
    if as_json:
        click.echo(report.model_dump_json(indent=2))
        return
    for agent in report.agents:
        _print_agent(agent, report)
    if report.hide:
        click.echo(f"Hidden: {shlex.join(report.hide)}\n")
    _print_advice(report, idle, {"--combo": combo, "--config": config})


def _print_agent(agent: AgentCost, report: Tools) -> None:
    hidden = f" ({agent.hidden_tokens:,} hidden)" * bool(agent.hidden_tokens)
    click.echo(
        f"{agent.agent or '(unknown agent)'}: {counted(agent.tools, 'tool')}, {agent.tokens:,} tokens{hidden} "
        f"in each request, {dollars(agent.cost)} so far"
    )
    if agent.deferral:
        click.echo(agent.deferral)
    servers = [
        (f"{it.server} ({counted(it.tools, 'tool')})", *_cells(it), f"{it.hidden_tools} hidden" * bool(it.hidden_tools))
        for it in report.servers
        if it.agent == agent.agent
    ]
    tools = [(it.name, *_cells(it), "hidden" * it.hidden) for it in report.tools if it.agent == agent.agent]
    print_section(("MCP server", *_HEADINGS), servers, _MOST_ROWS)
    print_section(("tool", *_HEADINGS), tools, _MOST_ROWS)
    click.echo()


def _cells(carried: Carried) -> tuple[str, ...]:
    last = f"{datetime.fromtimestamp(carried.called_at):%Y-%m-%d}" if carried.called_at else "never"
    return f"{carried.tokens:,}", dollars(carried.cost), f"{carried.calls:,}", last


def _print_advice(report: Tools, idle: Thresholds, flags: dict[str, object]) -> None:
    if not report.agents:
        click.echo("No request has carried tools lately. Run an agent with `tersely wrap`.")
    elif not report.suggestions:
        click.echo(f"{_nothing_idle(idle)} --conversations and --days change that.")
    else:
        rows = (
            (it.glob, *(f"{n:,}" for n in (len(it.tools), it.tokens, it.conversations, it.days)), dollars(it.cost))
            for it in report.suggestions
        )
        print_table(("uncalled", "tools", "tokens", "conversations", "days", "cost since"), rows, numeric=True)
        if idle != Thresholds():
            flags = {"--conversations": idle.conversations, "--days": idle.days} | flags
        words = [word for flag, value in flags.items() if value is not None for word in (flag, str(value))]
        tokens, cost = sum(it.tokens for it in report.suggestions), sum(it.cost for it in report.suggestions)
        step = shlex.join(["tersely", "tools", "hide", "--suggested", *words])
        click.echo(f"\nThese {tokens:,} tokens have cost {dollars(cost)} for nothing. To leave them out: {step}")


def _nothing_idle(idle: Thresholds) -> str:
    return f"No tool went uncalled over {counted(idle.conversations, 'conversation')} and {counted(idle.days, 'day')}."


@command.command("hide")
@click.argument("globs", metavar="[NAME_OR_GLOB]...", nargs=-1)
@click.option("--suggested", is_flag=True, help="Hide all that `tersely tools` suggests.")
@_idle_options
@_combo_option
@config_option
def hide(
    globs: tuple[str, ...], suggested: bool, conversations: int, days: int, combo: str | None, config: Path | None
) -> None:
    """Leave tools out of new conversations. Quote a glob: 'mcp__playwright__*'."""
    if not (globs or suggested):
        raise click.UsageError("name a tool or a glob, or give --suggested")
    idle = Thresholds(conversations, days)

    async def work(active: ActiveSettings, database: Database) -> tuple[Tools, list[str]]:
        report = await tool_report(database, hiding.tools_config(active, combo), idle)
        if chosen := [*globs, *(each.glob for each in report.suggestions if suggested)]:
            await hiding.hide(active, chosen, combo)
        return report, chosen

    report, chosen = with_store(load(config), work)
    for glob in chosen:
        click.echo(f"hidden: {glob} ({_effect(glob, report)})")
    click.echo(_APPLIES if chosen else _nothing_idle(idle))


def _effect(glob: str, report: Tools) -> str:
    matches = matcher([glob])
    if not (tools := [tool for tool in report.tools if matches(tool.name)]):
        return "it matches no tool that was seen lately"
    tokens, called = {tool.name: tool.tokens for tool in tools}, {tool.name for tool in tools if tool.calls}
    return f"{counted(len(tokens), 'tool')}, {sum(tokens.values()):,} tokens" + f"; {len(called)} in use" * bool(called)


@command.command("show")
@click.argument("globs", metavar="NAME_OR_GLOB...", nargs=-1, required=True)
@_combo_option
@config_option
def show(globs: tuple[str, ...], combo: str | None, config: Path | None) -> None:
    """Give new conversations hidden tools back; '*' gives all."""
    hidden = with_store(load(config), lambda active, database: hiding.show(active, database, globs, combo))
    click.echo(f"still hidden: {shlex.join(hidden.hide) or 'nothing'}\n{_APPLIES}")
