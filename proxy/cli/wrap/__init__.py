"""`tersely wrap`."""

import asyncio
import contextlib
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

import click

from ....config.errors import UserError
from ....config.options import Startup, environment, load
from ...server.serving import serving
from ...server.warmup import warm_up
from ...telemetry.exchange import Exchange
from ..shared import config_option, in_force, project_option
from .agents import AGENTS, point
from .apis import upstream_options
from .launch import Launch, no_proxy, offer_tersely
from .process import end_like, run_to_end
from .routes import Routes
from .tally import log_to_tally


class _NotFound(click.ClickException):
    exit_code = 127  # as in a shell


class _SignedChanges:
    seen = False

    def __call__(self, exchange: Exchange) -> None:
        if outcome := exchange.outcome:
            self.seen |= bool(outcome.changed and outcome.signed_until)


@click.command("wrap", epilog=f"Agents: {', '.join(AGENTS)}. Any other command gets the usual base-URL variables.")
@upstream_options
@click.option("--combo", metavar="NAME", help="Use this combo for every request.")
@config_option
@project_option
@click.argument("words", metavar="AGENT [-- ARGS] | -- COMMAND", nargs=-1, required=True, type=click.UNPROCESSED)
def command(words: tuple[str, ...], combo: str | None, config: Path | None, **flags: Any) -> None:
    """Run an agent through a proxy of its own, and print what that saved.

    Without an upstream option, its requests go on to where they would have gone.
    """
    env = environment()
    if not (program := shutil.which(words[0])):
        raise _NotFound(f"{words[0]}: no such program on PATH")
    startup = load(config, **flags)
    tally = log_to_tally(startup.options)
    active = in_force(startup)
    chosen = active.combo(combo) if combo else None
    settings = chosen.applied_to(active.settings) if chosen else active.settings
    hidden = settings.tools_config.hide if active.settings.enabled and settings.default_mode != "off" else []
    routes = Routes(startup, flags, chosen)
    with tempfile.TemporaryDirectory(prefix="tersely-", ignore_cleanup_errors=True) as scratch:
        launch = Launch(program, list(words[1:]), env, routes, Path(scratch), hidden)
        with launch.afterwards:
            launch.env |= no_proxy(env.get("NO_PROXY"), env.get("no_proxy"))
            point(launch)
            routes.check()
            _check_our_key_stays(startup, launch.env)
            offer_tersely(launch, startup.options, config)
            launch.observers.append(signed := _SignedChanges())
            code = asyncio.run(_run(launch))
    with contextlib.suppress(OSError):  # the terminal may be gone
        click.echo(f"tersely: {tally.summary()}", err=True)
        if launch.resume and tally.requests:
            reason, args = launch.resume
            again = _resume_command(words[0], args, combo=combo, config=config, **flags)
            click.echo(f"tersely: to resume, use this ({reason}): {again}", err=True)
        elif signed.seen and not launch.keeps_signatures:
            click.echo("tersely: resume this through tersely too: Claude has signed the shortened text", err=True)
    end_like(code)


def _check_our_key_stays(startup: Startup, env: dict[str, str]) -> None:
    """A shell that is set up for `tersely serve` may hold that proxy's key in place of a provider's."""
    key = startup.options.api_key
    for name, value in env.items():
        if key and value == key.get_secret_value() and name.endswith(("_API_KEY", "_TOKEN")) and "TERSELY" not in name:
            raise UserError(f"{name} holds tersely's own key; unset it, or set it to the provider's")


async def _run(launch: Launch) -> int:
    async with contextlib.AsyncExitStack() as proxies:
        for route in launch.routes.opened:
            _, services = await proxies.enter_async_context(serving(route.startup, route.listener))
            services.recorder.observers += launch.observers
            asyncio.get_running_loop().call_soon(warm_up, services.active)  # while the agent starts
        return await run_to_end([launch.program, *launch.args], launch.env)


def _resume_command(agent: str, args: list[str], **options: object) -> str:
    given = [word for name, value in options.items() if value for word in (f"--{name.replace('_', '-')}", str(value))]
    return shlex.join(["tersely", "wrap", *given, agent, "--", *args])
