"""`tersely doctor`."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Literal

import aiohttp
import click

from ...config.errors import UserError
from ...config.options import Startup, environment, load, unknown_variables
from ...filters import verify
from ..server import health
from ..server.guard import check_exposure
from ..settings.active import ActiveSettings
from ..store import open_database
from ..upstream.client import UPSTREAM_ERRORS
from ..upstream.connections import client_session
from ..upstream.routing import Router
from .shared import config_option, project_option

Finding = tuple[Literal["ok", "note", "FAIL"], str, str]

_BASE_URL_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL")
_WAIT = aiohttp.ClientTimeout(total=5)


@click.command("doctor")
@click.option("--port", type=int, help="The proxy's port.  [default: 8177]")
@click.option("--upstream", metavar="URL", help="As for `serve`.")
@click.option("--anthropic-upstream", metavar="URL", help="As for `serve`.")
@config_option
@project_option
def command(config: Path | None, **flags: Any) -> None:
    """Check settings, store, filters, whether the upstream answers, and whether this shell points at the proxy.

    It sends no key to any upstream.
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
    async with client_session(startup) as session:
        router = Router(startup)
        upstreams = {each.base: each for each in (router.openai, router.anthropic, *router.named.values()) if each}
        for base, destination in upstreams.items():
            try:
                asked = session.get(f"{base}/models", proxy=destination.proxy, timeout=_WAIT, allow_redirects=False)
                async with asked as reply:
                    yield (
                        "ok" if reply.status < 500 else "FAIL",
                        "upstream",
                        f"{base} answers ({reply.status}, without a key)",
                    )
            except UPSTREAM_ERRORS as error:
                yield "FAIL", "upstream", f"{base} does not answer: {str(error) or type(error).__name__}"
    running = bool(await asyncio.to_thread(health.is_tersely, startup.options.local_url))
    yield ("ok", "proxy", f"running at {startup.options.local_url}") if running else ("note", "proxy", "not running")
    yield _shell(startup, running)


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
    rtk = settings.rtk_config
    for name in sorted({*rtk.enabled_filters, *rtk.disabled_filters} - {*active.catalogue.by_id}):
        yield "note", "filters", f"the settings name the filter {name}, and there is none"
    verdict = verify(active.catalogue)
    failing = sorted({outcome.filter_id for outcome in verdict.outcomes if not outcome.passed})
    tested = f"the tests of {', '.join(failing)} fail" if failing else "their tests pass"
    yield "FAIL" if failing else "ok", "filters", f"{len(active.catalogue.filters)} loaded; {tested}"
    for problem in verdict.diagnostics:
        yield "FAIL" if problem.level == "error" else "note", "filters", f"{problem.path}: {problem.message}"


def _shell(startup: Startup, running: bool) -> Finding:
    url, env = startup.options.local_url, environment()
    ours = (f"{url}/", f"http://localhost:{startup.options.port}/")
    names = [name for name in _BASE_URL_VARIABLES if f"{env.get(name, '')}/".startswith(ours)]
    for name in names:
        if env[name].rstrip("/").endswith("/v1") == (anthropic := name.startswith("ANTHROPIC")):
            return "FAIL", "shell", f"{name} must {'not ' * anthropic}end in /v1"
    if not (pointing := ", ".join(names)):
        return "note", "shell", f"not pointed at the proxy: use `tersely wrap`, or set OPENAI_BASE_URL={url}/v1"
    if not running:
        return "FAIL", "shell", f"{pointing} points at a proxy that is not running: start it, or unset that"
    return "ok", "shell", f"{pointing} points at the proxy"
