"""/metrics for Prometheus. Counters come from the store, so every worker reports the same totals."""

from collections.abc import Iterator
from typing import Any

from aiohttp import web

from ..telemetry.analytics import ByModel, summed, totals_since
from .services import SERVICES

# Name, help, the dimension that it sums, that dimension's label, and the column.
_COUNTERS = (
    ("requests", "Model requests, by the status of the reply.", "status", "status", "requests"),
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
)


class _Snapshot:
    def __init__(self, totals: dict[str, dict[str, ByModel]], open_streams: int) -> None:
        self._totals = totals
        self._open_streams = open_streams

    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        for name, description, dimension, label, column in _COUNTERS:
            family = CounterMetricFamily(f"tersely_{name}", description, labels=[label])
            for value, by_model in sorted(self._totals.get(dimension, {}).items()):
                amount = getattr(summed(by_model.values()), column)
                family.add_metric([value], amount / 1e6 if column == "duration_us" else amount)
            yield family
        yield GaugeMetricFamily("tersely_open_streams", "Replies that this worker is relaying.", self._open_streams)


async def handle(request: web.Request) -> web.Response:
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest  # most users never ask

    services = request.app[SERVICES]
    await services.recorder.flush()
    snapshot = _Snapshot(await totals_since(services.database, 0), services.open_streams())
    return web.Response(body=generate_latest(snapshot), headers={"Content-Type": CONTENT_TYPE_LATEST})
