"""Bounds tables by age and by size."""

from . import key_value
from .database import Database

DAY = 86400
_ROW_BYTES = 100  # its key, its time and their indexes


async def purge_table(database: Database, table: str, column: str, oldest: float, most_bytes: int) -> None:
    """Delete rows last used before `oldest`, then the least recently used past `most_bytes`."""
    beyond = await database.fetch(
        f"""SELECT used_at FROM (
                SELECT used_at, SUM(LENGTH({column}) + {_ROW_BYTES}) OVER (ORDER BY used_at DESC) AS total FROM {table}
            ) AS newest_first WHERE total > CAST($1 AS BIGINT) ORDER BY used_at DESC LIMIT 1""",
        most_bytes,
    )
    until = max(int(oldest), beyond[0][0] if beyond else 0)
    await database.write((f"DELETE FROM {table} WHERE used_at <= $1", [(until,)]), durable=False)


async def purge_rows(database: Database, table: str, column: str, oldest: float, most_rows: int) -> None:
    """Delete rows whose time in `column` is before `oldest`, then the oldest past `most_rows`."""
    beyond = await database.fetch(f"SELECT {column} FROM {table} ORDER BY {column} DESC LIMIT 1 OFFSET {most_rows}")
    until = max(int(oldest), beyond[0][0] if beyond else 0)
    await database.write((f"DELETE FROM {table} WHERE {column} <= $1", [(until,)]), durable=False)


async def trusted_time(database: Database, now: float) -> int:
    """The time by which to purge. It gains a day a call at most, so a clock that jumps deletes next to nothing."""
    last = (await key_value.read(database, key_value.INTERNAL)).get("purgedAt")
    if not isinstance(last, int):
        last = (await database.fetch("SELECT MIN(used_at) FROM journal"))[0][0] or now
    trusted = int(min(now, last + DAY))
    await key_value.put(database, key_value.INTERNAL, {"purgedAt": trusted})
    return trusted
