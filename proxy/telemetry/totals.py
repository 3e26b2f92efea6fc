"""Stores a row for each request, and adds it to hourly totals. Rows are purged; totals stay, rolled up."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..store.database import Database, StoreError
from .exchange import RequestRow

HOUR, DAY = 3600, 86400
_ROW_DAYS = 30
_MOST_ROWS = 100_000
_HOURLY_DAYS = 2
LONGEST_PERIOD_DAYS = 30
_UNPRICED = ("status", "unfiltered", "asked-again")  # so their totals need no model


class Totals(NamedTuple):
    """The columns of `totals` that add up. For `filter`, `unfiltered` and `asked-again`, `requests` counts results."""

    requests: int = 0
    original_tokens: int = 0
    tokens_saved: int = 0
    saved_cached: int = 0  # of the tokens saved, those that would have been read from the provider's cache
    saved_written: int = 0  # and those that would have been written to it
    duration_us: int = 0
    with_usage: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def plus(self, other: Sequence[int]) -> Totals:
        return Totals(*map(int.__add__, self, other, strict=False))


SUMS = ", ".join(f"CAST(SUM({column}) AS BIGINT)" for column in Totals._fields)
_ADD_UP = "ON CONFLICT (dimension, hour, name, model) DO UPDATE SET " + ", ".join(
    f"{column} = totals.{column} + excluded.{column}" for column in Totals._fields
)
_ADD = f"INSERT INTO totals VALUES ({', '.join(f'${n}' for n in range(1, len(Totals._fields) + 5))}) {_ADD_UP}"


async def add(database: Database, rows: Sequence[RequestRow]) -> None:
    """Rows may be offered again after a failure, and that may have been a commit whose answer was lost."""
    try:
        await _insert(database, rows)
    except StoreError:
        stored = await database.fetch("SELECT id FROM requests WHERE at >= $1", int(min(row.at for row in rows)))
        known = {row_id for (row_id,) in stored}
        if len(missing := [row for row in rows if row.id not in known]) == len(rows):
            raise
        await _insert(database, missing)


async def _insert(database: Database, rows: Sequence[RequestRow]) -> None:
    totals: dict[tuple[str, int, str, str], Totals] = {}
    for row in rows:
        for dimension, name, amounts in _contributions(row):
            key = dimension, int(row.at) // HOUR * HOUR, name, "" if dimension in _UNPRICED else row.model
            totals[key] = totals[key].plus(amounts) if key in totals else amounts
    await database.write(
        ("INSERT INTO requests VALUES ($1, $2, $3)", [(row.id, int(row.at), row.model_dump_json()) for row in rows]),
        (_ADD, [(*key, *amounts) for key, amounts in sorted(totals.items())]),
    )


def _contributions(row: RequestRow) -> Iterator[tuple[str, str, Totals]]:
    stats, usage = row.stats, row.usage
    yield "status", "broken" if row.broke else str(row.status), Totals(requests=1)
    if not (stats and 200 <= row.status < 300):  # what a provider refuses it does not bill
        return
    saved, written = stats.tokens_saved, stats.fresh_tokens_saved
    if usage and not usage.cache_read_tokens and written >= 0:  # nothing was cached, so nothing would have been
        cached, written = 0, saved if usage.cache_write_tokens else 0
    else:  # without usage we assume caching, which gives the smaller figure
        cached = saved - written
    reported = (
        (1, usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens) if usage else ()
    )
    whole = Totals(1, stats.original_tokens, saved, cached, written, round(stats.duration_ms * 1000), *reported)

    def share(tokens: int, count: int) -> Totals:
        return Totals(count, 0, tokens, *(round(part * tokens / saved) if saved else 0 for part in (cached, written)))

    yield "mode", stats.mode, whole
    if row.combo:
        yield "combo", row.combo, whole
    for engine, tokens in stats.engine_breakdown.items():
        yield "engine", engine, share(tokens, 1)
    for filter_id, tokens in stats.filter_breakdown.items():
        yield "filter", filter_id, share(tokens, 0)
    for result in stats.new_results:
        if any(technique.startswith("rtk") for technique in result.techniques):
            yield "filter", result.filter, Totals(1, result.original_tokens)
        elif result.program and result.unrecognised:
            yield "unfiltered", result.program, Totals(1, result.compressed_tokens)
        if result.asked_again:
            yield "asked-again", result.asked_again, Totals(1, result.original_tokens)


async def purge(database: Database) -> None:
    now = int(time.time())
    beyond = await database.fetch(f"SELECT at FROM requests ORDER BY at DESC LIMIT 1 OFFSET {_MOST_ROWS}")
    oldest = max(now - _ROW_DAYS * DAY, beyond[0][0] if beyond else 0)
    await database.write(("DELETE FROM requests WHERE at <= $1", [(oldest,)]))
    today = now // DAY * DAY
    await _roll_up(database, f"hour < {today - _HOURLY_DAYS * DAY} AND hour % {DAY} <> 0", f"hour / {DAY} * {DAY}")
    # Past the longest period but `all`, only the chart needs days, and it reads `mode` alone.
    await _roll_up(database, f"hour < {today - LONGEST_PERIOD_DAYS * DAY} AND hour > 0 AND dimension <> 'mode'", "0")


async def _roll_up(database: Database, which: str, new_hour: str) -> None:
    statements = (
        # On PostgreSQL this locks the rows, so that two machines cannot both roll them up.
        f"UPDATE totals SET requests = requests WHERE {which}",
        f"""INSERT INTO totals SELECT dimension, {new_hour}, name, model, {SUMS} FROM totals
            WHERE {which} GROUP BY 1, 2, 3, 4 {_ADD_UP}""",
        f"DELETE FROM totals WHERE {which}",
    )
    await database.write(*((statement, [()]) for statement in statements))
