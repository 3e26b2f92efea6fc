"""`tersely setup`."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import click

from ...config.errors import UserError
from ...config.options import Startup, environment, load
from ..server import health
from .shared import config_option, in_force
from .wrap.agents import AGENTS
from .wrap.apis import upstream_options
from .wrap.lasting import Proxy
from .wrap.launch import Launch
from .wrap.routes import Routes

_UNKNOWN_KEY = "PUT-TERSELY_API_KEY-HERE"


@click.command("setup")
@click.argument("agent", type=click.Choice([*AGENTS]), required=False)
@click.option("--port", type=int, help="The proxy's port.  [default: that of the running one, else 8177]")
@upstream_options
@click.option("--combo", metavar="NAME", help="Use this combo for every request.")
@config_option
def command(agent: str | None, combo: str | None, config: Path | None, **flags: Any) -> None:
    """Print what an agent's own settings need, so that it always goes through the proxy. It changes nothing.

    A running proxy knows its upstreams. For one that is yet to start, pass the options that it will get.
    """
    startup = load(config, **flags)
    proxy = _proxy(startup, combo)
    for name in [agent] if agent else AGENTS:
        if not agent:
            click.echo(f"\n## {name}")
        try:
            _print(name, startup, proxy)
        except UserError as error:
            if agent:
                raise
            click.echo(f"# Not possible: {error}")


def _proxy(startup: Startup, combo: str | None) -> Proxy:
    found = health.find(startup)
    facts = found or health.described(startup)
    own_key = startup.options.api_key
    key = (own_key.get_secret_value() if own_key else _UNKNOWN_KEY) if facts.needs_key else ""
    state = "runs" if found else "is not running; `tersely service install` starts it"
    click.echo(f"The proxy at {facts.url} {state}. An agent's key goes on to the upstream of its API:", err=True)
    for upstream in dict.fromkeys(facts.upstreams.values()):
        click.echo(f"  {upstream}", err=True)
    path = f"/c/{in_force(startup).combo(combo).combo}" if combo else ""
    return Proxy(facts.url + path, key, facts.upstreams)


def _print(name: str, startup: Startup, proxy: Proxy) -> None:
    with tempfile.TemporaryDirectory(prefix="tersely-", ignore_cleanup_errors=True) as scratch:
        launch = Launch(shutil.which(name) or "", [], environment(), Routes(startup, {}, None), Path(scratch))
        for addition in AGENTS[name].set_up(launch, proxy):
            click.echo(f"# Add to {addition.place}:\n{addition.text}")
