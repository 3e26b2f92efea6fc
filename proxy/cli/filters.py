"""`tersely filters …`."""

from pathlib import Path

import click
import orjson

from ...config.errors import InvalidInput
from ...config.files import write_atomically
from ...config.options import load
from ...filters import trust_project, validate_toml, verify
from ...filters.importing import ImportReport, summary
from ...filters.schema import FilterSpec
from ...filters.selection import Diagnostic
from ...filters.verify import InlineResult
from .shared import config_option, in_force, project_option, with_store
from .tables import print_table

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group("filters")
def command() -> None:
    """List, verify, import, trust and start filters."""


@command.command("list")
@json_option
@config_option
@project_option
def list_filters(as_json: bool, config: Path | None, project: Path | None) -> None:
    """List the filters in force."""
    catalogue = in_force(load(config, project=project)).catalogue
    filters = [summary(item) for item in catalogue.filters]
    if as_json:
        listed = {"filters": filters, "diagnostics": catalogue.diagnostics}
        click.echo(orjson.dumps(listed, default=lambda model: model.model_dump(), option=orjson.OPT_INDENT_2))
        return
    filters.sort(key=lambda item: (item.source == "builtin", item.category, item.id))
    print_table(("id", "category", "source", "name"), [(f.id, f.category, f.source, f.name) for f in filters])
    _print_problems([], catalogue.diagnostics)


@command.command("verify")
@json_option
@config_option
@project_option
def verify_filters(as_json: bool, config: Path | None, project: Path | None) -> None:
    """Load every filter and run its tests. No command is run."""
    verdict = verify(in_force(load(config, project=project)).catalogue)
    if as_json:
        click.echo(verdict.model_dump_json(indent=2))
    else:
        _print_problems(verdict.outcomes, verdict.diagnostics)
        if verdict.filters_without_tests:
            click.echo(f"without tests: {', '.join(verdict.filters_without_tests)}")
        passed = sum(outcome.passed for outcome in verdict.outcomes)
        click.echo(f"{'passed' if verdict.passed else 'FAILED'}: {passed} of {len(verdict.outcomes)} filter tests pass")
    raise SystemExit(not verdict.passed)


@command.command("import")
@click.argument("file", type=click.Path(path_type=Path, exists=True, dir_okay=False))
@click.option("--validate", "only_validate", is_flag=True, help="Check the file, and write nothing.")
@click.option("--overwrite", is_flag=True, help="Replace the installed file, keeping it as filters.toml.bak.")
@config_option
def import_filters(file: Path, only_validate: bool, overwrite: bool, config: Path | None) -> None:
    """Install a TOML filter file as the global one."""
    try:
        content = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{file}: the file is not UTF-8") from error
    report: ImportReport = validate_toml(content)
    _print_problems(report.outcomes, [])
    for warning in report.warnings:
        click.echo(f"warning: {warning}", err=True)
    if not report.passed:
        raise click.ClickException("its tests fail, so the file cannot be installed")
    if not only_validate:
        report = with_store(load(config), lambda active, _: active.install_filters(content, overwrite=overwrite))
    names = ", ".join(item.id for item in report.filters) or "no filters"
    click.echo(f"valid: {names}" if only_validate else f"installed {names} as {report.installed_path}")


@command.command("trust")
@click.argument("folder", type=click.Path(path_type=Path, exists=True, file_okay=False), required=False)
@project_option
def trust(folder: Path | None, project: Path | None) -> None:
    """Trust the filter files in FOLDER/.rtk as they are now. Read them first: a filter can hide anything."""
    for path in trust_project(folder or project or Path()):
        click.echo(f"trusted {path}")


@command.command("new")
@click.argument("filter_id", metavar="ID")
@click.option("--command", "program", metavar="NAME", help="The command to match.  [default: ID]")
@config_option
@project_option
def new(filter_id: str, program: str | None, config: Path | None, project: Path | None) -> None:
    """Write a working JSON filter to start from, in the global folder or the project's."""
    starter = {
        "id": filter_id,
        "label": program or filter_id,
        "category": "generic",
        "match": {"commands": [program or filter_id]},
        "omits": "progress",
        "rules": {"stripAnsi": True, "dropPatterns": ["^Downloading "]},
        "preserve": {"errorPatterns": ["error"], "summaryPatterns": ["^Done"]},
        "tests": [{"name": "drops progress", "input": "Downloading a\nDownloading b\nDone\n", "expected": "Done"}],
    }
    FilterSpec.parse(starter)
    path = (project / ".rtk" if project else load(config).options.data_dir / "rtk") / "filters" / f"{filter_id}.json"
    try:
        write_atomically(path, orjson.dumps(starter, option=orjson.OPT_INDENT_2) + b"\n", overwrite=False)
    except FileExistsError as error:
        raise InvalidInput(f"{path} exists already") from error
    click.echo(path)


def _print_problems(outcomes: list[InlineResult], diagnostics: list[Diagnostic]) -> None:
    for outcome in outcomes:
        if not outcome.passed:
            click.echo(f"FAILED {outcome.filter_id}: {outcome.test_name}", err=True)
            click.echo(f"--- expected\n{outcome.expected}\n--- actual\n{outcome.actual}\n", err=True)
    for problem in diagnostics:
        click.echo(f"{problem.level}: {problem.path}: {problem.message}", err=True)
