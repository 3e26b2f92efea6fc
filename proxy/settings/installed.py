"""The installed TOML filter file. Where machines share a database, that holds it too."""

import asyncio
import contextlib
import logging
import tomllib
from collections.abc import Collection

from ...config.errors import InvalidInput, Refusal
from ...config.files import write_atomically
from ...config.model import Json
from ...config.options import Options
from ...filters.importing import ImportReport, install_toml, installed_file, validate_toml
from ...filters.toml_v1 import TomlFile
from ..store import key_value
from ..store.database import Database, StoreError

log = logging.getLogger("tersely")

SHARED_AS = "filters.toml"
_EMPTIED = "schema_version = 1  # every filter was removed\n"  # other machines cannot be told to delete a file
_BY_ID = ("filters", "tests")


class InstalledFilters:
    def __init__(self, options: Options, database: Database) -> None:
        self.path = installed_file(options.data_dir)
        self._options, self._database = options, database

    async def install(self, content: str, *, overwrite: bool) -> ImportReport:
        """In place of the whole file."""
        try:
            before = self._read()
            overwrite = overwrite or before == _EMPTIED.encode()
            report = await asyncio.to_thread(install_toml, content, self._options.data_dir, overwrite=overwrite)
            await self._share(content, before)
        except OSError as error:
            raise Refusal(503, f"the filter file cannot be written: {error.strerror}") from error
        return report

    async def add(self, content: str, *, overwrite: bool) -> ImportReport:
        """Beside those that are installed. `overwrite` lets it replace one of the same id."""
        report = await asyncio.to_thread(validate_toml, content)
        installed = await self.install(await asyncio.to_thread(self._with, content, overwrite), overwrite=True)
        return report.model_copy(
            update=installed.model_dump(include={"installed_path", "backup_created"}, by_alias=False)
        )

    async def remove(self, filter_id: str) -> None:
        await self.install(await asyncio.to_thread(self._without, filter_id), overwrite=True)

    def copy_shared(self, content: bytes) -> None:
        try:
            if (before := self._read()) != content:
                if before is not None:
                    write_atomically(self.path.with_name(f"{self.path.name}.bak"), before)
                write_atomically(self.path, content)
        except OSError as error:
            log.warning("the filters that another machine installed are not used here: %s", error)

    def _read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    async def _share(self, content: str, before: bytes | None) -> None:
        try:
            if self._options.database_url:
                await key_value.put(self._database, key_value.FILTERS, {SHARED_AS: content})
        except StoreError:  # this machine must not differ from the others
            if before is None:
                self.path.unlink()
            else:
                write_atomically(self.path, before)
            raise

    def _current(self) -> tuple[str, TomlFile]:
        try:
            text = (self._read() or _EMPTIED.encode()).decode("utf-8-sig")
            return text, TomlFile.read(text)
        except (OSError, ValueError) as error:
            raise InvalidInput(f"{self.path} cannot be read, so mend or delete it first: {error}") from error

    def _with(self, content: str, overwrite: bool) -> str:
        (text, old), new = self._current(), TomlFile.read(content)
        replaced = [name for name, rules in new.filters.items() if old.filters.get(name, rules) != rules]
        if replaced and not overwrite:
            raise Refusal(409, f"another filter named {', '.join(replaced)} is installed; set overwrite to replace it")
        return content if text == _EMPTIED else _edited(text, new.filters, content.removeprefix("\ufeff"))

    def _without(self, filter_id: str) -> str:
        text, old = self._current()
        if filter_id not in old.filters:
            raise Refusal(404, f"{self.path} holds no filter with this id")
        return _edited(text, [filter_id]) if len(old.filters) > 1 else _EMPTIED


def _edited(text: str, dropped: Collection[str], added: str = "") -> str:
    """Comments and layout stay, unless the two texts do not join, as when both open a bare `[filters]`."""
    import tomlkit  # few runs need it

    kept, new = tomlkit.parse(text), tomlkit.parse(added)
    new.pop("schema_version", None)
    for table in _BY_ID:
        for name in dropped:
            kept.get(table, {}).pop(name, None)
    wanted: Json = {table: kept.unwrap().get(table, {}) | new.unwrap().get(table, {}) for table in _BY_ID}
    joined = f"{kept.as_string().rstrip()}\n\n{new.as_string().strip()}".rstrip() + "\n"
    with contextlib.suppress(tomllib.TOMLDecodeError):
        if all(tomllib.loads(joined).get(table, {}) == wanted[table] for table in _BY_ID):
            return joined
    return tomlkit.dumps({"schema_version": 1, **wanted})
