"""`tersely doctor`."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import click

from ....config.errors import UserError
from ....config.options import UPSTREAM_OPTIONS, Startup, environment, load, unknown_variables
from ....filters import verify
from ...server import health
from ...server.guard import check_exposure
from ...settings.active import ActiveSettings
from ...settings.names import unknown_names
from ...store import open_database
from .. import serve
from .clients import client_findings
from .findings import Finding
from .upstreams import upstream_findings

_OF_SERVE = [option for option in serve.command.params if option.name not in ("workers", "log_format")]


@click.command("doctor", params=_OF_SERVE)
def command(config: Path | None, **flags: Any) -> None:
    """Check settings, store, filters, whether the upstreams answer, and whether this shell points at the proxy.

    It takes the options of `serve`, or else a running proxy's upstreams. It sends them no key.
    """

    async def report() -> bool:
        failed = False
        async for verdict, subject, detail in _findings(config, flags):
            click.echo(f"{verdict:<5}{subject:<10}{detail}")
            failed |= verdict == "FAIL"
        return failed

    raise SystemExit(asyncio.run(report()))


async def _findings(config: Path | None, flags: dict[str, Any]) -> AsyncIterator[Finding]:
    try:
        startup = load(config, **flags)
        check_exposure(startup)
    except UserError as error:
        yield "FAIL", "settings", str(error)
        return
    for name in unknown_variables(environment()):
        yield "note", "settings", f"{name} is set, but is no option of tersely's"
    try:
        async for finding in _stored(startup):
            yield finding
    except (UserError, OSError) as error:
        yield "FAIL", "store", str(error)
    found = health.find(startup)
    proxy = found or health.described(startup)
    asked_for = any(flags.get(option) for option in UPSTREAM_OPTIONS)
    for finding in await upstream_findings(startup, health.described(startup) if asked_for else proxy):
        yield finding
    yield ("ok", "proxy", f"running at {found.url}") if found else ("note", "proxy", "not running")
    for finding in client_findings(startup, proxy, is_running=bool(found)):
        yield finding


async def _stored(startup: Startup) -> AsyncIterator[Finding]:
    options = startup.options
    async with open_database(options) as database:
        active = ActiveSettings(startup, database)
        await active.refresh()
        settings = active.settings
        modes = (
            f"{settings.default_mode}, then {settings.auto_trigger_mode} past {settings.auto_trigger_tokens:,} tokens"
        )
        modes = modes if settings.auto_trigger_tokens else settings.default_mode
        yield ("ok", "settings", modes) if settings.enabled else ("note", "settings", "compression is switched off")
        for problem in active.ignored:
            yield "FAIL", "settings", problem
        await database.write(("UPDATE migrations SET version = version", [()]))
        yield "ok", "store", f"{'PostgreSQL' if options.database_url else options.data_dir} can be written"
    for problem in unknown_names(settings, active.catalogue):
        yield "note", "settings", problem
    verdict = verify(active.catalogue)
    failing = sorted({outcome.filter_id for outcome in verdict.outcomes if not outcome.passed})
    tested = f"the tests of {', '.join(failing)} fail" if failing else "their tests pass"
    yield "FAIL" if failing else "ok", "filters", f"{len(active.catalogue.filters)} loaded; {tested}"
    for problem in verdict.diagnostics:
        yield "FAIL" if problem.level == "error" else "note", "filters", f"{problem.path}: {problem.message}"
