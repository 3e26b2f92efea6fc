"""Routes for what was saved."""

from pydantic import Field

from ....config.model import Model, Report
from ...telemetry.analytics import Analytics, Since, analytics, recent_requests
from ...telemetry.rows import RequestRow
from .endpoint import Call, Endpoint


class Period(Model):
    since: Since = "24h"


class Page(Model):
    limit: int = Field(default=50, ge=1, le=500, strict=False)


class Requests(Report):
    requests: list[RequestRow]


async def get_analytics(call: Call) -> Analytics:
    """Tokens removed, the provider's usage and estimated money, over a period."""
    return await analytics(call.services.database, call.query.since)


async def list_requests(call: Call) -> Requests:
    """The latest requests, with what became of each new tool result."""
    return Requests(requests=await recent_requests(call.services.database, call.query.limit))


ENDPOINTS = [
    Endpoint("GET", "/analytics/compression", get_analytics, Analytics, query=Period),
    Endpoint("GET", "/analytics/requests", list_requests, Requests, query=Page),
]
