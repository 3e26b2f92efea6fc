"""`tersely compress`."""

import codecs
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click

from ...config.errors import InvalidInput
from ...config.options import load
from ...config.rtk import RTK_INTENSITIES, RtkIntensity
from ...engines import compress_output
from ...engines.pipeline.stats import percent
from ..settings.active import ActiveSettings
from ..store.database import Database, StoreError
from ..store.raw_output import raw_store
from .shared import config_option, project_option, with_store


@click.command("compress")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--command", "script", metavar="CMD", help="The command that printed the output.")
@click.option("--intensity", type=click.Choice(RTK_INTENSITIES), help="By default, the one in the settings.")
@click.option("--exit-code", type=int, help="The command's exit code.")
@config_option
@project_option
def command(
    file: BinaryIO,
    script: str | None,
    intensity: RtkIntensity | None,
    exit_code: int | None,
    config: Path | None,
    project: Path | None,
) -> None:
    """Print one command's output (FILE, or standard input) as the model would receive it.

    The filter and the token counts go to standard error.
    """
    startup = load(config, project=project)
    if (content := file.read()).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InvalidInput("the input is UTF-16, as PowerShell's `>` writes it; save it with `Out-File -Encoding utf8`")
    text = content.decode(errors="surrogateescape")

    async def work(active: ActiveSettings, database: Database) -> None:
        compress = partial(
            compress_output, text, script, exit_code=exit_code, intensity=intensity, filters=active.catalogue
        )
        result = compress(settings=active.settings)
        try:
            if result.raws:
                await raw_store(startup.options, database).keep(result.raws)
        except (OSError, StoreError) as error:  # so the note must not offer the original
            click.echo(f"warning: raw output was not retained: {error}", err=True)
            result = compress(settings=active.settings.with_changes({"rtkConfig": {"rawOutputRetention": "never"}}))
        click.echo(result.text.encode(errors="surrogateescape"), nl=False)
        before, after = result.original_tokens, result.compressed_tokens
        what = result.filter_id or result.record.rewrite.skipped or "fold"
        click.echo(f"{what}: {before:,} -> {after:,} tokens (-{percent(before - after, before):.0f}%)", err=True)

    with_store(startup, work, create=False)
