"""Validates a TOML filter file, and installs it as the global one."""

import hashlib
from pathlib import Path

from ..config.errors import InvalidInput
from ..config.files import make_private_folder, write_atomically
from ..config.model import Report
from ..config.regex import encoded
from .builtin import builtin_catalogue
from .filter import Filter, FilterSource
from .shadowing import shadow_warning
from .toml_v1 import TomlFile
from .verify import InlineResult, Verdict


class FilterSummary(Report):
    id: str
    name: str
    description: str
    command_types: list[str]
    category: str
    priority: int
    source: FilterSource


class ImportReport(Report):
    schema_version: int
    sha256: str
    passed: bool
    filters: list[FilterSummary]
    outcomes: list[InlineResult]
    filters_without_tests: list[str]
    warnings: list[str]
    installed_path: str | None = None
    backup_created: bool | None = None


def summary(item: Filter) -> FilterSummary:
    spec = item.spec
    return FilterSummary(
        id=spec.id,
        name=spec.label,
        description=spec.description,
        command_types=spec.match.output_types or [spec.id],
        category=spec.category,
        priority=spec.priority,
        source=item.source,
    )


def installed_file(data_dir: Path) -> Path:
    return data_dir / "rtk" / "filters.toml"


def validate_toml(content: str) -> ImportReport:
    file = TomlFile.read(content)
    filters = file.loaded("global", "filters.toml")
    for item in filters:
        item.check()
    shadows = {item.id: shadow_warning(item, builtin_catalogue()) for item in filters}
    verdict = Verdict.of(filters, [])
    return ImportReport(
        schema_version=file.schema_version,
        sha256=hashlib.sha256(encoded(content)).hexdigest(),
        passed=verdict.passed,
        filters=[summary(item) for item in filters],
        outcomes=verdict.outcomes,
        filters_without_tests=verdict.filters_without_tests,
        warnings=[*file.warnings(), *(f"filters.{name} {warning}" for name, warning in shadows.items() if warning)],
    )


def install_toml(content: str, data_dir: Path, *, overwrite: bool = False) -> ImportReport:
    report = validate_toml(content)
    if failing := next((outcome for outcome in report.outcomes if not outcome.passed), None):
        raise InvalidInput(f"not installed: test {failing.test_name!r} of filter {failing.filter_id} fails")
    path = installed_file(data_dir)
    replaces = path.exists()
    if replaces and not overwrite:
        raise InvalidInput("filters.toml is installed already; set overwrite to replace it")
    make_private_folder(data_dir)
    if replaces:
        write_atomically(path.with_name("filters.toml.bak"), path.read_bytes())
    write_atomically(path, encoded(content))
    return report.model_copy(update={"installed_path": str(path), "backup_created": replaces})
