"""`tersely stats`."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path

import click

from ...config.options import load
from ...engines.pipeline.stats import percent
from ..settings.active import ActiveSettings
from ..store.database import Database
from ..telemetry.analytics import Analytics, Subtotal, analytics
from ..telemetry.listings import ConversationSummary, conversations
from ..telemetry.money import Money, dollars
from ..telemetry.periods import PERIODS, Period, Since, zone_named
from ..telemetry.totals import HOUR
from .shared import config_option, with_store
from .tables import print_section

_MOST_CONVERSATIONS = 10
MONEY_HEADINGS = ("spent", "saved", "of invoice")


def period_options[F: Callable[..., None]](default: Since) -> Callable[[F], F]:
    since = click.option("--since", type=click.Choice(PERIODS), default=default, show_default=True, help="The period.")
    zone = click.option("--time-zone", metavar="NAME", help="Whose hours and days.  [default: this machine's]")
    return lambda command: since(zone(command))


def period_of(since: Since, time_zone: str | None) -> Period:
    return Period(since, zone_named(time_zone) if time_zone else None)


def money_cells(money: Money | None) -> tuple[str, str, str]:
    if money is None:
        return "unknown", "", ""
    return dollars(money.spent), dollars(money.saved), f"{money.saved_pct:.1f}%"


@click.command("stats")
@period_options("24h")
@click.option("--json", "as_json", is_flag=True, help="Print what /api/analytics/compression returns.")
@config_option
def command(since: Since, time_zone: str | None, as_json: bool, config: Path | None) -> None:
    """Show what was spent, on what and by whom, and what tersely saved."""
    period = period_of(since, time_zone)

    async def read(active: ActiveSettings, database: Database) -> tuple[Analytics, list[ConversationSummary]]:
        report = await analytics(database, period, active.settings.cache_config)
        dearest = await conversations(database, {}, start=period.start, order="spent", limit=_MOST_CONVERSATIONS)
        return report, dearest.conversations

    report, dearest = with_store(load(config), read, create=False)
    if as_json:
        click.echo(report.model_dump_json(indent=2))
    elif report.total_requests or report.refreshes:
        _print_headline(report)
        _print_causes(report)
        _print_spenders(report, dearest, period)
        _print_compression(report)
    else:
        longer = "" if since == "all" else ", or try `--since all`"
        click.echo(f"No requests in this period ({since}). Run an agent with `tersely wrap`{longer}.")


def _print_headline(report: Analytics) -> None:
    usage = report.real_usage
    failures = (f"{_failure(status)}: {count:,}" for status, count in report.by_status.items() if status[0] != "2")
    failed = f"{report.failed_requests:,} failed" + f" ({', '.join(failures)})" * bool(report.failed_requests)
    click.echo(
        f"Money            {report.money or 'unknown'}{_left_out(report)}\n"
        f"Requests         {report.total_requests:,}, {failed}; {report.avg_duration_ms:.1f} ms added on average\n"
        f"Cache refreshes  {report.refreshes:,}, sent by tersely\n"
        f"Tokens removed   {report.total_tokens_saved:,} of {report.total_original_tokens:,}, each resend counted\n"
        f"Provider usage   {usage.input_tokens:,} in ({usage.cache_hit_pct:.1f}% from its cache), "
        f"{usage.output_tokens:,} out, as stated in {usage.requests:,} replies"
    )


def _failure(status: str) -> str:
    return {"0": "no reply", "broken": "cut off"}.get(status, f"status {status}")


def _left_out(report: Analytics) -> str:
    if report.failed_requests == report.total_requests and not report.money:
        return "; every request failed"
    if not report.unpriced_requests:
        return ""
    models = ", ".join(model or "(unnamed)" for model in report.unpriced_models)
    cause = f"no price is known for {models}" if models else "no usage or price was known at the time"
    return f"; {report.unpriced_requests:,} of the requests left out, as {cause}"


def _print_causes(report: Analytics) -> None:
    spent = report.spent_by_cause
    causes = sorted(spent, key=lambda pair: -pair[1])
    print_section(
        ("spent on", "spent", "share"),
        ((cause.replace("_", " "), dollars(it), f"{percent(it, spent.total):.1f}%") for cause, it in causes if it),
    )
    print_section(("saved by", "saved"), ((lever, dollars(it)) for lever, it in report.saved_by_lever if it))
    misses = report.misses_by_cause.items()
    print_section(
        ("cache missed after", "misses", "tokens", "spent"),
        ((cause, f"{it.misses:,}", f"{it.tokens:,}", dollars(it.spent)) for cause, it in misses),
    )


def _print_spenders(report: Analytics, dearest: list[ConversationSummary], period: Period) -> None:
    clock = "%m-%d %H:%M" if report.bucket_seconds == HOUR else "%Y-%m-%d"
    zone = datetime.now().astimezone(period.zone).tzname()
    times = ((f"{datetime.fromtimestamp(it.start, period.zone):{clock}}", it) for it in reversed(report.by_time))
    keys = ((f"{report.key_names.get(key, '')} {key}".strip(), it) for key, it in report.by_key.items())
    tables: Mapping[str, Iterable[tuple[str, Subtotal | ConversationSummary]]] = {
        f"time ({zone})": times,
        "model": report.by_model.items(),
        "project": report.by_project.items(),
        "agent": report.by_agent.items(),
        "key": keys,
        "conversation (whole life)": ((f"{it.id} {it.project or it.agent}".strip(), it) for it in dearest),
        "mode": report.by_mode.items(),
        "combo": report.by_combo.items(),
    }
    for heading, named in tables.items():
        rows = [(name, f"{it.requests:,}", *money_cells(it.money)) for name, it in named]
        if any(name for name, *_ in rows):
            print_section(
                (heading, "requests", *MONEY_HEADINGS), ((name or "(unknown)", *rest) for name, *rest in rows)
            )


def _print_compression(report: Analytics) -> None:
    for heading, counted, named in (("engine", "requests", report.by_engine), ("filter", "results", report.by_filter)):
        print_section(
            (heading, counted, "tokens removed", "saved"),
            ((n, f"{s.requests:,}", f"{s.tokens_saved:,}", dollars(s.estimated_usd_saved)) for n, s in named.items()),
        )
    print_section(("asked for again", "times"), ((name, f"{count:,}") for name, count in report.asked_again.items()))
    programs = ((each.program, f"{each.results:,}", f"{each.tokens:,}") for each in report.unfiltered_programs)
    print_section(("had no filter", "results", "tokens sent"), programs)
