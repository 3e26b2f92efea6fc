"""Routes for what was spent and saved."""

from typing import Annotated

from pydantic import Field

from ....config.model import Model
from ...conversations.conversation import Kind
from ...telemetry import listings
from ...telemetry.analytics import Analytics, analytics
from ...telemetry.comparisons import Comparison
from ...telemetry.listings import ConversationDetail, Conversations, Order, Requests
from ...telemetry.periods import Period, Since, zone_named
from .endpoint import ApiRequest, Endpoint

PageSize = Annotated[int, Field(ge=1, le=500, strict=False)]


class PeriodQuery(Model):
    since: Since = "24h"
    time_zone: str = Field(default="UTC", description="Whose hours and days: `Europe/Paris`, or an offset as `-08:00`.")

    @property
    def period(self) -> Period:
        return Period(self.since, zone_named(self.time_zone))


class RequestsQuery(Model):
    limit: PageSize = 50
    before: str = Field(default="", description="The `next` of the page before.")
    conversation: str = ""


class ConversationFilters(Model):
    project: str | None = None
    agent: str | None = None
    model: str | None = None
    key: str | None = Field(default=None, description="A key's id.")
    kind: Kind | None = None
    parent: str | None = None


class ConversationsQuery(ConversationFilters, PeriodQuery):
    since: Since = "all"
    order: Order = "recent"
    limit: PageSize = 50
    offset: int = Field(default=0, ge=0, le=2**31 - 1, strict=False)


class TurnsQuery(Model):
    limit: PageSize = 500
    after: str = Field(default="", description="The `next` of the page before.")


async def get_analytics(request: ApiRequest) -> Analytics:
    """Money spent and saved, cache misses, tokens removed and the provider's usage, over a period."""
    services = request.services
    return await analytics(services.database, request.query.period, services.active.settings.cache_config)


async def list_requests(request: ApiRequest) -> Requests:
    """Requests and refreshes, the newest first, with their cost and what became of each new tool result."""
    return await listings.recent_requests(request.services.database, **dict(request.query))


async def get_comparison(request: ApiRequest) -> Comparison:
    """One of a request's `newResults`, counted from 0, as it came and as it was sent. It needs `rawOutputRetention`."""
    return await request.services.comparisons.read(request.path["id"], request.path["number"])


async def list_conversations(request: ApiRequest) -> Conversations:
    """The conversations that were in use in a period, the latest or the dearest first."""
    query: ConversationsQuery = request.query
    filters = {column: getattr(query, column) for column in ConversationFilters.model_fields}
    return await listings.conversations(
        request.services.database,
        filters,
        start=query.period.start,
        order=query.order,
        limit=query.limit,
        offset=query.offset,
    )


async def get_conversation(request: ApiRequest) -> ConversationDetail:
    """One conversation turn by turn, with its pauses, misses and refreshes."""
    return await listings.conversation_detail(request.services.database, request.path["id"], **dict(request.query))


ENDPOINTS = [
    Endpoint("GET", "/analytics/compression", get_analytics, Analytics, query=PeriodQuery, is_report=True),
    Endpoint("GET", "/analytics/requests", list_requests, Requests, query=RequestsQuery),
    Endpoint("GET", "/analytics/requests/{id}/results/{number}", get_comparison, Comparison),
    Endpoint(
        "GET", "/analytics/conversations", list_conversations, Conversations, query=ConversationsQuery, is_report=True
    ),
    Endpoint("GET", "/analytics/conversations/{id}", get_conversation, ConversationDetail, query=TurnsQuery),
]
