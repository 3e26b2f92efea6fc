"""One request as the proxy would have sent it: its cache marks, their lifetime, and the usage that follows."""

from dataclasses import dataclass, field
from math import inf

from ....config.cache import CacheConfig
from ...cache.account import Account
from ...cache.costs import Booked, Facts, Shape
from ...cache.policy import LONG, SHORT, lifetime_worth_buying
from ...protocols.usage import Usage
from ...telemetry.exchange import Caching
from ...telemetry.prices import USUAL_CLAUDE_PRICES, Prices, is_claude, prices_of
from .invoice import Invoice
from .provider import RemovedTokens, still_read, tokens_left, usage_through_proxy
from .requests import MeasuredRequest

_LEAST_MARKED = 1024  # tokens
_FREE = Prices(0, 0, 0, 0, 0)


@dataclass(slots=True)
class SimulatedKey:
    is_login: bool
    account: Account = field(default_factory=Account)
    last_at: float = -inf
    short_marked_until: float = -inf


@dataclass(slots=True)
class PastRequest:
    """One that others go on from, or whose cache entry may be refreshed."""

    request: MeasuredRequest
    booked: Booked
    usage: Usage  # through the proxy
    prices: Prices
    account: Account
    invoice: Invoice | None  # None where no price is known
    followers: int
    lapses_at: float
    is_lengthened: bool
    refreshes: int = 0
    is_superseded: bool = False


class ProxiedRequest:
    def __init__(
        self, request: MeasuredRequest, mode: int, previous: PastRequest | None, key: SimulatedKey, config: CacheConfig
    ) -> None:
        assert request.usage
        self._request, self._previous, self._key, self._config = request, previous, key, config
        self.direct, self.size = direct, size = request.usage, request.sizes[mode]
        self._scale = scale = min(request.scale, direct.input_tokens / max(request.sizes[0].tokens, 1))
        old_text = previous.booked.shape.text_removed if previous else 0
        self._removed = RemovedTokens(scale * size.tools_removed, scale * old_text, scale * size.text_removed)
        self._tokens = tokens_left(direct, self._removed)
        self._tokens_before = previous.request.usage.input_tokens if previous and previous.request.usage else 0
        self._is_warm = previous is not None and request.at < previous.lapses_at
        prices = self.prices_at(self._tokens)
        self.is_priced = prices is not None
        self.prices = prices or (USUAL_CLAUDE_PRICES if is_claude(request.model) else _FREE)
        own = Caching("client", request.lifetime, request.lifetime) if request.lifetime else Caching()
        self.caching, self.usage = (self._with_our_marks() or self._with_own_marks(own)) if mode else (own, direct)

    def prices_at(self, tokens: int) -> Prices | None:
        return prices_of(self._request.model, self._config, tokens=tokens, at=self._request.at or None)

    def facts(self) -> Facts:
        request, size, previous = self._request, self.size, self._previous
        removed, checksums = (size.text_removed, size.tools_removed), (request.tools_checksum, request.prompt_checksum)
        return Facts(
            request.at,
            self.usage,
            Shape(size.tokens, size.head, *removed, request.model, *checksums),
            self.caching,
            request.waiting,
            previous and previous.booked,
            client_kept_prefix=not (request.is_edited or self._has_shrunk()),
            we_kept_prefix=size.still_cached is None,
            refreshes=previous.refreshes if previous else 0,
            follows_compaction=request.follows_compaction,
            head_was_warm=request.at - self._key.last_at <= (request.lifetime or SHORT),
        )

    def _with_own_marks(self, caching: Caching) -> tuple[Caching, Usage]:
        """The client's, or none where the provider caches by itself. What it did read, it reads again."""
        request, previous = self._request, self._previous
        read = still_read(self.direct, self._removed, self._scale * request.sizes[0].head, self._tokens_before)
        if previous and 0 < caching.lifetime < request.at - previous.booked.at:
            read = max(read, self._left_in_cache())
        read = self._before_first_change(read)
        stake = (self._tokens - read) * (self.prices.cache_write_long - self.prices.cache_write)
        if caching.lifetime == SHORT and self._buys_hour(stake):
            caching = caching._replace(lifetime=LONG)
        return caching, usage_through_proxy(self.direct, caching, self._tokens, read)

    def _with_our_marks(self) -> tuple[Caching, Usage] | None:
        """The proxy marks a tool loop, and any other conversation once it has gone on in time."""
        request, prices, previous, tokens = self._request, self.prices, self._previous, self._tokens
        if not (self._config.marks and request.takes_marks and tokens >= _LEAST_MARKED):
            return None
        is_in_time = previous is not None and (self._is_warm or request.at - previous.booked.at < SHORT)
        if not (request.has_called_tools or (is_in_time and self._keeps_prefix())):
            return None
        read = self._before_first_change(self._left_in_cache())
        is_long = self._buys_hour((tokens - read) * (prices.cache_write_long - prices.input))
        premium = (prices.cache_write_long if is_long else prices.cache_write) - prices.input
        # The balance may go below zero by the premium on one request.
        funds = self._key.account.balance + read * (prices.input - prices.cache_read) + premium * tokens
        marked = min(tokens, read + max(round(funds / premium), 0)) if premium > 0 else tokens
        caching = Caching("ours", 0, LONG if is_long else SHORT)
        return (caching, usage_through_proxy(self.direct, caching, tokens, read, marked)) if marked else None

    def _buys_hour(self, stake: float) -> bool:
        """An entry lives no longer than the one it is built on, so an hour can begin only where nothing is cached."""
        request, key, previous = self._request, self._key, self._previous
        if not self._config.lifetime or key.is_login or not request.at:
            return False
        could = previous.is_lengthened if previous and self._is_warm else request.at >= key.short_marked_until
        if not could or stake > key.account.balance:
            return False
        can_refresh = self._config.refresh and request.can_refresh
        return lifetime_worth_buying(key.account.habits, self.prices, can_refresh=can_refresh) == LONG

    def _left_in_cache(self) -> int:
        """The tokens of the entry that the request before left, if it has lasted and still fits."""
        previous = self._previous
        return previous.usage.cached_tokens if previous and self._is_warm and self._keeps_prefix() else 0

    def _before_first_change(self, read: int) -> int:
        still_cached = self.size.still_cached
        return min(read, self._tokens if still_cached is None else round(self._scale * still_cached))

    def _keeps_prefix(self) -> bool:
        assert self._previous
        request, before = self._request, self._previous.booked.shape
        start = request.model, request.tools_checksum, request.prompt_checksum
        return start == (before.model, before.tools, before.system) and not self._has_shrunk()

    def _has_shrunk(self) -> bool:
        """Logs do not show that an agent cleared old results, but the provider's count does."""
        return not self._request.is_estimate and self.direct.input_tokens < self._tokens_before
