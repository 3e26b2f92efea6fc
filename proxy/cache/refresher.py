"""Keeps cache entries alive through pauses, by repeating a conversation's last request without output.

A refresh goes only where that request went, with its headers, which are held in memory alone. None is retried.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ...config.cache import CacheConfig
from ...config.errors import Refusal
from ..conversations.conversation import Conversation
from ..conversations.tracker import Tracker
from ..protocols.usage import Usage
from ..store.database import StoreError
from ..telemetry.exchange import Exchange
from ..upstream.client import UPSTREAM_ERRORS, Outgoing, UpstreamClient
from .books import staking_prices, waiting_of
from .ledger import Ledger
from .lessons import Lessons
from .policy import MARGIN, SHORT, Waiting, refreshes_worth_sending

log = logging.getLogger("tersely")

_LOOK_SECONDS = 1  # the wall clock is asked afresh, since timers stand still while a machine sleeps
_LAST_CHANCE_SECONDS = 5  # any later, a refresh might arrive after the lapse and write
_ANSWER_SECONDS = 300
_MOST_AT_ONCE = 16
_BUSY_SECONDS = 60
_INVALID = (400, 422)


@dataclass(slots=True, eq=False)
class _Entry:
    """A provider's cache entry, and the request that renews it."""

    outgoing: Outgoing
    template: Exchange  # the parts of the last request's record that a refresh shares
    conversation: Conversation
    last_ms: int
    usage: Usage
    waiting: Waiting
    lapses_at: float
    sent: int = 0


@dataclass(frozen=True, slots=True)
class Surroundings:
    client: UpstreamClient
    ledger: Ledger
    lessons: Lessons
    tracker: Tracker
    config_for: Callable[[str], CacheConfig | None]  # by a combo's name; None while compression is off
    record: Callable[[Exchange], None]
    flush: Callable[[], Awaitable[None]]
    clock: Callable[[], float]


class Refresher:
    def __init__(self, around: Surroundings, capacity: int) -> None:
        self._around, self._capacity = around, capacity
        self._entries: dict[str, _Entry] = {}  # by conversation
        self._size = 0
        self._busy_until: dict[str, float] = {}  # by key: it is rate-limited, and real requests go first
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self._sending: dict[_Entry, asyncio.Task[None]] = {}
        self._has_entries = asyncio.Event()
        self._is_stopped = False

    def keep_warm(self, exchange: Exchange, outgoing: Outgoing) -> None:
        """`outgoing` is the refresh for this finished request."""
        conversation, usage = exchange.conversation, exchange.usage
        assert conversation and usage
        self.forget(conversation.id)
        if self._is_stopped:
            return
        slim = Exchange(0, "POST", exchange.route, True, exchange.model, exchange.combo, is_refresh=True)
        slim.payer, slim.caching, slim.conversation = exchange.payer, exchange.caching, conversation
        waiting, lapses_at = waiting_of(exchange), exchange.at + exchange.caching.lifetime
        entry = _Entry(outgoing, slim, conversation, int(exchange.at * 1000), usage, waiting, lapses_at)
        self._entries[conversation.id] = entry
        self._size += outgoing.size
        while self._size > self._capacity and len(self._entries) > 1:
            self.forget(next(iter(self._entries)))
        self._has_entries.set()

    def forget(self, conversation_id: str) -> None:
        if entry := self._entries.pop(conversation_id, None):
            self._size -= entry.outgoing.size

    def yield_to_real_requests(self, key: str) -> None:
        now = self._around.clock()
        self._busy_until = {each: until for each, until in self._busy_until.items() if until > now}
        self._busy_until[key] = now + _BUSY_SECONDS

    async def run(self) -> None:
        try:
            while await self._has_entries.wait():
                await asyncio.sleep(_LOOK_SECONDS)
                self._start_due()
                if not self._entries:
                    self._has_entries.clear()
        finally:
            self.stop()

    def stop(self) -> None:
        self._is_stopped = True
        self._entries.clear()
        for task in self._sending.values():
            task.cancel()

    async def send_due(self) -> None:
        """At once, for a caller that moves the clock itself."""
        self._start_due()
        await asyncio.gather(*self._sending.values())

    def _start_due(self) -> None:
        now = self._around.clock()
        for entry in self._entries.values():
            if now >= entry.lapses_at - MARGIN and entry not in self._sending:
                self._sending[entry] = asyncio.create_task(self._attend(entry))

    async def _attend(self, entry: _Entry) -> None:
        goes_on = False
        try:
            async with self._turns:
                stake = await self._stake(entry)
                goes_on = stake is not None and await self._refreshed(entry, stake)
        except StoreError as error:
            log.warning("no cache refresh is sent while the store fails: %s", error)
        finally:
            del self._sending[entry]
            if not goes_on and self._is_current(entry):
                self.forget(entry.conversation.id)

    def _is_current(self, entry: _Entry) -> bool:
        return self._entries.get(entry.conversation.id) is entry

    async def _stake(self, entry: _Entry) -> float | None:
        """What this refresh is expected to cost, taken from the balance. None if it is not to be sent."""
        around, template, usage = self._around, entry.template, entry.usage
        config, key = around.config_for(template.combo), template.payer.key
        if not (
            config
            and config.refresh
            and config.ledger
            and around.lessons.allows(entry.outgoing.destination.base, "refresh")
        ):
            return None
        await around.flush()
        if await around.tracker.is_superseded(entry.conversation, entry.last_ms):
            return None
        prices = staking_prices(replace(template, at=around.clock()), config, usage.input_tokens)[0]
        lifetime, cached = template.caching.lifetime, usage.cached_tokens
        cost = cached * prices.cache_read + (usage.input_tokens - cached) * prices.input
        miss = cached * ((prices.cache_write_long if lifetime > SHORT else prices.cache_write) - prices.cache_read)
        account = await around.ledger.account(key)
        if not account or entry.sent >= refreshes_worth_sending(account.habits, entry.waiting, lifetime, cost, miss):
            return None
        now = around.clock()
        in_time = now < entry.lapses_at - _LAST_CHANCE_SECONDS and now > self._busy_until.get(key, 0)
        affordable = in_time and self._is_current(entry) and cost <= account.balance
        return cost if affordable and await around.ledger.reserve(key, cost) else None

    async def _refreshed(self, entry: _Entry, stake: float) -> bool:
        around, base = self._around, entry.outgoing.destination.base
        exchange = replace(entry.template, at=around.clock(), caching=entry.template.caching._replace(stake=stake))
        try:
            await self._send(entry.outgoing, exchange)
            usage = exchange.usage
            if exchange.status in _INVALID or (usage and usage.output_tokens):
                what = "it was refused" if exchange.status in _INVALID else "it yielded output"
                exchange.problem = f"{what}, so {entry.outgoing.destination.host} gets no more refreshes"
                await around.lessons.refused(base, "refresh")
            elif not usage or usage.cache_write_tokens or not usage.cache_read_tokens:
                what = exchange.problem or ("it found no entry to renew" if usage else "it failed")
                exchange.problem = f"{what}, so this conversation gets no more refreshes"
                entry.conversation.cache.refreshes_ended = True
            elif self._is_current(entry):
                entry.sent += 1
                entry.lapses_at = entry.conversation.cache.until = exchange.at + exchange.caching.lifetime
                entry.conversation.cache.refreshes = entry.sent
        finally:
            exchange.seconds = around.clock() - exchange.at
            around.record(exchange)
        around.tracker.changed(entry.conversation)
        return not exchange.problem

    async def _send(self, outgoing: Outgoing, exchange: Exchange) -> None:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS), await self._around.client.send(outgoing, retry=False) as reply:
                exchange.status, exchange.reader = reply.status, outgoing.protocol.usage_reader(reply.headers)
                async for chunk in reply.content.iter_any():
                    exchange.reader.feed(chunk)
        except (*UPSTREAM_ERRORS, Refusal) as error:
            exchange.problem = f"it failed ({type(error).__name__})"
