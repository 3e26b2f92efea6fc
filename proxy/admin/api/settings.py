"""Routes for the compression settings."""

from ....config.rtk import RtkConfig
from ....config.settings import Settings
from .endpoint import ApiRequest, Endpoint


async def get_settings(request: ApiRequest) -> Settings:
    """All compression settings."""
    return request.services.active.settings


async def put_settings(request: ApiRequest) -> Settings:
    """Merge part of the settings into the saved ones."""
    return await request.services.active.change_settings(request.body)


async def get_rtk_config(request: ApiRequest) -> RtkConfig:
    """The rtk engine's settings."""
    return request.services.active.settings.rtk_config


async def put_rtk_config(request: ApiRequest) -> RtkConfig:
    """Merge part of the rtk engine's settings into the saved ones."""
    return (await request.services.active.change_settings({"rtkConfig": request.body})).rtk_config


ENDPOINTS = [
    Endpoint("GET", "/settings/compression", get_settings, Settings, omits_none=True),
    Endpoint("PUT", "/settings/compression", put_settings, Settings, Settings, omits_none=True),
    Endpoint("GET", "/context/rtk/config", get_rtk_config, RtkConfig),
    Endpoint("PUT", "/context/rtk/config", put_rtk_config, RtkConfig, RtkConfig),
]
