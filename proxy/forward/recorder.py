"""Counts, books, logs and stores finished requests in batches, off their path. A failing store costs only rows."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ...config.cache import CacheConfig
from ...engines.model.raw_output import RawOutput
from ..cache.books import Books
from ..cache.ledger import Ledger
from ..conversations.conversation import ToolChoice
from ..conversations.tracker import Tracker
from ..settings.active import ActiveSettings
from ..store.database import Database, Statement, StoreError
from ..telemetry import totals
from ..telemetry.comparisons import Comparisons, pairs_of
from ..telemetry.exchange import Exchange
from ..telemetry.logs import log_request
from ..telemetry.rows import RequestRow
from .work import Work

log = logging.getLogger("tersely")

_BATCH_SECONDS = 0.1
_RETRY_SECONDS = 10
_MOST_WAITING = 10_000
_FAR_BEHIND, _MOST_SECONDS_HELD_UP = 500, 1  # requests that are not booked yet, and so still hold their texts


class _Batch(NamedTuple):
    rows: list[RequestRow]
    statements: list[Statement]
    stakes: list[tuple[str, float]]  # they stay open until the ledger has what they came to
    pairs: list[RawOutput]


class Recorder:
    def __init__(
        self,
        database: Database,
        active: ActiveSettings,
        tracker: Tracker,
        ledger: Ledger,
        comparisons: Comparisons,
        requests: Work,
    ) -> None:
        self.observers: list[Callable[[Exchange], None]] = []  # each gets every finished exchange at once
        self._database, self._active, self._tracker, self._ledger = database, active, tracker, ledger
        self._books, self._comparisons, self._requests = Books(), comparisons, requests
        self._finished: list[Exchange] = []
        self._unstored: deque[_Batch] = deque()
        self._work = asyncio.Event()
        self._flushing = asyncio.Lock()
        self._keeps_up = asyncio.Event()
        self._keeps_up.set()
        tracker.on_change = self._work.set

    def record(self, exchange: Exchange) -> None:
        if len(self._finished) < _MOST_WAITING:
            self._finished.append(exchange)
        if len(self._finished) >= _FAR_BEHIND:
            self._keeps_up.clear()
        self._work.set()
        for observe in self.observers:
            observe(exchange)

    async def room(self) -> None:
        """A proxy at its limit leaves booking no time, unless new requests wait for it."""
        if not self._keeps_up.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._keeps_up.wait(), _MOST_SECONDS_HELD_UP)

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._work.wait(), _RETRY_SECONDS if self._unstored else None)
            await asyncio.sleep(_BATCH_SECONDS)
            await self._requests.lull()
            self._work.clear()
            await self.flush()

    async def flush(self) -> None:
        await asyncio.shield(self._flush())

    async def _flush(self) -> None:
        async with self._flushing:
            finished, self._finished = self._finished, []
            self._keeps_up.set()
            if finished:
                await self._book(finished)
            try:
                await self._tracker.save()
                while self._unstored:
                    await self._store(self._unstored[0])
                    self._close_stakes(self._unstored.popleft())
            except StoreError as error:
                log.warning("the stats of %d requests wait to be stored: %s", self._waiting(), error)
                while self._waiting() > _MOST_WAITING:
                    self._close_stakes(self._unstored.popleft())

    async def _book(self, finished: list[Exchange]) -> None:
        for exchange in finished:
            if exchange.billed and exchange.document and not exchange.conversation:
                asked = exchange.document.entries, exchange.client, exchange.payer.key, exchange.at
                exchange.conversation = await self._tracker.conversation_of(*asked)
        configs = [
            self._active.plan("", self._active.combos.get(each.combo)).policy.settings.cache_config for each in finished
        ]
        batch = await asyncio.to_thread(self._batch, finished, configs)
        for exchange in finished:
            if exchange.billed and (conversation := exchange.conversation):
                conversation.tools = conversation.tools or ToolChoice()
                self._tracker.changed(conversation)
        self._unstored.append(batch._replace(pairs=[]))
        await self._comparisons.keep(batch.pairs)

    def _batch(self, finished: list[Exchange], configs: list[CacheConfig]) -> _Batch:
        rows, pairs = [], []
        for exchange, config in zip(finished, configs):
            try:
                row = self._books.booked(exchange, exchange.row(), config) if exchange.billed else exchange.row()
                log_request(row)
                pairs += pairs_of(row.id, exchange) if exchange.billed else ()
            except Exception:  # one row must not end all recording
                log.exception("a request could not be recorded")
                continue
            if exchange.billed:
                rows.append(row)
                if exchange.conversation:
                    exchange.conversation.model = row.model
        stakes = [(each.staking_key, each.caching.stake) for each in finished if each.staking_key]
        return _Batch(rows, [*totals.adding(rows), *self._books.statements()], stakes, pairs)

    async def _store(self, batch: _Batch) -> None:
        """A batch may be offered again after a failure, and that may have been a commit whose answer was lost."""
        try:
            if batch.rows:
                await self._database.write(*batch.statements, durable=False)
        except StoreError:
            if not await self._database.fetch("SELECT 1 FROM requests WHERE id = $1", batch.rows[0].id):
                raise

    def _close_stakes(self, batch: _Batch) -> None:
        for key, dollars in batch.stakes:
            self._ledger.open_stake(key, -dollars)

    def _waiting(self) -> int:
        return sum(len(batch.rows) for batch in self._unstored)
