"""`tersely stats`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from ...config.options import load
from ..telemetry.analytics import PERIODS, Analytics, Since, analytics
from .shared import config_option, with_store
from .tables import print_table

_MOST_ROWS = 10


@click.command("stats")
@click.option("--since", type=click.Choice(PERIODS), default="24h", show_default=True, help="The period.")
@click.option("--json", "as_json", is_flag=True, help="Print what /api/analytics/compression returns.")
@config_option
def command(since: Since, as_json: bool, config: Path | None) -> None:
    """Show tokens removed, the provider's own usage, and an estimate of the money saved."""
    report = with_store(load(config), lambda _, database: analytics(database, since), create=False)
    if as_json:
        click.echo(report.model_dump_json(indent=2))
    elif not report.total_requests:
        click.echo(f"No requests in this period ({since}). Run an agent with `tersely wrap`, or try `--since all`.")
    else:
        _print_headline(report)
        _print_breakdowns(report)


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"{'-' * (amount < 0)}${abs(amount):,.{2 if abs(amount) >= 1 else 4}f}"


def _print_headline(report: Analytics) -> None:
    usage = report.real_usage
    unpriced = f"; no price is known for {', '.join(report.unpriced_models)}" if report.unpriced_models else ""
    click.echo(
        f"Requests         {report.total_requests:,} ({report.failed_requests:,} failed), "
        f"{report.avg_duration_ms:.1f} ms added on average\n"
        f"Tokens removed   {report.total_tokens_saved:,} of {report.total_original_tokens:,} "
        f"({report.avg_savings_pct:.1f}%), each resend counted\n"
        f"Provider usage   {usage.input_tokens:,} in ({usage.cache_hit_pct:.1f}% from its cache), "
        f"{usage.output_tokens:,} out, as stated in {usage.requests:,} replies\n"
        f"Money saved      {dollars(report.estimated_usd_saved)}, estimated at cache-aware list prices{unpriced}"
    )


def _print_breakdowns(report: Analytics) -> None:
    clock = "%m-%d %H:00" if report.since == "24h" else "%Y-%m-%d"
    by_time = {f"{datetime.fromtimestamp(bucket.start, UTC):{clock}}": bucket for bucket in reversed(report.by_time)}
    named = {"time (UTC)": by_time, "model": report.by_model, "mode": report.by_mode, "combo": report.by_combo}
    for heading, shares in (named | {"engine": report.by_engine, "filter": report.by_filter}).items():
        counted = "results" if heading == "filter" else "requests"
        rows = [
            (n, f"{s.requests:,}", f"{s.tokens_saved:,}", dollars(s.estimated_usd_saved)) for n, s in shares.items()
        ]
        _section((heading, counted, "tokens removed", "money"), rows)
    _section(("asked for again", "times"), [(name, f"{count:,}") for name, count in report.asked_again.items()])
    programs = [(each.program, f"{each.results:,}", f"{each.tokens:,}") for each in report.unfiltered_programs]
    _section(("had no filter", "results", "tokens sent"), programs)


def _section(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        click.echo()
        print_table(headings, rows[:_MOST_ROWS], numeric=True)
