"""A replay's figures, for the terminal."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import click

from ....engines.pipeline.stats import percent
from ...telemetry.money import dollars
from ...telemetry.rows import Savings
from ..tables import print_table
from .diffs import printable
from .report import InvoiceReport, ReplayReport

CURRENT = "current"
_LEVERS = {
    "text": "shorter text",
    "tools": "hidden tools",
    "marks": "cache marks",
    "lifetime": "longer cache lifetimes",
    "refreshes": "refreshes, after their cost",
}
_MOST_NAMED = 3


def print_report(report: ReplayReport) -> None:
    """Where logs state their usage, an estimate for the rest gets one line."""
    invoice = report.recorded or report.estimated
    assert invoice
    agents = f" ({', '.join(invoice.spent_by_agent)})" if invoice.spent_by_agent else ""
    counts = f"{_counted(report.requests, 'request')} in {_counted(report.conversations, 'conversation')}"
    click.echo(f"{counts}{_days(report)}{agents}\n")
    if invoice.requests > invoice.unpriced_requests:
        click.echo(_headline(invoice, is_estimate=invoice is report.estimated))
        _print_tables(invoice)
    else:
        rows = [(name, f"{it.tokens:,}", f"{it.tokens_saved_pct:.1f}%") for name, it in report.modes.items()]
        print_table(
            ("mode", "input tokens", "removed"),
            [("as recorded", f"{report.original.tokens:,}", ""), *rows],
            numeric=True,
        )
    if notes := list(_notes(report, invoice)):
        click.echo("\n" + "\n".join(map(printable, notes)))


def _days(report: ReplayReport) -> str:
    days = (f"{datetime.fromtimestamp(at):%Y-%m-%d}" for at in (report.first_at, report.last_at) if at)
    return f", {span}" if (span := " to ".join(dict.fromkeys(days))) else ""


def _headline(invoice: InvoiceReport, *, is_estimate: bool) -> str:
    spent = dollars(invoice.spent)
    paid = f"At list prices, you used {spent}." if invoice.at_list_prices else f"You paid {spent}."
    paid = f"An estimate, since these files state no usage: you paid about {spent}." if is_estimate else paid
    name, first = next(iter(invoice.modes.items()))
    how = "" if name == CURRENT else f" in mode {name}"
    outcome = f"{'cost' if first.saved < 0 else 'saved'} {dollars(abs(first.saved))}{' more' * (first.saved < 0)}"
    lines = [paid, f"tersely{how} would have {outcome} ({abs(first.saved_pct):.1f}% of the invoice)."]
    if name == CURRENT and (aggressive := invoice.modes.get("aggressive")):
        more = aggressive.saved - first.saved
        added = f"{dollars(more)} ({percent(more, invoice.spent):.1f}%)" if more > 0 else "nothing"
        lines.append(f"Mode aggressive would have added {added}.")
    return click.style("\n".join(lines), bold=True)


def _print_tables(invoice: InvoiceReport) -> None:
    causes = sorted(invoice.spent_by_cause, key=lambda pair: -pair[1])
    _section(
        ("spent on", "spent", "share"),
        [(cause.replace("_", " "), dollars(it), f"{percent(it, invoice.spent):.1f}%") for cause, it in causes if it],
    )
    misses = invoice.misses_by_cause.items()
    _section(("cache missed after", "misses", "spent"), [(c, f"{m.misses:,}", dollars(m.spent)) for c, m in misses])
    modes = invoice.modes.values()
    levers = {_LEVERS[name]: [getattr(mode.saved_by_lever, name) for mode in modes] for name in Savings.model_fields}
    rows = [(lever, *map(dollars, saved)) for lever, saved in levers.items() if any(saved)]
    rows.append(("in all", *(dollars(mode.saved) for mode in modes)))
    rows.append(("of the invoice", *(f"{mode.saved_pct:.1f}%" for mode in modes)))
    _section(("saved by", *invoice.modes), rows)


def _section(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        click.echo()
        print_table(headings, rows, numeric=True)


def _notes(report: ReplayReport, invoice: InvoiceReport) -> Iterator[str]:
    if tools := invoice.unused_tools:
        cost = dollars(sum(tool.spent for tool in tools))
        yield f"Tools that were never called cost {cost}: {_some([tool.name for tool in tools])}. See toolsConfig.hide."
    if count := invoice.subscription_requests:
        yield f"A subscription is taken to have paid for {_counted(count, 'request')}, so they get no refreshes."
    if invoice is report.recorded and (count := invoice.assumed_api_key_requests):
        yield f"An API key is assumed for {_counted(count, 'request')}. If that is wrong, add --billing subscription."
    if count := invoice.unpriced_requests:
        models = _some([model or "an unnamed model" for model in invoice.unpriced_models])
        yield f"No price is known for {models} ({_counted(count, 'request')}). Set one in cacheConfig.prices."
    if (rest := report.estimated) and rest is not invoice:
        first = next(iter(rest.modes.values()))
        estimate = f"; an estimate is {dollars(rest.spent)}, with {first.saved_pct:.1f}% saved" if rest.spent else ""
        yield f"Left out above: {_counted(rest.requests, 'request')} without usage{estimate}."


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(name[:60] for name in names[:_MOST_NAMED]) + more


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
