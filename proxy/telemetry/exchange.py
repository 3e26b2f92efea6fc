"""One request and its reply, as noted on the way and as stored afterwards."""

import secrets
from dataclasses import dataclass

from ...config.model import Report
from ...engines.pipeline.runner import PipelineResult
from ...engines.pipeline.stats import Stats, stats_of
from ..protocols.usage import UsageReader

_LONGEST_NAME = 120


class ProviderUsage(Report):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


class RequestRow(Report):
    id: str
    at: float
    method: str
    route: str
    model: str
    combo: str
    source: str
    status: int  # 0 if the client left before the upstream answered
    problem: str
    seconds: float
    stats: Stats | None
    usage: ProviderUsage | None

    @property
    def broke(self) -> bool:
        """Whether the reply began well and was cut off."""
        return 200 <= self.status < 300 and "broke" in self.problem


@dataclass(slots=True)
class Exchange:
    at: float
    method: str
    route: str
    billed: bool  # a call to a model, and so worth a row in the stats
    model: str = ""
    combo: str = ""
    source: str = ""
    status: int = 0
    problem: str = ""
    seconds: float = 0
    duration_ms: float = 0
    outcome: PipelineResult | None = None
    usage: UsageReader | None = None

    def row(self) -> RequestRow:
        """This counts tokens, so it belongs off the request's path."""
        usage = self.usage.usage() if self.usage else None
        return RequestRow(
            id=f"{int(self.at * 1e6):014x}{secrets.token_hex(4)}",
            at=self.at,
            method=self.method,
            route=_printable(self.route),
            model=_printable(self.model),
            combo=self.combo,
            source=self.source,
            status=self.status,
            problem=_printable(self.problem, 300),
            seconds=round(self.seconds, 3),
            stats=stats_of(self.outcome, self.duration_ms) if self.outcome else None,
            usage=ProviderUsage(**usage._asdict()) if usage else None,
        )


def _printable(text: str, longest: int = _LONGEST_NAME) -> str:
    """A client's words must not break a log line or a database."""
    text = text[:longest]
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
