"""Retained originals: files in the data folder, or rows where several machines share a database."""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ...config.files import write_atomically
from ...config.options import Options
from ...config.rtk import RtkConfig
from ...engines.model.raw_output import RawOutput
from .database import Database
from .expiry import purge_table

RAW_ID = "[0-9a-f]{24}"
_DAY = 86400


def is_raw_id(text: str) -> bool:
    return re.fullmatch(RAW_ID, text) is not None


def raw_folder(data_dir: Path) -> Path:
    return data_dir / "rtk" / "raw-output"


def read_raw_output(raw_id: str, data_dir: Path) -> str | None:
    """The retained text with this id, or None."""
    try:
        return (raw_folder(data_dir) / f"{raw_id}.txt").read_bytes().decode() if is_raw_id(raw_id) else None
    except FileNotFoundError:
        return None


class RawStore(Protocol):
    async def keep(self, raws: Sequence[RawOutput]) -> None: ...

    async def read(self, raw_id: str) -> str | None: ...

    async def purge(self, config: RtkConfig | None) -> None:
        """By the limits in `config`; without it, everything."""
        ...


def raw_store(options: Options, database: Database) -> RawStore:
    return _Rows(database) if options.database_url else _Files(options.data_dir)


def _limits(config: RtkConfig | None) -> tuple[float, int]:
    if config is None:
        return 0, 0
    return time.time() - config.raw_output_max_age_days * _DAY, config.raw_output_max_total_bytes


class _Files:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir

    async def keep(self, raws: Sequence[RawOutput]) -> None:
        await asyncio.to_thread(self._keep, raws)

    async def read(self, raw_id: str) -> str | None:
        return await asyncio.to_thread(read_raw_output, raw_id, self._data_dir)

    async def purge(self, config: RtkConfig | None) -> None:
        await asyncio.to_thread(self._purge, *_limits(config))

    def _keep(self, raws: Sequence[RawOutput]) -> None:
        for raw in raws:
            path = raw_folder(self._data_dir) / f"{raw.id}.txt"
            try:
                os.utime(path)  # it is in use, so its age starts again
            except FileNotFoundError:
                write_atomically(path, raw.content)

    def _purge(self, oldest: float, most_bytes: int) -> None:
        files = []
        for path in raw_folder(self._data_dir).glob("*"):
            with contextlib.suppress(FileNotFoundError):  # another worker purges too
                files.append((path.stat(), path))
        total = 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            total += status.st_size
            if status.st_mtime < oldest or total > most_bytes:
                path.unlink(missing_ok=True)


class _Rows:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def keep(self, raws: Sequence[RawOutput]) -> None:
        query = "INSERT INTO raw_output VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET used_at = excluded.used_at"
        await self._database.write((query, sorted((raw.id, int(time.time()), raw.content) for raw in raws)))

    async def read(self, raw_id: str) -> str | None:
        rows = await self._database.fetch("SELECT content FROM raw_output WHERE id = $1", raw_id)
        return rows[0][0].decode() if rows else None

    async def purge(self, config: RtkConfig | None) -> None:
        await purge_table(self._database, "raw_output", "content", *_limits(config))
