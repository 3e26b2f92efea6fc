"""`tersely replay`.

    files -> formats -> recordings -> measuring -> timeline -> simulation -> report

Up to the timeline the work is done file by file; from there on, mode by mode.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import click

from ....config.errors import InvalidInput, UserError
from ....config.options import environment, load
from ....config.settings import MODES, Mode, Settings
from ..shared import config_option, in_force, project_option
from .diffs import printable
from .files import SkippedPath, find_files, usual_paths
from .measuring import FileShare
from .printing import CURRENT, print_report
from .progress import progress_bar
from .report import ReplayReport, ToolsSeen, report_of
from .tasks import ReplayOptions, ReplayWorker, shares_of, workers_for
from .timeline import TimelineWriter
from .workers import WorkerPool

_EVERY_MODE = (CURRENT, *MODES)
_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


@click.command("replay")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--mode",
    "modes",
    type=click.Choice((*_EVERY_MODE, "all")),
    multiple=True,
    help="Only this mode; may be repeated.  [default: current and aggressive; with --json, all]",
)
@click.option("--billing", type=click.Choice(("api-key", "subscription")), help="How you pay, where logs do not say.")
@click.option("--diff", is_flag=True, help="Print each change that the first mode makes.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Processes to use.  [default: one a core]")
@config_option
@project_option
def command(
    paths: tuple[Path, ...],
    modes: tuple[str, ...],
    billing: str | None,
    diff: bool,
    as_json: bool,
    jobs: int | None,
    config: Path | None,
    project: Path | None,
) -> None:
    """Show what your agents' histories cost and why, and what tersely would have saved. Nothing is sent or stored.

    With no PATH, it reads the histories of Claude Code, Codex, Copilot CLI, Gemini CLI, OpenCode and pi that are on
    this machine. A PATH is a file or folder of those, or of request bodies (JSON or JSON Lines, plain or
    compressed). The mode `current` is your settings.
    """
    if diff and as_json:
        raise click.UsageError("--diff and --json cannot be combined")
    startup = load(config, project=project)
    active = in_force(startup)
    modes = modes or (("all",) if as_json else (CURRENT, "aggressive"))
    names = [name for mode in modes for name in (_EVERY_MODE if mode == "all" else [mode])]
    settings = {name: _settings(name, active.settings) for name in names}
    options = ReplayOptions(startup, active.settings, settings, billing == "subscription" if billing else None, diff)
    skipped: list[SkippedPath] = []
    files = find_files(paths or usual_paths(environment()), skipped, named=bool(paths))
    workers = workers_for(files, jobs)
    parts = [FileShare(file, number) for number, file in enumerate(files)] if diff else shares_of(files, workers)
    with WorkerPool(options, active, min(workers, max(len(parts), len(settings)))) as pool:
        report = _replayed(options, pool, parts, skipped)
    if report is None:
        where = "" if paths else " in the agents' usual folders"
        raise InvalidInput(f"no conversation was found{where}; `tersely replay --help` lists the formats")
    if as_json:
        click.echo(json.dumps(report.model_dump(), indent=2))
    else:
        print_report(report)


def _settings(name: str, current: Settings) -> Settings:
    return current if name == CURRENT else current.with_changes({"enabled": True}).in_mode(cast(Mode, name))


def _replayed(
    options: ReplayOptions, pool: WorkerPool, parts: list[FileShare], skipped: list[SkippedPath]
) -> ReplayReport | None:
    shown = sys.stderr.isatty() and not options.diffs  # a bar would be drawn over a diff, or its pager
    size, tools = sum(part.file.size / part.shares for part in parts), ToolsSeen()
    with TemporaryDirectory(prefix="tersely-replay-", ignore_cleanup_errors=True) as folder:
        timeline = Path(folder, "timeline.db")
        with progress_bar("Replaying", size, lambda: pool.done, shown=shown):
            requests = _measured(pool, parts, timeline, tools, skipped)
        skipped.sort(key=lambda each: each.path)
        for path, cause in skipped:
            print(printable(f"Skipped {path}: {cause}"), file=sys.stderr)
        if not requests:
            return None
        passes = [(timeline, mode) for mode in range(1 + len(options.modes))]
        with progress_bar("Adding up", requests * len(passes), lambda: pool.done, shown=shown):
            under_way = pool.map(ReplayWorker.simulate, passes[1:])
            direct, modes = pool.own.simulate(passes[0]), dict(zip(options.modes, under_way))
    return report_of(direct, modes, tools, skipped, options.settings.aging_config)


def _measured(
    pool: WorkerPool, parts: list[FileShare], path: Path, tools: ToolsSeen, skipped: list[SkippedPath]
) -> int:
    """Write the timeline, and return the number of its requests."""
    shown: set[int] = set()  # the turns whose changes have been printed
    try:
        with closing(TimelineWriter(path)) as timeline:
            for findings in pool.map(ReplayWorker.measure, parts):
                timeline.add(findings.rows)
                tools.add(findings)
                skipped += findings.skipped
                for turn, lines in findings.diffs:
                    if turn not in shown:
                        shown.add(turn)
                        click.echo("".join(click.style(line, fg=_COLOURS.get(line[:1])) + "\n" for line in lines))
            return timeline.settle()
    except sqlite3.OperationalError as error:
        raise UserError(f"{path.parent} cannot hold the figures ({error}); TMPDIR chooses another place") from error
