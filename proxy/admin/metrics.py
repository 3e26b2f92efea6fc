"""/metrics for Prometheus. Counters come from the store, so every worker reports the same totals."""

import asyncio
from collections.abc import Iterator, Mapping
from typing import Any

from aiohttp import web

from ..telemetry.key_names import key_names
from ..telemetry.money import money_of, savings_of, spend_of
from ..telemetry.sums import StoredTotals, Sums, summed
from .reporting import turn_at
from .services import SERVICES

# Name, help, the dimension that it sums, that dimension's label, and the column.
_COUNTERS = (
    ("requests", "Model requests, by the status of the reply.", "status", "status", "requests"),
    ("refreshes", "Requests that tersely sent to keep a cache entry alive.", "refresh", "status", "requests"),
    ("cache_misses", "Requests in which cached text was billed as new.", "miss", "cause", "requests"),
    ("cache_missed_tokens", "The tokens that those misses billed again.", "miss", "cause", "original_tokens"),
    ("original_tokens", "Tokens of text received, in o200k.", "mode", "mode", "original_tokens"),
    ("saved_tokens", "Tokens removed, in o200k.", "mode", "mode", "tokens_saved"),
    ("engine_saved_tokens", "Tokens removed, by engine.", "engine", "engine", "tokens_saved"),
    ("filter_saved_tokens", "Tokens removed, by rtk filter.", "filter", "filter", "tokens_saved"),
    ("asked_again", "Shortened results that an agent asked for again.", "asked-again", "filter", "requests"),
    ("compression_seconds", "Time spent before forwarding.", "mode", "mode", "duration_us"),
    ("provider_input_tokens", "Input tokens as the provider reported them.", "mode", "mode", "input_tokens"),
    ("provider_output_tokens", "Output tokens as the provider reported them.", "mode", "mode", "output_tokens"),
    ("provider_cache_read_tokens", "Input tokens read from the provider's cache.", "mode", "mode", "cache_read_tokens"),
    ("provider_cache_write_tokens", "Input tokens written to it.", "mode", "mode", "cache_write_tokens"),
    ("list_price_requests", "Requests that a subscription paid, priced by the list.", "mode", "mode", "at_list_prices"),
)
_SPENDERS = ("project", "agent", "key")
_DIMENSIONS = {*_SPENDERS, *(dimension for _, _, dimension, _, _ in _COUNTERS)}


class _Snapshot:
    def __init__(self, sums: dict[str, Sums], names: dict[str, str], open_streams: int) -> None:
        self._sums, self._names, self._open_streams = sums, names, open_streams

    def collect(self) -> Iterator[Any]:
        for name, description, dimension, label, column in _COUNTERS:
            scale = 1e6 if column == "duration_us" else 1
            amounts = {value: getattr(totals, column) / scale for value, totals in self._sums[dimension].items()}
            yield _family("counter", name, description, label, amounts)
        yield from self._money()
        yield _family("gauge", "open_streams", "Replies that this worker is relaying.", "", {"": self._open_streams})

    def _money(self) -> Iterator[Any]:
        """Savings can fall, so they are gauges."""
        total = summed(self._sums["mode"].values())
        money = money_of(total)
        yield _family("counter", "spent_dollars", "Money spent, by cause.", "cause", spend_of(total).model_dump())
        yield _family("gauge", "saved_dollars", "Money saved, after its cost.", "lever", savings_of(total).model_dump())
        share = {"": money.saved_pct / 100} if money else {}
        yield _family("gauge", "saved_ratio", "Money saved, as a share of the whole invoice.", "", share)
        for label in ("model", *_SPENDERS):
            spent = {name: spend_of(totals).total for name, totals in self._sums[label].items()}
            yield _family("counter", f"{label}_spent_dollars", f"Money spent, by {label}.", label, spent)
        names = _family("gauge", "key_info", "The name of a key, by its id.", "", {})
        for key, name in self._names.items():
            names.add_sample(names.name, {"key": key, "name": name}, 1)
        yield names


def _family(kind: str, name: str, description: str, label: str, amounts: Mapping[str, float]) -> Any:
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    made = CounterMetricFamily if kind == "counter" else GaugeMetricFamily
    family = made(f"tersely_{name}", description, labels=[label] if label else [])
    for value, amount in sorted(amounts.items()):
        family.add_metric([value], amount)
    return family


async def handle(request: web.Request) -> web.Response:
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest  # most users never ask

    services = request.app[SERVICES]
    await services.recorder.flush()
    stored = StoredTotals(services.database, 0, services.active.settings.cache_config)
    async with turn_at(services.database):
        sums = {dimension: await stored.by_name(dimension) for dimension in _DIMENSIONS}
        sums["model"] = await stored.by_model()
    snapshot = _Snapshot(sums, await key_names(services.database), services.open_streams())
    body = await asyncio.to_thread(generate_latest, snapshot)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
