"""Log lines, as text or JSON. They hold no message text, no query and no key."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from aiohttp.http import HttpProcessingError

from .rows import RequestRow

log = logging.getLogger("tersely")


class _Lines(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """Without the exception's message, which may quote a header or a text."""
        kind, error, trace = ei
        frames = [] if isinstance(error, HttpProcessingError) else traceback.format_tb(trace)
        return "".join(frames) + getattr(kind, "__name__", "")


class _JsonLines(_Lines):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if row := getattr(record, "request", None):
            line |= row.model_dump(exclude={"stats": {"new_results"}})
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def set_up_logging(log_format: str, handler: logging.Handler | None = None) -> None:
    handler = handler or logging.StreamHandler()
    text = _Lines("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonLines() if log_format == "json" else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(logging.INFO)


def log_request(row: RequestRow) -> None:
    path = row.route if row.route.startswith("/") else f"/v1/{row.route}"
    parts = [
        "cache refresh:" * row.is_refresh,
        f"{row.method} {path} {row.status or '-'} {row.seconds:.2f}s",
        row.model,
    ]
    if row.combo:
        parts.append(f"combo={row.combo}")
    if stats := row.stats:
        parts.append(f"{stats.mode} ({row.source})")
        parts.append(f"{stats.original_tokens:,} -> {stats.compressed_tokens:,} tokens (-{stats.savings_percent:.1f}%)")
        parts.append(f"in {stats.duration_ms:.1f} ms")
    if row.usage:
        parts.append(f"billed {row.usage.input_tokens:,} ({row.usage.cache_read_tokens:,} cached)")
    if row.cost:
        parts.append(f"${row.cost.spent.total:.4f}")
    if row.miss:
        parts.append(f"cache miss ({row.miss.cause})")
    if row.problem:
        parts.append(f"- {row.problem}")
    log.log(logging.WARNING if row.problem else logging.INFO, " ".join(filter(None, parts)), extra={"request": row})
