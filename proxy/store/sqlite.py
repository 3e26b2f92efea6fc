"""SQLite, with one connection for writing and a few for reading, so that no request waits for a report."""

import asyncio
import contextlib
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import aiosqlite

from . import sqlite_file
from .database import DamagedStore, Row, Statement, StoreError

log = logging.getLogger("tersely")

FILE_NAME = "tersely.db"
_LOCK_WAIT_SECONDS = 0.4
_MOST_READERS = 3
_NO_ROOM_FOR_INDEX = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR_SHM")
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_ERRORS = (sqlite3.Error, OSError, ValueError, OverflowError)


class Sqlite:
    """Connections are made when needed, so a store that could not be written at first is used once it can be."""

    def __init__(self, data_dir: Path, *, repairs: bool = True) -> None:
        self._path = data_dir / FILE_NAME
        self._repairs = repairs
        self._file: tuple[int, int] | None = None  # the one that the connections are open on
        self._readers: list[aiosqlite.Connection] = []
        self._reading = asyncio.Semaphore(_MOST_READERS)
        self._writer: aiosqlite.Connection | None = None
        self._writing = asyncio.Lock()
        self._was_locked = False  # until a write gets through again, none waits for the lock
        self._closed = False

    async def fetch(self, query: str, *parameters: Any) -> list[Row]:
        return await self._repairing(lambda: self._fetch(query.replace("$", "?"), parameters))

    async def write(self, *statements: Statement, durable: bool = True) -> None:
        # A task of its own, so that a client that leaves cannot strand an open transaction.
        writing = asyncio.ensure_future(self._repairing(lambda: self._write(statements, durable)))
        writing.add_done_callback(lambda done: done.cancelled() or done.exception())  # no one may be left to hear
        await asyncio.wait([writing])
        writing.result()

    async def has_table(self, name: str) -> bool:
        return self._path.exists() and bool(await self.fetch("SELECT 1 FROM sqlite_master WHERE name = $1", name))

    async def close(self) -> None:
        async with self._writing:
            self._closed = True
            await self._disconnect()

    async def _repairing[T](self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            file = sqlite_file.identity(self._path)
            if self._file and file != self._file:
                await self._replace(self._file, None)
            try:
                return await work()
            except sqlite3.DatabaseError as error:
                if not getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                    raise
                if not self._repairs:
                    raise DamagedStore(f"{self._path} is damaged ({error})") from error
                await self._replace(file, error)
            return await work()
        except _ERRORS as error:
            cause = str(error).replace("disk I/O error", "disk I/O error; is the disk full?")
            raise StoreError(f"{self._path}: {cause}") from error

    async def _replace(self, file: tuple[int, int] | None, damage: Exception | None) -> None:
        """Leave a file that was damaged, deleted or replaced. Another task or process may have done so already."""
        async with self._writing:
            if self._file != file or self._closed:
                return
            now_there = sqlite_file.identity(self._path)
            if damage and now_there == file:
                kept = sqlite_file.set_aside(self._path)
                await sqlite_file.make_again(self._path, None)
                log.error(
                    "%s is damaged (%s). It is kept as %s, and a new store is in use, without the saved settings, "
                    "combos, stats and journal. `sqlite3 %s .recover` may bring them back",
                    *(self._path, damage, kept, kept.name),
                )
            elif now_there is None:
                await self._restore()
            else:
                log.warning("%s was replaced; the new file is in use", self._path)
            await self._disconnect()

    async def _restore(self) -> None:
        still_open = self._writer or next(iter(self._readers), None)
        await sqlite_file.make_again(self._path, still_open)
        what = "it was written again from the open file" if still_open else "a blank one is in use"
        log.error("%s was deleted while in use; %s. Filter files and raw output are not restored", self._path, what)

    async def _disconnect(self) -> None:
        connections, self._readers, self._writer, self._file = [*self._readers, self._writer], [], None, None
        for connection in filter(None, connections):
            with contextlib.suppress(sqlite3.Error):
                await connection.close()

    def _connection(self, how: str = "mode=rw") -> aiosqlite.Connection:
        if self._closed:
            raise ValueError("the store is closed")
        self._file = self._file or sqlite_file.identity(self._path)
        uri = f"{self._path.as_uri()}?{how}"
        return aiosqlite.connect(uri, uri=True, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)

    async def _fetch(self, query: str, parameters: Row) -> list[Row]:
        async with self._reading:
            try:
                return await self._read(query, parameters)
            except sqlite3.OperationalError as error:
                if not (error.sqlite_errorname.startswith(_NO_ROOM_FOR_INDEX) and self._is_at_rest()):
                    raise
            # In a folder that is read-only or full, SQLite cannot make the index of its log.
            async with self._connection("immutable=1") as reader:
                return list(await reader.execute_fetchall(query, parameters))

    def _is_at_rest(self) -> bool:
        """Whether the main file holds every commit."""
        wal = self._path.with_name(f"{FILE_NAME}-wal")
        return not (wal.exists() and wal.stat().st_size)

    async def _read(self, query: str, parameters: Row) -> list[Row]:
        reader, idle = self._readers.pop() if self._readers else await self._connection(), self._readers
        try:
            rows = await reader.execute_fetchall(query, parameters)
        except BaseException:
            await asyncio.shield(reader.close())
            raise
        if idle is self._readers:
            idle.append(reader)
        else:  # the file was left meanwhile
            await reader.close()
        return list(rows)

    async def _write(self, statements: tuple[Statement, ...], durable: bool) -> None:
        async with self._writing:
            try:
                await self._commit(statements, durable)
                self._was_locked = False
            except _ERRORS as error:
                self._was_locked = "locked" in str(error)
                writer, self._writer = self._writer, None
                if writer:
                    with contextlib.suppress(sqlite3.Error):
                        await writer.close()  # rolls back; and a file that was read-only is opened afresh
                raise

    async def _commit(self, statements: tuple[Statement, ...], durable: bool) -> None:
        """Each call costs a trip to the connection's thread, so a lone durable statement gets just one."""
        work = [(query.replace("$", "?"), rows) for query, rows in statements if rows]
        if (writer := self._writer) and durable and [len(rows) for _, rows in work] == [1]:
            await writer.execute(work[0][0], work[0][1][0])
            return
        wait = 0 if self._was_locked else _LOCK_WAIT_SECONDS
        if writer is None:
            sqlite_file.create(self._path)
            writer = self._writer = await self._connection()
            await _use_log(writer, _pragmas(wait, durable), wait)
        await writer.executescript(f"{_pragmas(wait, durable)} BEGIN IMMEDIATE")
        for query, rows in work:
            await (writer.execute(query, rows[0]) if len(rows) == 1 else writer.executemany(query, rows))
        await writer.executescript(_pragmas(_LOCK_WAIT_SECONDS, durable=True))  # a script first commits


def _pragmas(wait: float, durable: bool) -> str:
    return f"PRAGMA busy_timeout={wait * 1000:.0f}; PRAGMA synchronous={'FULL' if durable else 'NORMAL'};"


async def _use_log(writer: aiosqlite.Connection, pragmas: str, wait: float) -> None:
    """This switch does not wait for a lock by itself, and two processes may make it at once."""
    deadline = time.monotonic() + wait
    while True:
        try:
            await writer.executescript(f"{pragmas} PRAGMA journal_mode=WAL; PRAGMA fullfsync=ON")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.02)
