"""A conversation, and how it is stored. It holds no message text."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

import orjson

from ..store.database import Database, Row, Statement, marks
from ..store.expiry import DAY, purge_rows

Kind = Literal["main", "fork", "compacted", "sub-agent", "side"]

_COLUMNS = "id, parent, kind, session, family, key, agent, project, model, started_at, used_at, last_ms, state"
_UPSERT = f"""INSERT INTO conversations ({_COLUMNS}) VALUES ({marks(13)}) ON CONFLICT (id) DO UPDATE
    SET family = excluded.family, model = excluded.model, used_at = excluded.used_at, last_ms = excluded.last_ms,
    state = excluded.state WHERE conversations.last_ms <= excluded.last_ms"""
_MOST_CONVERSATIONS, _MOST_STEPS = 200_000, 2_000_000


@dataclass(slots=True)
class ToolChoice:
    """What was decided about a conversation's tools at its first request."""

    hide: list[str] = field(default_factory=list)
    spared: list[str] = field(default_factory=list)  # they match, but were called or forced
    defers: bool = False


@dataclass(slots=True)
class CacheState:
    until: float = 0  # when the provider's entry lapses; 0 where there is none, or its lifetime is not known
    is_long: bool = False  # we asked for the longer lifetime
    refreshes: int = 0  # since the last request
    refreshes_ended: bool = False  # one went wrong
    cold_turns: list[int] = field(default_factory=list)
    previous: dict[str, Any] | None = None  # what the books keep of the last request


@dataclass(slots=True, eq=False)
class Conversation:
    id: str
    parent: str
    kind: Kind
    session: str
    family: str
    key: str
    agent: str
    project: str
    model: str = ""
    started_at: int = 0
    last_ms: int = 0  # when its latest request began
    tools: ToolChoice | None = None  # None until its first request has been looked at
    cache: CacheState = field(default_factory=CacheState)

    def row(self) -> tuple[Any, ...]:
        plain = (getattr(self, each.name) for each in fields(self)[:10])
        return *plain, self.last_ms // 1000, self.last_ms, orjson.dumps([self.tools, self.cache]).decode()

    @classmethod
    def of_row(cls, row: Row) -> Self:
        tools, cache = orjson.loads(row[12])
        return cls(*row[:10], last_ms=row[11], tools=ToolChoice(**tools or {}), cache=CacheState(**cache))


def saving(conversations: list[Conversation]) -> Statement:
    """A worker that is behind overwrites nothing. Sorted, so that two machines never wait for each other's rows."""
    return _UPSERT, sorted(conversation.row() for conversation in conversations)


async def read(database: Database, where: str, *parameters: Any) -> list[Conversation]:
    query = f"SELECT {_COLUMNS} FROM conversations WHERE {where} ORDER BY used_at DESC LIMIT 100"
    return [Conversation.of_row(row) for row in await database.fetch(query, *parameters)]


async def purge(database: Database, now: float, days: int) -> None:
    await purge_rows(database, "conversations", "used_at", now - days * DAY, _MOST_CONVERSATIONS)
    await purge_rows(database, "steps", "used_at", now - days * DAY, _MOST_STEPS)
