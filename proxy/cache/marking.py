"""Decides a request's cache marks: adds them where the client sends none, and lengthens them where that pays."""

from bisect import bisect_right
from dataclasses import dataclass, field

from ...config.cache import CacheConfig
from ...engines.model.conversation import Entry
from ..conversations.conversation import CacheState
from ..protocols import marks as wire
from ..protocols.document import Document, Edit
from ..protocols.marks import CacheMarks, Mark
from ..protocols.protocol import Protocol
from ..telemetry.exchange import Caching, Exchange
from ..telemetry.prices import Prices, is_claude
from .account import Account
from .books import staking_prices
from .ledger import Ledger
from .lessons import Feature, Lessons
from .policy import LONG, SHORT, lifetime_worth_buying
from .prefixes import Prefixes, Recent, prefixes_of

_LEAST_TOKENS = 1024  # by our estimate; no model caches under 512
_LOOK_BACK = 15  # entries. The provider searches 20 blocks back from a mark for an earlier entry


@dataclass(frozen=True, slots=True)
class MarkPlan:
    caching: Caching = field(default_factory=Caching)
    edits: list[Edit] = field(default_factory=list)
    marked: list[int] = field(default_factory=list)  # hashes of the prefixes that our own marks end

    @property
    def feature(self) -> Feature:
        """What an upstream would be refusing."""
        return "lifetime" if self.caching.lifetime > SHORT else "marks"


@dataclass(frozen=True, slots=True)
class _Request:
    exchange: Exchange
    document: Document
    wire: CacheMarks
    state: CacheState
    prices: Prices
    may_lengthen: bool
    can_refresh: bool
    keeps_tools: bool

    @property
    def is_warm(self) -> bool:
        return self.exchange.at < self.state.until


def as_the_client_asked(document: Document, protocol: Protocol) -> tuple[MarkPlan, list[Mark]]:
    found = protocol.marks.found(document) if protocol.marks else []
    lifetime = LONG if all(mark.is_long for mark in found) else SHORT
    return MarkPlan(Caching("client", lifetime, lifetime) if found else Caching()), found


class Marker:
    def __init__(self, ledger: Ledger, lessons: Lessons) -> None:
        self._ledger, self._lessons = ledger, lessons
        self._seen, self._cached, self._short_marked = Recent(), Recent(), Recent()

    async def plan(
        self,
        exchange: Exchange,
        protocol: Protocol,
        base: str,
        config: CacheConfig,
        *,
        can_refresh: bool,
        keeps_tools: bool,
    ) -> MarkPlan:
        document, conversation, marks = exchange.document, exchange.conversation, protocol.marks
        assert document
        unchanged, found = as_the_client_asked(document, protocol)
        model, lessons = exchange.model, self._lessons
        if not (conversation and marks and config.ledger and is_claude(model) and model.startswith(marks.model_prefix)):
            return unchanged
        may_lengthen = config.lifetime and not exchange.payer.is_login and lessons.allows(base, "lifetime")
        prices = staking_prices(exchange, config, len(document.body) // 4)[0]
        can_refresh = can_refresh and config.refresh and lessons.allows(base, "refresh")
        request = _Request(
            exchange, document, marks, conversation.cache, prices, may_lengthen, can_refresh, keeps_tools
        )
        if found:
            return (may_lengthen and await self._lengthened(request, found)) or unchanged
        return (config.marks and lessons.allows(base, "marks") and await self._added(request)) or unchanged

    def answered(self, exchange: Exchange, plan: MarkPlan) -> None:
        """Note what the provider now holds. A read that should have hit and did not leaves nothing to count on."""
        usage, conversation, lifetime = exchange.usage, exchange.conversation, exchange.caching.lifetime
        if not (usage and conversation and lifetime):
            return
        state = conversation.cache
        missed = exchange.at < state.until and not usage.cache_read_tokens
        state.until = exchange.at + lifetime if usage.cached_tokens else 0
        state.is_long = lifetime > max(exchange.caching.own_lifetime, SHORT)
        if plan.marked and missed:
            state.until = 0
        self._cached.note(plan.marked, state.until)
        if lifetime == SHORT:
            self._short_marked.note([hash(exchange.payer.key)], exchange.at + SHORT)

    async def _lengthened(self, request: _Request, found: list[Mark]) -> MarkPlan | None:
        if all(mark.is_long for mark in found) or not self._could_be_long(request):
            return None
        account = await self._ledger.account(request.exchange.payer.key)
        tokens = prefixes_of(request.document, "", "").tokens
        new = tokens[-1] - (tokens[_end_of_last_request(request.document)] if request.is_warm else 0)
        stake = new * (request.prices.cache_write_long - request.prices.cache_write)
        if not (account and stake <= account.balance and self._wants_long(request, account)):
            return None
        return MarkPlan(Caching("client", SHORT, LONG, stake), request.wire.lengthened(request.document, found))

    def _could_be_long(self, request: _Request) -> bool:
        """An entry lives no longer than the one it is built on, so an hour can begin only where nothing is cached."""
        if request.is_warm:
            return request.state.is_long
        return self._short_marked.longest([hash(request.exchange.payer.key)], request.exchange.at) < 0

    def _wants_long(self, request: _Request, account: Account) -> bool:
        return lifetime_worth_buying(account.habits, request.prices, can_refresh=request.can_refresh) == LONG

    async def _added(self, request: _Request) -> MarkPlan | None:
        exchange, document, prices = request.exchange, request.document, request.prices
        prefixes = prefixes_of(document, exchange.payer.key, exchange.model)
        seen_lately, seen = (self._seen.longest(prefixes.hashes, exchange.at - seconds) for seconds in (SHORT, LONG))
        self._seen.note(prefixes.hashes, exchange.at)
        in_tool_loop = bool(document.items) and any(entry.role == "tool" for entry in document.entries[-8:])
        in_tool_loop |= bool(document.toolset.tools) and any(entry.calls for entry in document.entries)
        if prefixes.tokens[-1] < _LEAST_TOKENS or not (in_tool_loop or seen >= 0 or request.is_warm):
            return None
        last, warm = _end_of_last_request(document), self._cached.longest(prefixes.hashes, exchange.at)
        if warm < 0 and request.is_warm and in_tool_loop:  # another worker sent the last request
            warm = last
        new = prefixes.tokens[-1] - (prefixes.tokens[warm] if warm >= 0 else 0)
        could_be_long = request.may_lengthen and self._could_be_long(request)
        reads_pay = new * (prices.cache_write - prices.input) < (prefixes.tokens[-1] - new) * (
            prices.input - prices.cache_read
        )
        # Where this request's reads pay for its write, nothing is staked, and it need not wait for the store.
        account = Account() if reads_pay and not could_be_long else await self._ledger.account(exchange.payer.key)
        if account is None:
            return None
        long = (
            could_be_long
            and new * (prices.cache_write_long - prices.input) <= account.balance
            and self._wants_long(request, account)
        )
        seen = max(seen if long else seen_lately, warm)
        # A conversation that only grows will send all of this again. Any other, what it has sent before.
        wanted = len(document.items) if in_tool_loop or 0 < last <= seen else seen
        premium = (prices.cache_write_long if long else prices.cache_write) - prices.input
        place, stake = _affordable(prefixes, warm, wanted, premium, prices, account.balance)
        if place < 0 or prefixes.tokens[place] < _LEAST_TOKENS:
            return None
        return _marks_at(request, prefixes, place, warm, Caching("ours", 0, LONG if long else SHORT, stake))


def _end_of_last_request(document: Document) -> int:
    """The place before the newest reply."""
    return next((at for at in reversed(range(len(document.items))) if _is_reply(document.items[at].entries)), 0)


def _is_reply(entries: list[Entry]) -> bool:
    return bool(entries) and entries[0].role in ("assistant", "reasoning")


def _affordable(
    prefixes: Prefixes, warm: int, wanted: int, premium: float, prices: Prices, balance: float
) -> tuple[int, float]:
    """The last place up to `wanted` whose write leaves the balance at most one request's premium below zero."""
    cached = prefixes.tokens[warm] if warm >= 0 else 0
    funds = balance + cached * (prices.input - prices.cache_read) + premium * prefixes.tokens[-1]
    reach = bisect_right(prefixes.tokens, cached + funds / premium + 1e-6) - 1 if premium > 0 else wanted
    place = max(min(wanted, reach), warm)
    return place, max(premium * (prefixes.tokens[place] - cached) - cached * (prices.input - prices.cache_read), 0)


def _marks_at(request: _Request, prefixes: Prefixes, place: int, warm: int, caching: Caching) -> MarkPlan | None:
    document, control = request.document, wire.LONG if caching.lifetime > SHORT else wire.SHORT
    far_back = warm > 0 and warm < place and len(document.entries) - document.first_entries[warm] > _LOOK_BACK
    places = {0: warm == 0 and place > 0} if prefixes.tokens[0] >= _LEAST_TOKENS else {}  # other conversations share it
    places |= {warm: True} if far_back else {}
    places[place] = True
    if not (request.keeps_tools or document.frame.get("system")):
        places.pop(0, None)
    edits = {at: request.wire.added(document, at, control, reshape=needed) for at, needed in places.items()}
    if not edits.get(place):
        return None
    marked = [prefixes.hashes[at] for at in edits if edits[at]]
    return MarkPlan(caching, [edit for each in edits.values() for edit in each], marked)
