"""Requests and conversations, a page at a time."""

import asyncio
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from ...config.errors import Refusal
from ...config.model import Report
from ..conversations.conversation import Kind
from ..store.database import Database, Row
from .key_names import key_names
from .money import Money
from .rows import Cost, Miss, ProviderUsage, RequestRow
from .totals import UNITS_A_DOLLAR

Order = Literal["recent", "spent"]

_AS_STORED = (
    *("id", "parent", "kind", "project", "agent", "model", "key"),
    *("started_at", "used_at", "requests", "refreshes", "misses"),
)
_ORDERS = {"recent": "used_at DESC, id DESC", "spent": "spent DESC, id DESC"}
_MOST_CHILDREN = 100


class Requests(Report):
    requests: list[RequestRow]
    next: str | None = Field(description="Pass it as `before` for older ones; null on the last page.")


class ConversationSummary(Report):
    """Its figures cover its whole life, without the conversations that came from it."""

    id: str
    parent: str = Field(description="The conversation that it came from or serves, if any.")
    kind: Kind
    project: str
    agent: str
    model: str = Field(description="That of its latest request.")
    key: str
    key_name: str
    started_at: int
    used_at: int
    requests: int
    refreshes: int
    misses: int
    money: Money | None


class Conversations(Report):
    conversations: list[ConversationSummary]
    total: int = Field(description="How many match the filters.")


class ConversationTurn(Report):
    """A request's row, less what became of its text."""

    model_config = Report.model_config | {"extra": "ignore"}

    id: str
    at: float
    model: str
    status: int
    problem: str
    is_refresh: bool = False
    pause_seconds: float | None = None
    usage: ProviderUsage | None
    miss: Miss | None = None
    cost: Cost | None = None


class ConversationDetail(ConversationSummary):
    turns: list[ConversationTurn] = Field(description="Oldest first, refreshes included, while their rows are kept.")
    next: str | None = Field(description="Pass it as `after` for later turns; null on the last page.")
    children: list[ConversationSummary] = Field(description="The dearest of those whose parent it is.")


async def recent_requests(database: Database, limit: int, *, before: str = "", conversation: str = "") -> Requests:
    where, values = _where({"id <": before, "conversation =": conversation})
    query = f"SELECT stats FROM requests WHERE {where} ORDER BY id DESC"
    rows, last = await _page(database, RequestRow, query, values, limit)
    return Requests(requests=rows, next=last)


async def conversations(
    database: Database,
    filters: Mapping[str, str | None],
    *,
    start: int = 0,
    order: Order = "recent",
    limit: int = 50,
    offset: int = 0,
) -> Conversations:
    """Those in use since `start`. `filters` holds values by column; an empty one is a value too."""
    wanted = {f"{column} =": value for column, value in filters.items() if value is not None}
    where, values = _where(wanted | ({"used_at >=": start} if start else {}), with_empty=True)
    # The ids come first, from an index alone, so that only the page's rows are read.
    page = f"SELECT id FROM conversations WHERE {where} ORDER BY {_ORDERS[order]} LIMIT {limit} OFFSET {offset}"
    found = await _summaries(database, f"id IN ({page}) ORDER BY {_ORDERS[order]}", *values)
    counted = await database.fetch(f"SELECT COUNT(*) FROM conversations WHERE {where}", *values)
    return Conversations(conversations=found, total=counted[0][0] if counted else 0)


async def conversation_detail(database: Database, wanted: str, limit: int, after: str = "") -> ConversationDetail:
    if not (found := await _summaries(database, "id = $1", wanted)):
        raise Refusal(404, "there is no conversation with this id")
    query = "SELECT stats FROM requests WHERE conversation = $1 AND id > $2 ORDER BY id"
    turns, last = await _page(database, ConversationTurn, query, [wanted, after], limit)
    children = await _summaries(database, f"parent = $1 ORDER BY {_ORDERS['spent']} LIMIT {_MOST_CHILDREN}", wanted)
    return ConversationDetail(**dict(found[0]), turns=turns, next=last, children=children)


def _where(tests: Mapping[str, Any], *, with_empty: bool = False) -> tuple[str, list[Any]]:
    given = {test: value for test, value in tests.items() if value or with_empty}
    return " AND ".join(f"{test} ${number}" for number, test in enumerate(given, 1)) or "TRUE", [*given.values()]


async def _page[Item: (RequestRow, ConversationTurn)](
    database: Database, model: type[Item], query: str, values: list[Any], limit: int
) -> tuple[list[Item], str | None]:
    """And the id of its last item, if more follow."""
    rows = await database.fetch(f"{query} LIMIT {limit + 1}", *values)
    items = await asyncio.to_thread(lambda: [model.model_validate_json(stored) for (stored,) in rows[:limit]])
    return items, items[-1].id if len(rows) > limit else None


async def _summaries(database: Database, which: str, *values: Any) -> list[ConversationSummary]:
    query = f"SELECT {', '.join(_AS_STORED)}, spent, saved FROM conversations WHERE {which}"
    if not (rows := await database.fetch(query, *values)):
        return []
    logins = await database.fetch("SELECT DISTINCT name FROM totals WHERE dimension = 'key' AND at_list_prices > 0")
    names, login_keys = await key_names(database), {key for (key,) in logins}
    return [_summary(row, names, login_keys) for row in rows]


def _summary(row: Row, names: dict[str, str], login_keys: set[str]) -> ConversationSummary:
    stored, (spent, saved) = dict(zip(_AS_STORED, row)), row[-2:]
    money = Money.of(spent / UNITS_A_DOLLAR, saved / UNITS_A_DOLLAR, at_list_prices=stored["key"] in login_keys)
    return ConversationSummary(**stored, key_name=names.get(stored["key"], ""), money=money if spent else None)
