"""The schema, as numbered steps. A released step never changes; a new one is appended."""

import asyncio
from collections.abc import Iterator

from ...config.errors import UserError
from .database import Database, StoreError

_TRIES, _PAUSE_SECONDS = 25, 0.1  # another process may hold the lock for longer than one wait
_MONEY_COLUMNS = (
    *("priced", "at_list_prices", "history", "new_text", "prompt_and_tools", "output", "expired_cache", "broken_cache"),
    *("refreshes", "by_text", "by_tools", "by_marks", "by_lifetime", "by_refreshes"),
)
_STEPS: dict[int, tuple[str, ...]] = {
    1: (
        """CREATE TABLE key_value (
            namespace TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (namespace, key))""",
        """CREATE TABLE requests (id TEXT PRIMARY KEY, at BIGINT NOT NULL, stats TEXT NOT NULL)""",
        """CREATE INDEX requests_at ON requests (at)""",
        """CREATE TABLE totals (
            dimension TEXT NOT NULL, hour BIGINT NOT NULL, name TEXT NOT NULL, model TEXT NOT NULL,
            requests BIGINT NOT NULL, original_tokens BIGINT NOT NULL, tokens_saved BIGINT NOT NULL,
            saved_cached BIGINT NOT NULL, saved_written BIGINT NOT NULL, duration_us BIGINT NOT NULL,
            with_usage BIGINT NOT NULL, input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL,
            cache_read_tokens BIGINT NOT NULL, cache_write_tokens BIGINT NOT NULL,
            PRIMARY KEY (dimension, hour, name, model))""",
        """CREATE TABLE journal (id BYTEA PRIMARY KEY, used_at BIGINT NOT NULL, sealed BYTEA NOT NULL)""",
        """CREATE INDEX journal_used_at ON journal (used_at)""",
        """CREATE TABLE raw_output (id TEXT PRIMARY KEY, used_at BIGINT NOT NULL, content BYTEA NOT NULL)""",
    ),
    2: (
        "ALTER TABLE requests ADD COLUMN conversation TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX requests_conversation ON requests (conversation, id)",
        # Format 1 has no money in its totals. This copy of them is priced when it is read.
        "CREATE TABLE unpriced_totals AS SELECT * FROM totals",
        *(f"ALTER TABLE totals ADD COLUMN {column} BIGINT NOT NULL DEFAULT 0" for column in _MONEY_COLUMNS),
        """CREATE TABLE conversations (
            id TEXT PRIMARY KEY, parent TEXT NOT NULL, kind TEXT NOT NULL, session TEXT NOT NULL, family TEXT NOT NULL,
            key TEXT NOT NULL, agent TEXT NOT NULL, project TEXT NOT NULL, model TEXT NOT NULL,
            started_at BIGINT NOT NULL, used_at BIGINT NOT NULL, last_ms BIGINT NOT NULL, state TEXT NOT NULL,
            requests BIGINT NOT NULL DEFAULT 0, refreshes BIGINT NOT NULL DEFAULT 0, misses BIGINT NOT NULL DEFAULT 0,
            spent BIGINT NOT NULL DEFAULT 0, saved BIGINT NOT NULL DEFAULT 0)""",
        "CREATE INDEX conversations_used_at ON conversations (used_at)",
        "CREATE INDEX conversations_session ON conversations (session, used_at)",
        "CREATE INDEX conversations_parent ON conversations (parent)",
        "CREATE INDEX conversations_listed ON conversations (used_at, id, spent, project, agent, model, key, kind)",
        """CREATE TABLE steps (
            id BIGINT PRIMARY KEY, conversation TEXT NOT NULL, next BIGINT NOT NULL, used_at BIGINT NOT NULL)""",
        """CREATE TABLE ledger (
            key TEXT NOT NULL, item TEXT NOT NULL, amount BIGINT NOT NULL, used_at BIGINT NOT NULL,
            PRIMARY KEY (key, item))""",
        """CREATE TABLE tools (
            agent TEXT NOT NULL, name TEXT NOT NULL, tokens BIGINT NOT NULL, left_out BIGINT NOT NULL,
            requests BIGINT NOT NULL, cost BIGINT NOT NULL, calls BIGINT NOT NULL, called_at BIGINT NOT NULL,
            idle_since BIGINT NOT NULL, idle_conversations BIGINT NOT NULL, idle_cost BIGINT NOT NULL,
            used_at BIGINT NOT NULL, PRIMARY KEY (agent, name))""",
    ),
}


def whole_schema() -> Iterator[str]:
    return (statement for version in _STEPS for statement in _step(version))


def _step(version: int) -> tuple[str, ...]:
    claim = f"INSERT INTO migrations VALUES ({version})"
    return "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)", claim, *_STEPS[version]


async def version_of(database: Database) -> int:
    if not await database.has_table("migrations"):
        return 0
    return (await database.fetch("SELECT COALESCE(MAX(version), 0) FROM migrations"))[0][0]


async def migrate(database: Database) -> None:
    current = await version_of(database)
    if current > max(_STEPS):
        raise UserError(f"the store has format {current}, from a newer tersely; upgrade this one")
    for version in range(current + 1, max(_STEPS) + 1):
        await _apply(database, version)


async def _apply(database: Database, version: int) -> None:
    """Of processes that start together, one claims the step, and the others fail and find it done."""
    for tries_left in reversed(range(_TRIES)):
        try:
            await database.write(*((statement, [()]) for statement in _step(version)))
            return
        except StoreError as error:
            if await version_of(database) >= version:
                return
            if not tries_left or not ("locked" in str(error) or "PostgreSQL" in str(error)):
                raise
        await asyncio.sleep(_PAUSE_SECONDS)
