"""Adds up the stored totals of a period. Those of store format 1 hold no money, and are priced here."""

import asyncio
from collections.abc import Iterable, Iterator

from ...config.cache import CacheConfig
from ..store.database import Database, Row
from .prices import prices_of
from .totals import SUMS, Totals, units

Sums = dict[str, Totals]

_WHO = ("project", "agent", "key")  # format 1 knew none of these
_FORMAT_1_COLUMNS = Totals._fields[: Totals._fields.index("priced")]
_FORMAT_1_SUMS = ", ".join(f"CAST(SUM({column}) AS BIGINT)" for column in _FORMAT_1_COLUMNS)


class StoredTotals:
    def __init__(self, database: Database, start: int, config: CacheConfig) -> None:
        self._database, self._start, self._config = database, start, config

    async def by_name(self, dimension: str) -> Sums:
        return await self._grouped(dimension, "name")

    async def by_model(self) -> Sums:
        return await self._grouped("mode", "model")

    async def by_slot(self) -> dict[int, Totals]:
        return await self._grouped("mode", "hour")

    async def _grouped(self, dimension: str, column: str) -> dict:
        where = "WHERE dimension = $1 AND hour >= $2"
        query = f"SELECT {column}, {SUMS} FROM totals {where} GROUP BY 1"
        rows = await self._database.fetch(query, dimension, self._start)
        is_unknown = dimension in _WHO
        query = f"""SELECT {"''" if is_unknown else column}, model, {_FORMAT_1_SUMS} FROM unpriced_totals {where}
            GROUP BY 1, 2"""
        old = await self._database.fetch(query, "mode" if is_unknown else dimension, self._start)
        return await asyncio.to_thread(added_up, self._parts(rows, old, counts_old=is_unknown))

    def _parts(self, rows: list[Row], old: list[Row], *, counts_old: bool) -> Iterator[tuple[str | int, Totals]]:
        for name, *amounts in rows:
            yield name, Totals(*amounts)
        for name, model, *amounts in old:
            counts = Totals(*amounts)
            money = self._priced(model, counts)
            yield name, money.plus(counts) if counts_old else money

    def _priced(self, model: str, old: Totals) -> Totals:
        """Format 1 knew no causes: what was read from the cache counts as history, and other input as new text."""
        if not (model and (prices := prices_of(model, self._config))):
            return Totals()
        uncached = max(old.input_tokens - old.cache_read_tokens - old.cache_write_tokens, 0)
        saved = (
            old.saved_cached * prices.cache_read
            + old.saved_written * prices.cache_write
            + (old.tokens_saved - old.saved_cached - old.saved_written) * prices.input
        )
        return Totals(
            priced=max(old.requests, 1),
            history=units(old.cache_read_tokens * prices.cache_read),
            new_text=units(uncached * prices.input + old.cache_write_tokens * prices.cache_write),
            output=units(old.output_tokens * prices.output),
            by_text=units(saved),
        )


def added_up[Name](parts: Iterable[tuple[Name, Totals]]) -> dict[Name, Totals]:
    sums: dict[Name, Totals] = {}
    for name, totals in parts:
        sums[name] = sums[name].plus(totals) if name in sums else totals
    return sums


def summed(parts: Iterable[Totals]) -> Totals:
    return Totals(*map(sum, zip(*parts)))
