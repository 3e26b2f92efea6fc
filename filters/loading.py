"""Reads filters from their three sources. A bad custom filter becomes a diagnostic."""

from collections.abc import Iterator
from pathlib import Path

import orjson

from ..config.errors import InvalidInput
from .builtin import builtin_catalogue
from .filter import Filter, FilterSource
from .schema import FilterSpec
from .selection import Catalogue, Diagnostic
from .toml_v1 import MAX_FILE_BYTES, TomlFile
from .trust import filter_files, is_trusted
from .verify import inline_outcomes


def load_filters(data_dir: Path | None = None, project: Path | None = None, *, trust: bool = False) -> Catalogue:
    """The built-ins, under those of `data_dir/rtk`, under those of `project/.rtk`. `trust` waives `trust.json`."""
    filters: list[Filter] = []
    diagnostics: list[Diagnostic] = []
    for source, folder in _folders(data_dir, project):
        found = [item for path in filter_files(folder) for item in _load_file(source, folder, path, trust)]
        diagnostics += [item for item in found if isinstance(item, Diagnostic)]
        loaded = [item for item in found if isinstance(item, Filter)]
        filters += sorted(loaded, key=lambda item: (not item.path.endswith(".toml"), -item.spec.priority))
    builtins = builtin_catalogue()
    return Catalogue(filters + builtins.filters, diagnostics) if filters or diagnostics else builtins


def file_stamps(data_dir: Path | None, project: Path | None) -> list[tuple[Path, int, int]]:
    """A value that changes whenever `load_filters` would read something new."""
    stamps = []
    for _, folder in _folders(data_dir, project):
        for path in [*filter_files(folder), folder / "trust.json"]:
            try:
                status = path.stat()
            except OSError:
                continue
            stamps.append((path, status.st_ctime_ns, status.st_size))
    return stamps


def _folders(data_dir: Path | None, project: Path | None) -> Iterator[tuple[FilterSource, Path]]:
    if project:
        yield "project", project / ".rtk"
    if data_dir:
        yield "global", data_dir / "rtk"


def _load_file(source: FilterSource, folder: Path, path: Path, trust: bool) -> Iterator[Filter | Diagnostic]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidInput("a filter file may hold 1 MiB at most")
        content = path.read_bytes()
        if source == "project" and not (trust or is_trusted(folder, path, content)):
            message = "not loaded: the file is new or has changed; read it, then run `tersely filters trust`"
            yield Diagnostic(source=source, path=str(path), level="warning", message=message)
            return
        yield from (_load_toml if path.suffix == ".toml" else _load_json)(content.decode("utf-8-sig"), source, path)
    except UnicodeDecodeError:
        yield _error(source, path, "the file is not UTF-8")
    except (OSError, InvalidInput) as error:
        yield _error(source, path, str(error))


def _load_toml(text: str, source: FilterSource, path: Path) -> Iterator[Filter | Diagnostic]:
    file = TomlFile.read(text)
    filters = file.loaded(source, str(path))
    for item in filters:
        item.check()
    for outcome in inline_outcomes(filters):
        if not outcome.passed:
            raise InvalidInput(f"filter {outcome.filter_id}: test {outcome.test_name!r} fails")
    yield from filters
    yield from (Diagnostic(source=source, path=str(path), level="warning", message=text) for text in file.warnings())


def _load_json(text: str, source: FilterSource, path: Path) -> Iterator[Filter | Diagnostic]:
    try:
        data = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"invalid JSON: {error}") from error
    for position, item in enumerate(data if isinstance(data, list) else [data], 1):
        try:
            loaded = Filter(FilterSpec.parse(item), source, str(path))
            loaded.check()
            yield loaded
        except InvalidInput as error:
            name = item.get("id", position) if isinstance(item, dict) else position
            yield _error(source, path, f"filter {name}: {error}")


def _error(source: FilterSource, path: Path, message: str) -> Diagnostic:
    return Diagnostic(source=source, path=str(path), level="error", message=message)
