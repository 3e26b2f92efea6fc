"""The route that an open dashboard polls."""

from pydantic import Field

from ....config.model import Report
from .endpoint import ApiRequest, Endpoint


class Status(Report):
    url: str = Field(description="Where `tersely serve` listens, with these options.")
    traffic: str = Field(description="It changes whenever a request is stored.")


async def get_status(request: ApiRequest) -> Status:
    """The proxy's address, and whether reports have changed."""
    services = request.services
    rows = await services.database.fetch("SELECT (SELECT MAX(id) FROM requests), (SELECT COUNT(*) FROM requests)")
    return Status(url=services.startup.options.local_url, traffic=" ".join(str(part) for row in rows for part in row))


ENDPOINTS = [Endpoint("GET", "/status", get_status, Status)]
