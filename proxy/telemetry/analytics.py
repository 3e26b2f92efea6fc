"""The one query module behind the analytics route, `tersely stats`, the dashboard and /metrics.

Three figures stay apart: tokens that we removed, usage that the provider reported, and an estimate of money.
"""

import asyncio
import time
from collections.abc import Iterable
from typing import Literal, get_args

from ...config.model import Report
from ...engines.pipeline.stats import percent
from ..store.database import Database
from ..store.expiry import DAY
from .prices import prices_of
from .rows import RequestRow
from .totals import HOUR, LONGEST_PERIOD_DAYS, SUMS, UNITS_A_DOLLAR, Totals

Since = Literal["24h", "7d", "30d", "all"]
PERIODS: tuple[Since, ...] = get_args(Since)
_DAYS = {"7d": 7, "30d": LONGEST_PERIOD_DAYS}
_MOST_PROGRAMS = 20

ByModel = dict[str, Totals]


class Share(Report):
    requests: int
    original_tokens: int
    tokens_saved: int
    estimated_usd_saved: float | None  # over the models whose price is known; None if there is none


class Bucket(Share):
    start: int


class RealUsage(Report):
    requests: int  # those whose reply stated its usage
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cache_hit_pct: float


class Unfiltered(Report):
    program: str
    results: int
    tokens: int


class Analytics(Report):
    since: Since
    total_requests: int
    failed_requests: int
    total_original_tokens: int
    total_tokens_saved: int
    avg_savings_pct: float
    avg_duration_ms: float
    real_usage: RealUsage
    estimated_usd_saved: float | None
    unpriced_models: list[str]
    bucket_seconds: int
    by_time: list[Bucket]
    by_mode: dict[str, Share]
    by_model: dict[str, Share]
    by_combo: dict[str, Share]
    by_engine: dict[str, Share]
    by_filter: dict[str, Share]
    by_status: dict[str, int]
    asked_again: dict[str, int]
    unfiltered_programs: list[Unfiltered]


async def totals_since(database: Database, start: int) -> dict[str, dict[str, ByModel]]:
    """By dimension, then name, then model."""
    query = f"SELECT dimension, name, model, {SUMS} FROM totals WHERE hour >= $1 GROUP BY 1, 2, 3"
    found: dict[str, dict[str, ByModel]] = {}
    for dimension, name, model, *amounts in await database.fetch(query, start):
        found.setdefault(dimension, {}).setdefault(name, {})[model] = Totals(*amounts)
    return found


async def analytics(database: Database, since: Since) -> Analytics:
    """A period is made of whole hours (`24h`) or whole UTC days, the current one included."""
    step = HOUR if since == "24h" else DAY
    start = 0 if since == "all" else (int(time.time()) // step - _DAYS.get(since, 24) + 1) * step
    query = f"""SELECT hour / {step} * {step}, model, {SUMS} FROM totals
        WHERE dimension = 'mode' AND hour >= $1 GROUP BY 1, 2"""
    by_time: dict[int, ByModel] = {}
    for bucket, model, *amounts in await database.fetch(query, start):
        by_time.setdefault(bucket, {})[model] = Totals(*amounts)
    return await asyncio.to_thread(_report, since, step, by_time, await totals_since(database, start))


async def recent_requests(database: Database, limit: int) -> list[RequestRow]:
    rows = await database.fetch("SELECT stats FROM requests ORDER BY id DESC LIMIT $1", limit)
    return [RequestRow.model_validate_json(stats) for (stats,) in rows]


def summed(parts: Iterable[Totals]) -> Totals:
    return Totals(*map(sum, zip(*parts)))


def _money(by_model: ByModel) -> float | None:
    totals = summed(by_model.values())
    return round(sum(totals[-5:]) / UNITS_A_DOLLAR, 6) if totals.priced else None


def _share(by_model: ByModel) -> Share:
    totals = summed(by_model.values())
    return Share(
        requests=totals.requests,
        original_tokens=totals.original_tokens,
        tokens_saved=totals.tokens_saved,
        estimated_usd_saved=_money(by_model),
    )


def _report(since: Since, step: int, by_time: dict[int, ByModel], found: dict[str, dict[str, ByModel]]) -> Analytics:
    def shares(named: dict[str, ByModel]) -> dict[str, Share]:
        pairs = ((name, _share(by_model)) for name, by_model in named.items())
        return dict(sorted(pairs, key=lambda pair: -pair[1].tokens_saved))

    def sums(dimension: str) -> dict[str, Totals]:
        return {name: summed(by_model.values()) for name, by_model in found.get(dimension, {}).items()}

    modes = found.get("mode", {}).values()
    models = {model: summed(mode[model] for mode in modes if model in mode) for model in set[str]().union(*modes)}
    total = summed(models.values())
    statuses = {status: totals.requests for status, totals in sums("status").items()}
    programs = sorted(sums("unfiltered").items(), key=lambda pair: -pair[1].original_tokens)[:_MOST_PROGRAMS]
    return Analytics(
        since=since,
        total_requests=sum(statuses.values()),
        failed_requests=sum(count for status, count in statuses.items() if not status.startswith("2")),
        total_original_tokens=total.original_tokens,
        total_tokens_saved=total.tokens_saved,
        avg_savings_pct=percent(total.tokens_saved, total.original_tokens),
        avg_duration_ms=round(total.duration_us / 1000 / max(total.requests, 1), 3),
        real_usage=RealUsage(
            requests=total.with_usage,
            input_tokens=total.input_tokens,
            output_tokens=total.output_tokens,
            cache_read_tokens=total.cache_read_tokens,
            cache_write_tokens=total.cache_write_tokens,
            cache_hit_pct=percent(total.cache_read_tokens, total.input_tokens),
        ),
        estimated_usd_saved=_money(models),
        unpriced_models=sorted(model for model in models if not prices_of(model)),
        bucket_seconds=step,
        by_time=[Bucket(start=start, **dict(_share(by_time[start]))) for start in sorted(by_time)],
        by_mode=shares(found.get("mode", {})),
        by_model=shares({model: {model: totals} for model, totals in models.items()}),
        by_combo=shares(found.get("combo", {})),
        by_engine=shares(found.get("engine", {})),
        by_filter=shares(found.get("filter", {})),
        by_status=statuses,
        asked_again={name: totals.requests for name, totals in sums("asked-again").items()},
        unfiltered_programs=[
            Unfiltered(program=name, results=t.requests, tokens=t.original_tokens) for name, t in programs
        ],
    )
