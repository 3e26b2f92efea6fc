"""Routes for the tool definitions that agents send."""

from pydantic import Field

from ....config.model import Model
from ...telemetry.tool_report import IDLE_CONVERSATIONS, IDLE_DAYS, Thresholds, Tools, tool_report
from .. import hiding
from ..hiding import Hidden
from .endpoint import ApiRequest, Endpoint


class ToolsQuery(Model):
    conversations: int = Field(
        default=IDLE_CONVERSATIONS, ge=1, strict=False, description="Suggest what went uncalled in this many."
    )
    days: int = Field(default=IDLE_DAYS, ge=0, le=36500, strict=False, description="And over this many days.")
    combo: str | None = None


class Globs(Model):
    globs: list[str] = Field(min_length=1, max_length=2000, description="Names or globs of tools.")
    combo: str | None = Field(default=None, description="Change this combo, and not the settings.")


async def list_tools(request: ApiRequest) -> Tools:
    """What each tool and MCP server costs to carry, by agent, and which to hide."""
    services, query = request.services, request.query
    config = hiding.tools_config(services.active, query.combo)
    return await tool_report(services.database, config, Thresholds(query.conversations, query.days))


async def hide_tools(request: ApiRequest) -> Hidden:
    """Leave tools out of new conversations."""
    asked = Globs.parse(request.body)
    return await hiding.hide(request.services.active, asked.globs, asked.combo)


async def show_tools(request: ApiRequest) -> Hidden:
    """Give new conversations hidden tools back."""
    asked, services = Globs.parse(request.body), request.services
    return await hiding.show(services.active, services.database, asked.globs, asked.combo)


ENDPOINTS = [
    Endpoint("GET", "/analytics/tools", list_tools, Tools, query=ToolsQuery, is_report=True),
    Endpoint("POST", "/tools/hide", hide_tools, Hidden, Globs),
    Endpoint("POST", "/tools/show", show_tools, Hidden, Globs),
]
