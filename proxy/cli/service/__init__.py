"""`tersely service`."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import click

from ....config.errors import UserError
from ....config.options import Startup, environment, load, unknown_variables
from ...server import health
from ...server.guard import check_exposure
from ...server.serving import listen
from ...upstream.aws import Signer
from .. import serve
from ..shared import TERSELY, config_option
from .launchd import Launchd
from .manager import Job, Manager
from .systemd import Systemd

# What the proxy reads beside its own variables. A service gets none of the shell's.
_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")
_OTHERS = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "OMNIROUTE_RTK_TRUST_PROJECT_FILTERS")
_START_SECONDS = 30
_POLL_SECONDS = 0.1
_LAST_WRITES_SECONDS = 10


@click.group("service")
def command() -> None:
    """Keep `tersely serve` running for this user, as a systemd unit or a launchd agent."""


@command.command(params=[*serve.command.params])
def install(config: Path | None, **flags: Any) -> None:
    """Start the proxy now and at each login, with these options and this shell's variables for it.

    Run it again to change them.
    """
    manager, startup = _manager(), load(config, **flags)
    _check_it_can_start(startup, manager)
    manager.install(_job(startup, config, flags))
    url, deadline = startup.options.local_url, time.monotonic() + _START_SECONDS
    while not health.is_tersely(url):
        if time.monotonic() > deadline:
            raise UserError(f"{manager.file} is installed, but nothing answers at {url}; see `{manager.logs}`")
        time.sleep(_POLL_SECONDS)
    click.echo(f"tersely runs at {url}, from {manager.file}. `tersely setup` prints what each agent needs.")


@command.command()
@config_option
def status(config: Path | None) -> None:
    """Say whether it is installed, runs and answers. The exit code is 0 only if it does."""
    manager = _manager()
    if not manager.file.exists():
        state = "not installed"
    elif not manager.is_active():
        state = f"installed as {manager.file}, but not running; see `{manager.logs}`"
    elif proxy := health.find(load(config)):
        click.echo(f"running at {proxy.url}, from {manager.file}; its log: `{manager.logs}`")
        return
    else:
        state = f"running, but no proxy with this data folder answers; see `{manager.logs}`"
    click.echo(state)
    raise SystemExit(1)


@command.command()
def uninstall() -> None:
    """Stop it and remove its files. The data folder stays."""
    manager = _manager()
    if not manager.file.exists():
        click.echo("not installed")
        return
    manager.uninstall()
    click.echo("Removed. An agent whose settings name the proxy fails until you take that out.")


def _manager() -> Manager:
    if sys.platform == "win32":
        raise UserError("there is no service for Windows; start `tersely serve` at login with Task Scheduler")
    return Launchd() if sys.platform == "darwin" else Systemd()


def _check_it_can_start(startup: Startup, manager: Manager) -> None:
    options = startup.options
    check_exposure(startup)
    if options.bedrock_sign:
        Signer()
    if not options.port:
        raise UserError("a service needs a fixed port")
    if not (manager.file.exists() and manager.is_active() and health.is_tersely(options.local_url)):
        listen(options).close()


def _job(startup: Startup, config: Path | None, flags: dict[str, Any]) -> Job:
    options, env = startup.options, environment()
    words = [word for name, value in flags.items() if value is not None for word in _as_option(name, value)]
    keys = [upstream.api_key_env for upstream in options.upstreams.values()]
    prefixes = ("TERSELY_", "AWS_") if options.bedrock_sign else "TERSELY_"
    names = {name for name in env if name.startswith(prefixes) or name.upper() in _NETWORK} - {*unknown_variables(env)}
    names |= {*keys, *_OTHERS, "PATH" if options.bedrock_sign else ""}  # a profile may run a program for its keys
    kept = {name: value for name, value in env.items() if name in names and value}
    kept["DATA_DIR"] = str(options.data_dir)
    kept |= {"TERSELY_CONFIG": str(config)} if config else {}
    for name in kept.keys() & {"TERSELY_CONFIG", "TERSELY_PROJECT"}:  # a service starts in another folder
        kept[name] = str(Path(kept[name]).expanduser().absolute())
    return Job([*TERSELY, "serve", *words], kept, math.ceil(options.drain_seconds) + _LAST_WRITES_SECONDS)


def _as_option(name: str, value: object) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    return [flag] if value is True else [flag, str(value.absolute() if isinstance(value, Path) else value)]
