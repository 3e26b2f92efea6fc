"""Plays the requests in the order of time, as the proxy would have met them, with its policy and its accounts.

Each agent is taken to have one key for Claude and one for other models, and each key to begin with nothing saved.
"""

import heapq
from itertools import count
from math import inf

from ....config.cache import CacheConfig
from ...cache.costs import Bill, Facts, bill_of, cost_of
from ...cache.policy import MARGIN, SHORT, refreshes_worth_sending
from ...telemetry.prices import is_claude
from .invoice import Invoice, ReplaySums
from .proxied import PastRequest, ProxiedRequest, SimulatedKey
from .requests import MeasuredRequest

_NO_CARE = {"marks": False, "refresh": False, "lifetime": False, "ledger": False}


class Simulation:
    def __init__(self, mode: int, config: CacheConfig, is_login: bool | None, *, is_off: bool) -> None:
        """`mode` is a place in each request's sizes. `is_login` is the user's word, for logs that do not say."""
        self._sums = ReplaySums()
        self._mode, self._is_login = mode, is_login
        self._config = config if mode and config.ledger and not is_off else config.model_copy(update=_NO_CARE)
        self._keys: dict[tuple[object, ...], SimulatedKey] = {}
        self._last_logins: dict[tuple[str, bool], bool] = {}
        self._past: dict[int, PastRequest] = {}  # by turn
        self._due: list[tuple[float, int, PastRequest]] = []
        self._order = count()

    def add(self, request: MeasuredRequest, followers: int) -> None:
        self._refresh_until(request.at)
        invoice = self._sums.estimated if request.is_estimate else self._sums.recorded
        key = self._key_of(request, invoice)
        sent = ProxiedRequest(request, self._mode, self._previous(request), key, self._config)
        bill = bill_of(facts := sent.facts(), sent.prices)
        self._book(request, key, facts, bill)
        self._count(request, sent, invoice)
        self._charge(request, sent, bill, invoice)
        lifetime = sent.caching.lifetime
        past = PastRequest(
            *(request, bill.booked, sent.usage, sent.prices, key.account, invoice if sent.is_priced else None),
            followers=followers,
            lapses_at=request.at + lifetime if lifetime and sent.usage.cached_tokens else -inf,
            is_lengthened=lifetime > max(request.lifetime, SHORT),
        )
        if followers:
            self._past[request.id.turn] = past
        may_refresh = self._config.refresh and request.can_refresh and not (key.is_login or _is_last(request))
        if may_refresh and 0 < request.at < past.lapses_at:
            self._schedule(past)

    def finish(self) -> ReplaySums:
        self._refresh_until(inf)
        return self._sums

    def _key_of(self, request: MeasuredRequest, invoice: Invoice) -> SimulatedKey:
        is_login, to_claude = self._is_by_subscription(request), is_claude(request.model)
        invoice.assumed_api_key_requests += to_claude and is_login is None
        invoice.subscription_requests += bool(is_login)
        if (name := (request.agent, to_claude, bool(is_login), request.is_estimate)) not in self._keys:
            self._keys[name] = SimulatedKey(bool(is_login))
        return self._keys[name]

    def _is_by_subscription(self, request: MeasuredRequest) -> bool | None:
        """Where a log does not say, the user's word counts, and then what the agent's other logs last showed."""
        who = request.agent, is_claude(request.model)
        if request.is_login is not None:
            self._last_logins[who] = request.is_login
            return request.is_login
        if request.suggests_login:
            self._last_logins.setdefault(who, True)
        return self._last_logins.get(who) if self._is_login is None else self._is_login

    def _previous(self, request: MeasuredRequest) -> PastRequest | None:
        if (previous := self._past.get(request.previous.turn)) is None:
            return None
        previous.is_superseded, previous.followers = True, previous.followers - 1
        if not previous.followers:
            del self._past[request.previous.turn]
        return None if request.follows_compaction else previous

    def _book(self, request: MeasuredRequest, key: SimulatedKey, facts: Facts, bill: Bill) -> None:
        key.last_at = request.at
        if facts.caching.lifetime == SHORT:
            key.short_marked_until = request.at + SHORT
        if not self._config.ledger:
            return
        key.account.enter(bill)
        if not _is_last(request):
            key.account.learn(facts)
        elif facts.previous and request.kind == "sub-agent":
            key.account.learn(facts._replace(waiting="first"))

    def _count(self, request: MeasuredRequest, sent: ProxiedRequest, invoice: Invoice) -> None:
        sums = self._sums
        sums.conversations += request.begins_conversation
        sums.tokens += sent.size.tokens
        sums.repeated_tokens += sent.size.repeated
        sums.first_at, sums.last_at = sums.first_at or request.at, request.at
        invoice.requests += 1

    def _charge(self, request: MeasuredRequest, sent: ProxiedRequest, bill: Bill, invoice: Invoice) -> None:
        billed = sent.usage.billed if sent.usage.besides else sent.usage
        invoice.usage = [total + tokens for total, tokens in zip(invoice.usage, billed[:4])]
        if not sent.is_priced:
            invoice.unpriced[request.model] += 1
        elif not self._mode:
            invoice.add_direct(request, bill, cost_of(billed, sent.prices))
        else:
            direct = cost_of(sent.direct.billed, sent.prices_at(sent.direct.input_tokens) or sent.prices)
            invoice.add_proxied(bill, cost_of(billed, sent.prices), direct)

    def _schedule(self, past: PastRequest) -> None:
        heapq.heappush(self._due, (past.lapses_at - MARGIN, next(self._order), past))

    def _refresh_until(self, moment: float) -> None:
        while self._due and self._due[0][0] <= moment:
            at, _, past = heapq.heappop(self._due)
            if not past.is_superseded and (cost := _refresh_worth_sending(past)) is not None:
                past.account.stake("refreshes", cost)
                past.refreshes, past.lapses_at = past.refreshes + 1, at + past.booked.lifetime
                self._schedule(past)
                if past.invoice:
                    past.invoice.add_refresh(cost)


def _refresh_worth_sending(past: PastRequest) -> float | None:
    """Its cost, if the policy wants it and the balance covers it."""
    prices, account, lifetime, cached = past.prices, past.account, past.booked.lifetime, past.usage.cached_tokens
    cost = cached * prices.cache_read + (past.usage.input_tokens - cached) * prices.input
    miss = cached * ((prices.cache_write_long if lifetime > SHORT else prices.cache_write) - prices.cache_read)
    is_wanted = past.refreshes < refreshes_worth_sending(account.habits, past.booked.waiting, lifetime, cost, miss)
    return cost if is_wanted and cost <= account.balance else None


def _is_last(request: MeasuredRequest) -> bool:
    """Whether nothing is expected to follow it."""
    return request.kind == "side" or (request.kind == "sub-agent" and request.waiting != "tool")
