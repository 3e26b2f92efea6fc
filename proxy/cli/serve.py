"""`tersely serve`."""

import logging
from pathlib import Path
from typing import Any

import click

from ...config.options import load
from ..server.serving import run, serve_until_signalled
from ..telemetry.logs import set_up_logging
from ..upstream.routing import Router
from .shared import config_option, project_option

log = logging.getLogger("tersely")


@click.command("serve")
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="The port to listen on.  [default: 8177]")
@click.option("--upstream", metavar="URL", help="The client's former base URL.  [default: https://api.openai.com/v1]")
@click.option("--anthropic-upstream", metavar="URL", help="For Anthropic's clients, without /v1.")
@click.option("--workers", type=int, help="Processes that share the port.  [default: 1]")
@click.option("--log-format", type=click.Choice(["text", "json"]), help="The form of log lines.  [default: text]")
@config_option
@project_option
def command(config: Path | None, **flags: Any) -> None:
    """Start the proxy."""
    startup = load(config, **flags)
    set_up_logging(startup.options.log_format)
    router = Router(startup)

    def announce(url: str) -> None:
        log.info("tersely listens on %s; `tersely dashboard` shows what it saves", url)
        if router.openai:
            log.info("OPENAI_BASE_URL=%s/v1 leads to %s", url, router.openai.base)
        if router.anthropic:
            log.info("ANTHROPIC_BASE_URL=%s leads to %s", url, router.anthropic.base)

    if startup.options.workers == 1:
        run(serve_until_signalled(startup, None, announce))
    else:
        from ..server.workers import supervise  # multiprocessing is slow to load

        supervise(startup, announce)
