"""GitHub Copilot CLI, with a provider and key of the user's own. A Copilot subscription has no base URL to set."""

import re

from .....config.errors import UserError
from ..apis import ANTHROPIC, AZURE, OPENAI, Api
from ..lasting import Addition, Proxy, as_exports
from ..launch import Launch
from ..routes import Unclear, key_among_headers
from ..their_files import read_json

PACKAGE = "@github/copilot"

_URL, _TYPE, _HEADERS = "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "COPILOT_PROVIDER_HEADERS"
_TYPES = {"openai": OPENAI, "anthropic": ANTHROPIC, "azure": AZURE}
_AZURE_ROUTE = re.compile(r"/openai(?:/v1)?/?$")


def point(launch: Launch) -> None:
    routes, env = launch.routes, launch.env
    kind, api = _provider(launch)
    routes.only(api, f"copilot with {_TYPE}={kind}")

    def own() -> str:
        if not env.get(_URL):
            raise Unclear(f"{_URL} is not set, and tersely cannot carry a Copilot subscription")
        return _AZURE_ROUTE.sub("", env[_URL]) if api is AZURE else env[_URL]

    route = routes.open(api, routes.choose(api, own))
    env |= {_URL: route.url, _TYPE: kind, "COPILOT_PROVIDER_TRANSPORT": "http"}
    env |= key_among_headers(route.key, _HEADERS, env.get(_HEADERS))


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    kind, api = _provider(launch)
    headers = key_among_headers(proxy.key, _HEADERS, launch.env.get(_HEADERS))
    return [as_exports({_TYPE: kind, _URL: proxy.base_url(api)} | headers)]


def _provider(launch: Launch) -> tuple[str, Api]:
    folder = launch.folder("COPILOT_HOME", launch.home / ".copilot")
    if read_json(listed := launch.folder("COPILOT_PROVIDERS_CONFIG", folder / "providers.json")).get("providers"):
        raise UserError(f"{listed} lists providers; give those the URL of `tersely serve`, or use {_URL} alone")
    flagged = (kind for kind, api in _TYPES.items() if launch.routes.flagged(api))
    if (kind := launch.env.get(_TYPE, "").lower() or next(flagged, "openai")) not in _TYPES:
        raise UserError(f"{_TYPE} must be one of {', '.join(_TYPES)}")
    return kind, _TYPES[kind]
