"""What carrying each tool's definition has cost, and when it was last called. Only names and sizes are stored."""

from dataclasses import dataclass

from ..conversations.clients import printable
from ..store.database import Database, Statement, marks
from ..store.expiry import DAY, purge_rows
from .exchange import Exchange
from .totals import units

_DAYS, _MOST_ROWS, _LONGEST_NAME = 90, 20_000, 200
# The `idle_` columns count from the last call.
_ADD = f"""INSERT INTO tools VALUES ({marks(12)}) ON CONFLICT (agent, name) DO UPDATE SET
    tokens = excluded.tokens, left_out = excluded.left_out, used_at = excluded.used_at,
    requests = tools.requests + excluded.requests, cost = tools.cost + excluded.cost,
    calls = tools.calls + excluded.calls,
    called_at = CASE WHEN excluded.calls > 0 THEN excluded.called_at ELSE tools.called_at END,
    idle_since = CASE WHEN excluded.calls > 0 THEN excluded.idle_since ELSE tools.idle_since END,
    idle_conversations = excluded.idle_conversations
        + CASE WHEN excluded.calls > 0 THEN 0 ELSE tools.idle_conversations END,
    idle_cost = excluded.idle_cost + CASE WHEN excluded.calls > 0 THEN 0 ELSE tools.idle_cost END"""


@dataclass(slots=True)
class _Use:
    """The columns of `tools`, after its key."""

    tokens: int = 0
    left_out: int = 0
    requests: int = 0
    cost: int = 0
    calls: int = 0
    called_at: int = 0
    idle_since: int = 0
    idle_conversations: int = 0
    idle_cost: int = 0
    used_at: int = 0


class ToolUse:
    """Adds up a batch of requests."""

    def __init__(self) -> None:
        self._uses: dict[tuple[str, str], _Use] = {}

    def add(self, exchange: Exchange, agent: str, token_price: float, *, begins_conversation: bool) -> None:
        """`token_price` is what this request paid for a token of its prompt and tools, as we count tokens."""
        if not (exchange.document and exchange.outcome):
            return
        at, new = (
            int(exchange.at),
            exchange.document.entries[0 if begins_conversation else exchange.outcome.fresh_from :],
        )
        called = [call.name for entry in new for call in entry.calls]
        for name, tokens in exchange.document.toolset.tokens.items():
            use = self._uses.setdefault((agent, printable(name, _LONGEST_NAME)), _Use(idle_since=at))
            use.tokens, use.left_out, use.used_at = tokens, int(name in exchange.hidden_tools), at
            if not use.left_out:
                cost = units(tokens * token_price)
                use.requests, use.cost, use.idle_cost = use.requests + 1, use.cost + cost, use.idle_cost + cost
                use.idle_conversations += begins_conversation
            if name in called:
                use.calls, use.called_at, use.idle_since = use.calls + called.count(name), at, at
                use.idle_conversations = use.idle_cost = 0

    def statement(self) -> Statement:
        uses = sorted(self._uses.items(), key=lambda pair: pair[0])
        return _ADD, [(*key, *(getattr(use, column) for column in _Use.__slots__)) for key, use in uses]


async def purge(database: Database, now: float) -> None:
    await purge_rows(database, "tools", "used_at", now - _DAYS * DAY, _MOST_ROWS)
