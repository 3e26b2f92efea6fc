"""`tersely replay`."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

import click
from rich.console import Console
from rich.progress import Progress

from ....config.errors import InvalidInput
from ....config.model import Json
from ....config.options import load
from ....config.settings import MODES, AgingConfig, Mode, Settings
from ....engines.pipeline.stats import percent
from ..shared import config_option, in_force, project_option
from ..tables import print_table
from .billing import Change, Replay, Totals, Trial
from .diffs import diff_lines, printable
from .files import File, Skip, find_files, read_file
from .recording import Recording

_CURRENT = "current"
_ROWS = (_CURRENT, *MODES)
_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


@click.command("replay")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--mode", "modes", type=click.Choice(_ROWS), multiple=True, help="Only this mode; may be repeated.")
@click.option("--diff", is_flag=True, help="Print each change that the first mode makes.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@config_option
@project_option
def command(
    paths: tuple[Path, ...],
    modes: tuple[str, ...],
    diff: bool,
    as_json: bool,
    config: Path | None,
    project: Path | None,
) -> None:
    """Show what tersely would have saved on recorded conversations. Nothing is sent or stored.

    A PATH is a file or folder of request bodies (JSON or JSON Lines, plain or compressed), or of the logs of
    Claude Code (~/.claude/projects) or Codex (~/.codex/sessions). The mode `current` is your settings.
    """
    if diff and as_json:
        raise click.UsageError("--diff and --json cannot be combined")
    startup = load(config, project=project)
    active = in_force(startup)
    replay = Replay(active, [Trial(name, _settings(name, active.settings)) for name in dict.fromkeys(modes or _ROWS)])
    skipped: list[Json] = []

    def skip(path: Path, cause: str) -> None:
        skipped.append({"path": str(path), "cause": cause})
        print(printable(f"Skipped {path}: {cause}"), file=sys.stderr)

    files = find_files(paths, skip)
    for file, recording in _recordings(files, startup.options.max_body_bytes, skip, quiet=diff):
        changes = replay.add(recording)
        if diff:
            _print_changes(file, changes)
    if not replay.requests:
        raise InvalidInput("no conversation was found; `tersely replay --help` lists the formats")
    report = _report(replay, active.settings.aging_config) | {"skipped": skipped}
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        _print_report(report)


def _settings(name: str, current: Settings) -> Settings:
    return current if name == _CURRENT else current.with_changes({"enabled": True}).in_mode(cast(Mode, name))


def _recordings(files: list[File], limit: int, skip: Skip, *, quiet: bool) -> Iterator[tuple[File, Recording]]:
    """A diff shows progress by itself, and a bar would be drawn over it or its pager."""
    size = sum(file.path.stat().st_size for file in files if file.path.is_file())
    hidden = quiet or not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden) as progress:
        watch = partial(progress.wrap_file, task_id=progress.add_task("Replaying", total=size))
        for file in files:
            yield from ((file, recording) for recording in read_file(file, limit, skip, watch))


def _print_changes(file: File, changes: list[Change]) -> None:
    for change in changes:
        lines = diff_lines(str(file.path), change)
        click.echo("".join(click.style(line, fg=_COLOURS.get(line[:1])) + "\n" for line in lines))


def _report(replay: Replay, prices: AgingConfig) -> Json:
    original = replay.original

    def figures(totals: Totals) -> Json:
        return {"tokens": totals.tokens, "cachedTokens": totals.cached, "bill": round(totals.bill(prices), 2)}

    def savings(totals: Totals) -> Json:
        return {
            "tokensSavedPct": percent(original.tokens - totals.tokens, original.tokens),
            "billSavedPct": percent(original.bill(prices) - totals.bill(prices), original.bill(prices)),
        }

    return {
        "conversations": replay.sightings.conversations,
        "requests": replay.requests,
        "prices": {"cacheRead": prices.cache_read_price, "cacheWrite": prices.cache_write_price},
        "original": figures(original),
        "modes": {trial.name: figures(trial.totals) | savings(trial.totals) for trial in replay.trials},
    }


def _print_report(report: Json) -> None:
    original, prices = report["original"], report["prices"]
    click.echo(
        f"Conversations    {report['conversations']:,}\n"
        f"Requests         {report['requests']:,}\n"
        f"Without tersely  {original['tokens']:,} input tokens, a bill of {original['bill']:,.0f}\n"
    )
    rows = [
        (
            name,
            f"{row['tokens']:,}",
            f"{row['tokensSavedPct']:.1f}%",
            f"{row['bill']:,.0f}",
            f"{row['billSavedPct']:.1f}%",
        )
        for name, row in report["modes"].items()
    ]
    print_table(("mode", "tokens", "tokens saved", "bill", "bill saved"), rows, numeric=True)
    click.echo(
        f"\nTokens count each resend. A bill is an estimate, in tokens at list price:\n"
        f"one read from the cache costs {prices['cacheRead']:g}, any other {prices['cacheWrite']:g}."
    )
