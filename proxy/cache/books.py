"""Books finished requests: each gets its cost, and its key's account and its tools get their share."""

import zlib
from array import array
from collections import OrderedDict, defaultdict
from collections.abc import Sequence

from ...config.cache import CacheConfig
from ...config.regex import encoded
from ..conversations.conversation import Conversation
from ..protocols.document import Document
from ..protocols.usage import Usage
from ..store.database import Statement
from ..telemetry.exchange import Exchange
from ..telemetry.prices import USUAL_CLAUDE_PRICES, Prices, is_claude, prices_of
from ..telemetry.rows import Cost, RequestRow, Savings, Spend
from ..telemetry.tool_use import ToolUse
from . import ledger
from .account import Account
from .costs import Booked, Facts, Shape, bill_of, cost_of
from .policy import SHORT, Waiting

_REMEMBERED_KEYS = 10_000
_FREE = Prices(0, 0, 0, 0, 0)


def staking_prices(exchange: Exchange, config: CacheConfig, tokens: int) -> tuple[Prices, bool]:
    """And whether they are known, and so may be reported."""
    prices = prices_of(exchange.model, config, tokens=tokens, provider=exchange.payer.priced_as, at=exchange.at)
    return (prices, True) if prices else (USUAL_CLAUDE_PRICES if is_claude(exchange.model) else _FREE, False)


def waiting_of(exchange: Exchange) -> Waiting:
    if exchange.reader and exchange.reader.waits_for_tool:
        return "tool"
    return "user" if exchange.outcome and exchange.outcome.fresh_from else "first"


class Books:
    """One batch at a time, in a thread, since it counts tokens."""

    def __init__(self) -> None:
        self._last_request: OrderedDict[str, float] = OrderedDict()  # of each key
        self._changes: defaultdict[str, Account] = defaultdict(Account)
        self._tools = ToolUse()

    def booked(self, exchange: Exchange, row: RequestRow, config: CacheConfig) -> RequestRow:
        usage, conversation = exchange.usage, exchange.conversation
        if exchange.is_refresh:
            return self._refresh(exchange, row, config)
        if not (exchange.succeeded and conversation and exchange.document and row.stats):
            return row
        previous, shape = _previous(conversation), _shape(exchange, exchange.document, row)
        prices, is_priced = staking_prices(exchange, config, usage.input_tokens if usage else 0)
        facts = self._facts(exchange, usage or Usage(shape.tokens, 0, 0, 0), shape, previous)
        bill = bill_of(facts, prices)
        conversation.cache.previous = bill.booked._asdict() | {"shape": list(shape)}
        head_price = bill.head_price if usage and is_priced else 0
        self._tools.add(
            exchange, row.agent, head_price, begins_conversation=not previous and conversation.kind != "side"
        )
        known = {"pause_seconds": round(max(exchange.at - previous.at, 0), 3) if previous else None}
        if not usage:
            return row.model_copy(update=known)
        if config.ledger:
            self._changes[row.key].enter(bill)
            if conversation.kind != "side" and (conversation.kind != "sub-agent" or facts.waiting == "tool"):
                self._changes[row.key].learn(facts)
            elif previous and conversation.kind == "sub-agent":
                self._changes[row.key].learn(facts._replace(waiting="first"))  # it has finished
        cost = Cost(spent=bill.spent, saved=bill.saved, at_list_prices=exchange.payer.is_login) if is_priced else None
        return row.model_copy(update=known | {"miss": bill.miss, "cost": cost})

    def statements(self) -> Sequence[Statement]:
        """For all that was booked since the last call."""
        changes, tools, self._changes, self._tools = self._changes, self._tools, defaultdict(Account), ToolUse()
        return ledger.adding(changes), tools.statement()

    def _refresh(self, exchange: Exchange, row: RequestRow, config: CacheConfig) -> RequestRow:
        """Its expected cost was taken from the balance before it went out. Without an answer, that stands."""
        usage = exchange.usage
        prices, is_priced = staking_prices(exchange, config, usage.input_tokens if usage else 0)
        paid = cost_of(usage.billed, prices) if usage else 0 if exchange.status >= 300 else exchange.caching.stake
        self._changes[row.key].stake("refreshes", paid - exchange.caching.stake)
        cost = Cost(spent=Spend(refreshes=paid), saved=Savings(refreshes=-paid))
        return row.model_copy(update={"cost": cost}) if is_priced and usage else row

    def _facts(self, exchange: Exchange, usage: Usage, shape: Shape, previous: Booked | None) -> Facts:
        key, caching, conversation, document = (
            exchange.payer.key,
            exchange.caching,
            exchange.conversation,
            exchange.document,
        )
        assert conversation and document
        last, self._last_request[key] = self._last_request.pop(key, 0), exchange.at
        if len(self._last_request) > _REMEMBERED_KEYS:
            self._last_request.popitem(last=False)
        if caching.lifetime > SHORT and not usage.long_write_tokens and document.items_path == ("messages",):
            usage = usage._replace(long_write_tokens=usage.cache_write_tokens)  # gateways do not say
        length = previous.shape.length if previous else 0
        new = document.entries[document.first_entries[length] :] if length < len(document.items) else []
        return Facts(
            exchange.at,
            usage,
            shape,
            caching,
            waiting_of(exchange),
            previous,
            client_kept_prefix=not previous or previous.shape.messages == _as_received(document, length),
            we_kept_prefix=not previous or previous.shape.rewritten == _as_rewritten(exchange, document, length),
            refreshes=exchange.refreshes_before,
            follows_compaction=any(entry.role == "boundary" for entry in new)
            or (not previous and conversation.kind == "compacted"),
            head_was_warm=exchange.at - last <= (caching.own_lifetime or SHORT),
        )


def _previous(conversation: Conversation) -> Booked | None:
    kept = conversation.cache.previous
    return Booked(**kept)._replace(shape=Shape(*kept["shape"])) if kept else None


def _shape(exchange: Exchange, document: Document, row: RequestRow) -> Shape:
    assert row.stats and exchange.outcome
    records, toolset, length = exchange.outcome.records, document.toolset, len(document.items)
    first_spoken = next((at for at, entry in enumerate(document.entries) if entry.role not in ("tools", "system")), 0)
    hidden = sum(toolset.tokens.get(name, 0) for name in exchange.hidden_tools)
    prompt = "".join([entry.text for entry in document.entries[:first_spoken] if entry.role == "system"])
    return Shape(
        tokens=row.stats.compressed_tokens - hidden,
        head=max(sum(record.tokens for record in records[:first_spoken]) - hidden, 0),
        text_removed=row.stats.tokens_saved,
        tools_removed=hidden,
        model=row.model,
        tools=toolset.checksum,
        system=zlib.crc32(encoded(prompt)),
        length=length,
        messages=_as_received(document, length),
        rewritten=_as_rewritten(exchange, document, length),
    )


def _as_received(document: Document, items: int) -> int:
    return zlib.crc32(array("Q", [item.checksum for item in document.items[:items]]))


def _as_rewritten(exchange: Exchange, document: Document, items: int) -> int:
    end = document.first_entries[items] if items < len(document.items) else len(document.entries)
    changed = exchange.outcome.changed.items() if exchange.outcome else ()
    start = document.first_entries[0] if document.items else 0
    return sum((at - start + 1) * len(rewrite.text) for at, rewrite in changed if at < end) + len(exchange.hidden_tools)
