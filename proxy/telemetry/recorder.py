"""Counts, logs and stores finished requests in batches, off their path. A failing store costs only rows."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence

from ...engines.model.raw_output import RawOutput
from ..store.database import Database, StoreError
from ..store.raw_output import RawStore
from . import totals as requests
from .exchange import Exchange, RequestRow
from .logs import log_request

log = logging.getLogger("tersely")

_BATCH_SECONDS = 0.1
_RETRY_SECONDS = 10
_MOST_WAITING = 10_000


class Recorder:
    def __init__(self, database: Database, raws: RawStore) -> None:
        self.observers: list[Callable[[Exchange], None]] = []  # each gets every finished exchange at once
        self._database = database
        self._raws = raws
        self._finished: list[Exchange] = []
        self._unstored: list[RequestRow] = []
        self._kept: set[str] = set()
        self._work = asyncio.Event()
        self._flushing = asyncio.Lock()

    def record(self, exchange: Exchange) -> None:
        if len(self._finished) < _MOST_WAITING:
            self._finished.append(exchange)
        self._work.set()
        for observe in self.observers:
            observe(exchange)

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._work.wait(), _RETRY_SECONDS if self._unstored else None)
            await asyncio.sleep(_BATCH_SECONDS)
            self._work.clear()
            await asyncio.shield(self.flush())

    async def flush(self) -> None:
        async with self._flushing:
            finished, self._finished = self._finished, []
            rows = await asyncio.to_thread(_logged_rows, finished) if finished else []
            self._unstored = (self._unstored + rows)[-_MOST_WAITING:]
            try:
                if self._unstored:
                    await requests.add(self._database, self._unstored)
                self._unstored = []
            except StoreError as error:
                log.warning("the stats of %d requests wait to be stored: %s", len(self._unstored), error)

    async def retain(self, raws: Sequence[RawOutput], *, resent: Sequence[RawOutput] = ()) -> None:
        """Those that are resent are stored once. A new one always is, since another process may have purged it."""
        if new := {raw.id: raw for raw in (*raws, *(raw for raw in resent if raw.id not in self._kept))}:
            try:
                await self._raws.keep(list(new.values()))
                self._kept.update(new)
            except (OSError, StoreError) as error:
                log.warning("raw output was not retained: %s", error)

    def forget_retained(self) -> None:
        """After a purge, an original that is still being resent is stored again."""
        self._kept.clear()


def _logged_rows(finished: list[Exchange]) -> list[RequestRow]:
    rows = []
    for exchange in finished:
        try:
            log_request(row := exchange.row())
        except Exception:  # one row must not end all recording
            log.exception("a request could not be recorded")
        else:
            rows += [row] if exchange.billed else []
    return rows
