"""The report behind the analytics route, `tersely stats` and the dashboard.

Three kinds of figure stay apart: money, tokens that we removed, and usage that the provider reported.
"""

import asyncio

from pydantic import Field

from ...config.cache import CacheConfig
from ...config.model import Report
from ...engines.pipeline.stats import percent
from ..store.database import Database
from .key_names import key_names
from .money import Money, money_of, savings_of, spend_of
from .periods import Period, Since
from .prices import prices_of
from .rows import Savings, Spend
from .sums import StoredTotals, Sums, added_up, summed
from .totals import Totals

_DIMENSIONS = (
    *("mode", "combo", "project", "agent", "key", "engine", "filter"),
    *("status", "refresh", "miss", "asked-again", "unfiltered"),
)
_MOST_PROGRAMS = 20


class Removed(Report):
    requests: int
    original_tokens: int
    tokens_saved: int
    estimated_usd_saved: float | None = Field(description="Over the requests whose cost is known; null if none is.")


class Subtotal(Removed):
    money: Money | None


class Bucket(Subtotal):
    start: int


class Misses(Report):
    misses: int
    tokens: int = Field(description="Those that had been cached, and were billed as new.")
    spent: float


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
    start: int = Field(description="When the period began, in seconds since 1970.")
    total_requests: int = Field(description="The clients' own, without refreshes.")
    failed_requests: int
    refreshes: int = Field(description="Requests that tersely sent, to keep a cache entry alive.")
    money: Money | None = Field(description="Over the requests whose cost is known; null if none is.")
    spent_by_cause: Spend
    saved_by_lever: Savings
    misses_by_cause: dict[str, Misses]
    unpriced_requests: int = Field(description="Answered, but with no usage stated or no price known.")
    unpriced_models: list[str]
    estimated_usd_saved: float | None
    total_original_tokens: int
    total_tokens_saved: int
    avg_savings_pct: float = Field(description="Of tokens. `money.savedPct` is the share of the invoice.")
    avg_duration_ms: float
    real_usage: RealUsage
    bucket_seconds: int
    by_time: list[Bucket]
    by_model: dict[str, Subtotal]
    by_project: dict[str, Subtotal]
    by_agent: dict[str, Subtotal]
    by_key: dict[str, Subtotal]
    key_names: dict[str, str]
    by_mode: dict[str, Subtotal]
    by_combo: dict[str, Subtotal]
    by_engine: dict[str, Removed]
    by_filter: dict[str, Removed]
    by_status: dict[str, int]
    asked_again: dict[str, int]
    unfiltered_programs: list[Unfiltered]


async def analytics(database: Database, period: Period, config: CacheConfig) -> Analytics:
    stored = StoredTotals(database, period.start, config)
    sums = {dimension: await stored.by_name(dimension) for dimension in _DIMENSIONS}
    sums["model"] = await stored.by_model()
    return await asyncio.to_thread(_report, period, sums, await stored.by_slot(), await key_names(database), config)


def _report(
    period: Period, sums: dict[str, Sums], slots: dict[int, Totals], names: dict[str, str], config: CacheConfig
) -> Analytics:
    total, statuses = summed(sums["mode"].values()), _counts(sums["status"])
    priced = total.priced - sums["mode"].get("refresh", Totals()).priced
    buckets = added_up((period.bucket_of(slot), totals) for slot, totals in sorted(slots.items()))
    return Analytics(
        since=period.since,
        start=period.start,
        total_requests=sum(statuses.values()),
        failed_requests=sum(count for status, count in statuses.items() if not status.startswith("2")),
        refreshes=summed(sums["refresh"].values()).requests,
        money=money_of(total),
        spent_by_cause=spend_of(total),
        saved_by_lever=savings_of(total),
        misses_by_cause=_misses(sums["miss"]),
        unpriced_requests=total.requests - priced,
        unpriced_models=sorted(
            model for model, its in sums["model"].items() if its.priced < its.requests and not prices_of(model, config)
        ),
        estimated_usd_saved=_removed(total).estimated_usd_saved,
        total_original_tokens=total.original_tokens,
        total_tokens_saved=total.tokens_saved,
        avg_savings_pct=percent(total.tokens_saved, total.original_tokens),
        avg_duration_ms=round(total.duration_us / 1000 / max(total.requests, 1), 3),
        real_usage=_real_usage(total),
        bucket_seconds=period.bucket_seconds,
        by_time=[Bucket(start=start, **dict(_subtotal(totals))) for start, totals in buckets.items()],
        by_model=_dearest_first(sums["model"]),
        by_project=_dearest_first(sums["project"]),
        by_agent=_dearest_first(sums["agent"]),
        by_key=_dearest_first(sums["key"]),
        key_names={key: name for key, name in names.items() if key in sums["key"]},
        by_mode=_dearest_first(sums["mode"]),
        by_combo=_dearest_first(sums["combo"]),
        by_engine=_most_removed_first(sums["engine"]),
        by_filter=_most_removed_first(sums["filter"]),
        by_status=statuses,
        asked_again=_counts(sums["asked-again"]),
        unfiltered_programs=_unfiltered(sums["unfiltered"]),
    )


def _counts(sums: Sums) -> dict[str, int]:
    return {name: totals.requests for name, totals in sorted(sums.items(), key=lambda pair: -pair[1].requests)}


def _removed(totals: Totals) -> Removed:
    return Removed(
        requests=totals.requests,
        original_tokens=totals.original_tokens,
        tokens_saved=totals.tokens_saved,
        estimated_usd_saved=round(savings_of(totals).total, 6) if totals.priced else None,
    )


def _subtotal(totals: Totals) -> Subtotal:
    return Subtotal(**dict(_removed(totals)), money=money_of(totals))


def _dearest_first(sums: Sums) -> dict[str, Subtotal]:
    pairs = ((name, _subtotal(totals)) for name, totals in sorted(sums.items()))
    return dict(sorted(pairs, key=lambda pair: (-pair[1].money.spent if pair[1].money else 0, -pair[1].requests)))


def _most_removed_first(sums: Sums) -> dict[str, Removed]:
    return {name: _removed(totals) for name, totals in sorted(sums.items(), key=lambda pair: -pair[1].tokens_saved)}


def _misses(sums: Sums) -> dict[str, Misses]:
    pairs = (
        (cause, Misses(misses=totals.requests, tokens=totals.original_tokens, spent=round(spend_of(totals).total, 9)))
        for cause, totals in sums.items()
    )
    return dict(sorted(pairs, key=lambda pair: (-pair[1].spent, -pair[1].tokens)))


def _real_usage(total: Totals) -> RealUsage:
    return RealUsage(
        requests=total.with_usage,
        input_tokens=total.input_tokens,
        output_tokens=total.output_tokens,
        cache_read_tokens=total.cache_read_tokens,
        cache_write_tokens=total.cache_write_tokens,
        cache_hit_pct=percent(total.cache_read_tokens, total.input_tokens),
    )


def _unfiltered(sums: Sums) -> list[Unfiltered]:
    largest = sorted(sums.items(), key=lambda pair: -pair[1].original_tokens)[:_MOST_PROGRAMS]
    return [Unfiltered(program=name, results=its.requests, tokens=its.original_tokens) for name, its in largest]
