"""`tersely serve`."""

import logging
from pathlib import Path
from typing import Any

import click

from ...config.options import load
from ..cache import REFRESH_NOTICE
from ..server import health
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
@click.option("--gemini-upstream", metavar="ORIGIN", help="For Gemini's clients.")
@click.option("--code-assist-upstream", metavar="ORIGIN", help="For Gemini CLI with a Google login.")
@click.option("--vertex-upstream", metavar="ORIGIN", help="For Claude and Gemini on Vertex AI.")
@click.option("--azure-upstream", metavar="ORIGIN", help="For OpenAI on Azure.")
@click.option("--bedrock-upstream", metavar="ORIGIN", help="For Claude on Bedrock.")
@click.option(
    "--bedrock-sign", is_flag=True, default=None, help="Sign for Bedrock with this machine's AWS credentials."
)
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
        health.announce(startup, url)
        log.info("tersely listens on %s; `tersely dashboard` shows what it saves", url)
        if router.openai:
            log.info("OPENAI_BASE_URL=%s/v1 leads to %s", url, router.openai.base)
        if router.anthropic:
            log.info("ANTHROPIC_BASE_URL=%s leads to %s", url, router.anthropic.base)
        for host, destination in router.by_host.items():
            if not host.prefix:
                log.info("%s leads to %s (%s)", url, destination.base, host.flag)
        log.info(REFRESH_NOTICE)

    if startup.options.workers == 1:
        run(serve_until_signalled(startup, None, announce))
    else:
        from ..server.workers import supervise  # multiprocessing is slow to load

        supervise(startup, announce)
