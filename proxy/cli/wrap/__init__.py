"""`tersely wrap`."""

import asyncio
import contextlib
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from ....config.errors import UserError
from ....config.options import Startup, environment, load
from ....engines.model.tokens import tokenizer
from ...server.serving import serving
from ..shared import config_option, in_force, project_option
from .agents import AGENTS, ANY_COMMAND
from .launch import Launch, no_proxy, offer_tersely
from .process import end_like, run_to_end
from .routes import Routes
from .tally import log_to_tally


class _NotFound(click.ClickException):
    exit_code = 127  # as in a shell


@click.command("wrap", epilog=f"Agents: {', '.join(AGENTS)}. Any other command gets the usual base-URL variables.")
@click.option("--upstream", metavar="URL", help="The base URL for OpenAI's APIs.  [default: the agent's own]")
@click.option("--anthropic-upstream", metavar="URL", help="For Anthropic's, without /v1.  [default: the agent's own]")
@click.option("--combo", metavar="NAME", help="Use this combo for every request.")
@config_option
@project_option
@click.argument("words", metavar="AGENT [-- ARGS] | -- COMMAND", nargs=-1, required=True, type=click.UNPROCESSED)
def command(words: tuple[str, ...], combo: str | None, config: Path | None, **flags: Any) -> None:
    """Run an agent through a proxy of its own, and print what that saved."""
    env = environment()
    if not (program := shutil.which(words[0])):
        raise _NotFound(f"{words[0]}: no such program on PATH")
    startup = load(config, **flags)
    tally = log_to_tally(startup.options)
    routes = Routes(startup, flags, in_force(startup).combo(combo) if combo else None)
    with tempfile.TemporaryDirectory(prefix="tersely-", ignore_cleanup_errors=True) as scratch:
        launch = Launch(program, list(words[1:]), env, routes, Path(scratch))
        with launch.afterwards:
            launch.env |= no_proxy(env.get("NO_PROXY"), env.get("no_proxy"))
            AGENTS.get(Path(program).stem if sys.platform == "win32" else Path(program).name, ANY_COMMAND)(launch)
            routes.check()
            _check_our_key_stays(startup, launch.env)
            offer_tersely(launch, startup.options, config)
            code = asyncio.run(_run(launch))
    with contextlib.suppress(OSError):  # the terminal may be gone
        click.echo(f"tersely: {tally.summary()}", err=True)
        if launch.resume and tally.requests:
            reason, args = launch.resume
            again = _resume_command(words[0], args, combo=combo, config=config, **flags)
            click.echo(f"tersely: to resume, use this ({reason}): {again}", err=True)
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
        asyncio.get_running_loop().call_soon(tokenizer)  # it loads while the agent starts
        return await run_to_end([launch.program, *launch.args], launch.env)


def _resume_command(agent: str, args: list[str], **options: object) -> str:
    given = [word for name, value in options.items() if value for word in (f"--{name.replace('_', '-')}", str(value))]
    return shlex.join(["tersely", "wrap", *given, agent, "--", *args])
