"""Settings for the tool definitions that a request carries."""

from typing import Annotated

from pydantic import Field

from .model import Model


class ToolsConfig(Model):
    hide: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(
        default=[], max_length=2000, description="Names or globs of tools to leave out of new conversations."
    )
    defer: bool = Field(default=False, description="Load MCP tools through the provider's own tool search.")
