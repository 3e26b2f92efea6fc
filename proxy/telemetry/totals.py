"""Stores a row for each request, and adds it to its conversation and to half-hourly totals.

Rows are purged; totals stay, rolled up. Money is stored in billionths of a dollar, so that it adds up exactly.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..store.database import Database, Statement, marks
from ..store.expiry import DAY, purge_rows
from .rows import RequestRow

HOUR = 3600
SLOT = 1800  # so that a local day is made of whole ones
UNITS_A_DOLLAR = 10**9
LONGEST_PERIOD_DAYS = 30
_ROW_DAYS, _MOST_ROWS = 30, 100_000
_MOST_NAMES = 5000  # past the longest period, the totals with the fewest requests are summed as one
_WITHOUT_MODEL = ("status", "unfiltered", "asked-again", "miss")


class Totals(NamedTuple):
    """The columns of `totals` that add up.

    For `filter`, `unfiltered` and `asked-again`, `requests` counts results; for `refresh`, refreshes; for `miss`,
    misses, with the tokens written again as `original_tokens`. A refresh adds only money elsewhere.
    """

    requests: int = 0
    original_tokens: int = 0
    tokens_saved: int = 0
    saved_cached: int = 0  # this and the next are format 1's way to price `tokens_saved`
    saved_written: int = 0
    duration_us: int = 0
    with_usage: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    priced: int = 0  # requests whose cost is known
    at_list_prices: int = 0  # those of them that a subscription paid
    history: int = 0
    new_text: int = 0
    prompt_and_tools: int = 0
    output: int = 0
    expired_cache: int = 0
    broken_cache: int = 0
    refreshes: int = 0
    by_text: int = 0
    by_tools: int = 0
    by_marks: int = 0
    by_lifetime: int = 0
    by_refreshes: int = 0

    def plus(self, other: Sequence[int]) -> Totals:
        return Totals(*map(int.__add__, self, other))


SUMS = ", ".join(f"CAST(SUM({column}) AS BIGINT)" for column in Totals._fields)
_ADD_UP = "ON CONFLICT (dimension, hour, name, model) DO UPDATE SET " + ", ".join(
    f"{column} = totals.{column} + excluded.{column}" for column in Totals._fields
)
_ADD = f"INSERT INTO totals VALUES ({marks(len(Totals._fields) + 4)}) {_ADD_UP}"
_ADD_TO_CONVERSATION = """UPDATE conversations SET requests = requests + $2, refreshes = refreshes + $3,
    misses = misses + $4, spent = spent + $5, saved = saved + $6 WHERE id = $1"""


def units(dollars: float) -> int:
    return round(dollars * UNITS_A_DOLLAR)


def adding(rows: Sequence[RequestRow]) -> list[Statement]:
    totals: dict[tuple[str, int, str, str], Totals] = {}
    for row in rows:
        for dimension, name, amounts in _contributions(row):
            key = dimension, int(row.at) // SLOT * SLOT, name, "" if dimension in _WITHOUT_MODEL else row.model
            totals[key] = totals[key].plus(amounts) if key in totals else amounts
    stored = [(row.id, int(row.at), row.model_dump_json(), row.conversation) for row in rows]
    return [
        ("INSERT INTO requests VALUES ($1, $2, $3, $4)", stored),
        (_ADD, [(*key, *amounts) for key, amounts in sorted(totals.items())]),
        (_ADD_TO_CONVERSATION, sorted(_of_conversation(row) for row in rows if row.conversation)),
    ]


def _of_conversation(row: RequestRow) -> tuple[str, int, int, int, int, int]:
    spent, saved = (units(row.cost.spent.total), units(row.cost.saved.total)) if row.cost else (0, 0)
    return row.conversation, int(not row.is_refresh), int(row.is_refresh), int(bool(row.miss)), spent, saved


def _contributions(row: RequestRow) -> Iterator[tuple[str, str, Totals]]:
    whole = _whole(row)
    if row.is_refresh:
        yield "refresh", str(row.status), whole._replace(requests=1)
    else:
        yield "status", "broken" if row.broke else str(row.status), Totals(requests=1)
    if not any(whole):
        return
    yield "mode", row.stats.mode if row.stats else "refresh" if row.is_refresh else "off", whole
    for dimension in ("combo", "project", "agent", "key"):
        if (name := getattr(row, dimension)) or dimension != "combo":
            yield dimension, name, whole
    if row.miss:
        again = Totals(1, row.miss.tokens, expired_cache=whole.expired_cache, broken_cache=whole.broken_cache)
        yield "miss", row.miss.cause, again
    yield from _by_engine(row, whole)


def _whole(row: RequestRow) -> Totals:
    stats, usage, cost = row.stats, row.usage, row.cost
    if not 200 <= row.status < 300:  # what a provider refuses it does not bill
        return Totals()
    amounts = {} if row.is_refresh else {"requests": 1}
    if stats:
        amounts |= {"original_tokens": stats.original_tokens, "tokens_saved": stats.tokens_saved}
        amounts["duration_us"] = round(stats.duration_ms * 1000)
    if usage and not row.is_refresh:
        amounts |= {"with_usage": 1, **vars(usage)}
    if cost:
        amounts |= {"priced": 1, "at_list_prices": int(cost.at_list_prices)}
        amounts |= {cause: units(dollars) for cause, dollars in cost.spent}
        amounts |= {f"by_{lever}": units(dollars) for lever, dollars in cost.saved}
    return Totals(**amounts)


def _by_engine(row: RequestRow, whole: Totals) -> Iterator[tuple[str, str, Totals]]:
    if not (stats := row.stats):
        return

    def share(tokens: int, count: int) -> Totals:
        money = round(whole.by_text * tokens / whole.tokens_saved) if whole.tokens_saved else 0
        return Totals(count, 0, tokens, priced=whole.priced, by_text=money)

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


async def purge(database: Database, now: int) -> None:
    await purge_rows(database, "requests", "at", now - _ROW_DAYS * DAY, _MOST_ROWS)
    old = f"hour < {(now // DAY - LONGEST_PERIOD_DAYS - 1) * DAY} AND hour > 0"
    # Past the longest period but `all`, only the chart needs days, and it reads `mode` alone.
    # Noon UTC lies in the same day nearly everywhere.
    noon = f"hour / {DAY} * {DAY} + {DAY // 2}"
    await _roll_up(database, f"{old} AND dimension = 'mode' AND hour <> {noon}", f"{noon}, name, model")
    await _roll_up(database, f"{old} AND dimension <> 'mode'", "0, name, model")
    query = f"SELECT requests FROM totals WHERE hour = 0 ORDER BY requests DESC LIMIT 1 OFFSET {_MOST_NAMES}"
    for (few,) in await database.fetch(query):
        await _roll_up(database, f"hour = 0 AND requests <= {few} AND name <> 'others'", "0, 'others', ''")


async def _roll_up(database: Database, which: str, new_key: str) -> None:
    statements = (
        # On PostgreSQL this locks the rows, so that two machines cannot both roll them up.
        f"UPDATE totals SET requests = requests WHERE {which}",
        f"""INSERT INTO totals SELECT dimension, {new_key}, {SUMS} FROM totals
            WHERE {which} GROUP BY 1, 2, 3, 4 {_ADD_UP}""",
        f"DELETE FROM totals WHERE {which}",
    )
    await database.write(*((statement, [()]) for statement in statements), durable=False)
