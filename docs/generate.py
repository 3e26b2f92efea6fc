"""Writes the reference pages from the code: `uv run python docs/generate.py`. A test fails while they are stale."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel

from tersely.config.options import Options, variable_of
from tersely.config.settings import Settings
from tersely.proxy.admin.api import ENDPOINTS
from tersely.proxy.cli import main

GENERATED = "<!-- Written by docs/generate.py. Change the code, then run that. -->"

SETTINGS = """# Settings

Each value comes from the last of these that sets it: its default, the TOML file (`--config` or `TERSELY_CONFIG`),
the environment, a flag. Compression settings saved through the API or the dashboard lie on top. `tersely config`
shows every value with its source. An unknown key or a value out of range is an error that names the field.

```toml
port = 8177
upstream = "http://127.0.0.1:11434/v1"

[compression]
autoTriggerTokens = 16000
rtkConfig = { rawOutputRetention = "failures" }
```
"""

COMPRESSION = """## Compression

These go under `[compression]` in the file, or in a PUT to `/api/settings/compression`, which merges nested objects
too and takes effect at once. There, `null` takes a saved value away, so that the file applies again; a DELETE takes
all away. A filter id or a rule name that names nothing is refused there, and logged if it stands in the file.
[How it works](how-it-works.md#modes) lists the modes.
"""

API = """# Management API

Every route needs `Authorization: Bearer <admin key>`. The key is `TERSELY_ADMIN_KEY`, or else the one in
`DATA_DIR/admin-key`. Errors are `{"error": {"message": …}}`, with 400 for bad input, 401, 404, 409 for a conflict,
or 503 when the store fails. `GET /api/openapi.json` gives every field with its type.

```sh
curl -X PUT http://127.0.0.1:8177/api/settings/compression \\
  -H "Authorization: Bearer $TERSELY_ADMIN_KEY" -d '{"defaultMode": "stacked"}'
```
"""


def table(*rows: tuple[str, ...]) -> str:
    head, *body = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body, ""])


def field_rows(model: type[BaseModel], defaults: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    for field in model.model_fields.values():
        if field.description and field.alias:
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
            default = f"`{json.dumps(defaults[field.alias])}`" if field.alias in defaults else ""
            yield f"`{field.alias}`", default, field.description + listed


def settings_page() -> str:
    defaults = Options().model_dump(mode="json", exclude_none=True, exclude={"data_dir"})
    variables = [f"`{name}`" if (name := variable_of(field)) else "" for field in Options.model_fields]
    options = [(key, name, *rest) for (key, *rest), name in zip(field_rows(Options, defaults), variables, strict=True)]
    settings, heading = Settings(), ("Key", "Default", "Effect")
    parts = [SETTINGS, "## Start-up options\n", table(("Key", "Variable", "Default", "Effect"), *options), COMPRESSION]
    parts.append(table(heading, *field_rows(Settings, settings.model_dump(exclude_none=True))))
    for name, value in settings:
        if isinstance(value, BaseModel):
            parts += (
                f"### `{Settings.model_fields[name].alias}`\n",
                table(heading, *field_rows(type(value), value.model_dump())),
            )
    return "\n".join(parts)


def help_sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, help_option_names=["-h", "--help"])
    yield f"## `{context.command_path}`\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from help_sections(command.get_command(context, child), child, context)


def field_names(model: type[BaseModel] | None) -> str:
    fields = model.model_fields if model else {}
    names = [f"`{field.alias or name}`" for name, field in fields.items()]
    return "[settings](settings.md#compression)" if "`enabled`" in names else ", ".join(names)


def api_page() -> str:
    parts = [API]
    for each in ENDPOINTS:
        facts = {
            "Query": field_names(each.query),
            "Takes": field_names(each.takes),
            "Returns": field_names(each.returns) or "text",
        }
        listed = "".join(f"- {label}: {names}\n" for label, names in facts.items() if names)
        parts.append(f"## {each.method} `/api{each.path}`\n\n{each.handler.__doc__}\n\n{listed}")
    return "\n".join(parts)


def pages() -> dict[str, str]:
    cli = "\n".join(["# Command line\n", *help_sections(main, "tersely")])
    written = {"settings.md": settings_page(), "cli.md": cli, "api.md": api_page()}
    return {name: f"{GENERATED}\n{text}" for name, text in written.items()}


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for page, content in pages().items():
        (folder / page).write_text(content, "utf-8")
