"""PostgreSQL, for proxies on several machines. Our tables live in a schema of their own."""

import asyncio
import logging
from typing import Any

import asyncpg

from .database import Row, Statement, StoreError

log = logging.getLogger("tersely")

_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
_SECONDS = 5


class Postgres:
    def __init__(self, pool: asyncpg.Pool) -> None:
        self._pool = pool

    async def fetch(self, query: str, *parameters: Any) -> list[Row]:
        try:
            async with self._pool.acquire(timeout=_SECONDS) as connection:
                return [tuple(row) for row in await connection.fetch(query, *parameters)]
        except _ERRORS as error:
            raise _failure(error) from error

    async def write(self, *statements: Statement, durable: bool = True) -> None:
        try:
            async with self._pool.acquire(timeout=_SECONDS) as connection, connection.transaction():
                for query, rows in statements:
                    await connection.executemany(query, rows)
        except _ERRORS as error:
            raise _failure(error) from error

    async def has_table(self, name: str) -> bool:
        return bool(await self.fetch("SELECT 1 FROM pg_tables WHERE schemaname = 'tersely' AND tablename = $1", name))

    async def close(self) -> None:
        try:
            await asyncio.wait_for(self._pool.close(), _SECONDS)
        except _ERRORS:
            self._pool.terminate()


def _failure(error: Exception) -> StoreError:
    return StoreError(f"PostgreSQL: {str(error) or type(error).__name__}")


async def connect(url: str) -> Postgres:
    try:
        pool = await asyncpg.create_pool(
            url,
            min_size=1,
            max_size=8,
            timeout=_SECONDS,
            command_timeout=_SECONDS,
            server_settings={"search_path": "tersely"},
        )
        async with pool.acquire() as connection, connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock(8177)")  # proxies may start at the same moment
            if not await connection.fetchval("SELECT to_regnamespace('tersely') IS NOT NULL"):
                await connection.execute("CREATE SCHEMA tersely")
            name = await connection.fetchval("SELECT current_database()")
    except (*_ERRORS, ValueError) as error:
        raise _failure(error) from error
    log.info("state is kept in the PostgreSQL database %s, in the schema tersely", name)
    return Postgres(pool)
