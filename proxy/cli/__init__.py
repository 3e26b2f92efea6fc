"""The command line. A command's module is imported only when it runs, so that each starts quickly."""

from importlib import import_module
from typing import Any

import click

from ...config.errors import UserError

# Each has a module of its name here, which defines `command`.
COMMANDS = {
    "serve": "Start the proxy.",
    "wrap": "Run an agent through a proxy of its own.",
    "service": "Keep the proxy running for this user.",
    "setup": "Print what an agent's settings need to go through it.",
    "stats": "Show what was spent and saved.",
    "tools": "Show what tool definitions cost, and hide unused ones.",
    "keys": "Show what each key spent, and name keys.",
    "dashboard": "Open the dashboard, signed in.",
    "replay": "Show what tersely would have saved on recorded conversations.",
    "compress": "Compress one command's output.",
    "raw": "Print the retained original of a shortened result.",
    "filters": "List, verify, import, trust and start filters.",
    "combos": "List and change combos.",
    "config": "Show each setting, and where its value came from.",
    "doctor": "Check settings, store, filters, upstream and this shell.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tersely")
def main() -> None:
    """A proxy that lowers a coding agent's whole invoice without losing what the agent needs."""
