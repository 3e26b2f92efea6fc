"""`tersely dashboard`."""

import asyncio
import contextlib
import threading
import webbrowser
from pathlib import Path
from typing import Any

import click

from ...config.keys import admin_key
from ...config.options import Options, Startup, load
from ..admin.dashboard import tickets
from ..server import health
from ..server.standalone import serving_alone
from .shared import config_option, project_option


@click.command("dashboard")
@click.option("--port", type=int, help="The proxy's port.  [default: that of the running one]")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@config_option
@project_option
def command(config: Path | None, no_browser: bool, **flags: Any) -> None:
    """Open the dashboard, signed in. If no proxy is running, serve it until Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_show(load(config, **flags), in_browser=not no_browser))


async def _show(startup: Startup, *, in_browser: bool) -> None:
    options = startup.options
    if proxy := health.find(startup):
        link = _announced_link(proxy.url, options)
        if in_browser:
            webbrowser.open(link)
        return
    async with serving_alone(startup) as url:
        click.echo(f"No proxy answers on {options.local_url}, so the dashboard is served here until Ctrl-C.", err=True)
        link = _announced_link(url, options)
        if in_browser:  # some browsers return only when they close, and need this server meanwhile
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        await asyncio.Event().wait()


def _announced_link(url: str, options: Options) -> str:
    link = f"{url}/dashboard#ticket={tickets.issue(admin_key(options))}"
    click.echo(f"This link signs you in once, within {tickets.LIFETIME_MINUTES} minutes:", err=True)
    click.echo(link)
    return link
