"""Routes for the compression settings."""

from pydantic import Field

from ....config.model import Json, Report
from ....config.rtk import RtkConfig
from ....config.settings import Settings
from .endpoint import ApiRequest, Endpoint


class Layers(Report):
    saved: Json = Field(description="The part that was saved through the API.")
    unsaved: Settings = Field(description="What lies below it: the defaults, the config file and the environment.")
    ignored: list[str] = Field(description="Saved values that this version cannot use, and why.")


async def get_settings(request: ApiRequest) -> Settings:
    """All compression settings."""
    return request.services.active.settings


async def put_settings(request: ApiRequest) -> Settings:
    """Merge part of the settings into the saved ones. A null takes a saved value away."""
    return await request.services.active.change_settings(request.body)


async def forget_settings(request: ApiRequest) -> Settings:
    """Take every saved value away, so that the config file and the defaults apply."""
    return await request.services.active.forget_settings()


async def get_layers(request: ApiRequest) -> Layers:
    """Which settings are saved, and what would apply without them."""
    active = request.services.active
    return Layers(saved=active.saved_settings, unsaved=active.unsaved_settings, ignored=active.ignored)


async def get_rtk_config(request: ApiRequest) -> RtkConfig:
    """The rtk engine's settings."""
    return request.services.active.settings.rtk_config


async def put_rtk_config(request: ApiRequest) -> RtkConfig:
    """Merge part of the rtk engine's settings into the saved ones."""
    return (await request.services.active.change_settings({"rtkConfig": request.body})).rtk_config


ENDPOINTS = [
    Endpoint("GET", "/settings/compression", get_settings, Settings, omits_none=True),
    Endpoint("PUT", "/settings/compression", put_settings, Settings, Settings, omits_none=True),
    Endpoint("DELETE", "/settings/compression", forget_settings, Settings, omits_none=True),
    Endpoint("GET", "/settings/layers", get_layers, Layers, omits_none=True),
    Endpoint("GET", "/context/rtk/config", get_rtk_config, RtkConfig),
    Endpoint("PUT", "/context/rtk/config", put_rtk_config, RtkConfig, RtkConfig),
]
