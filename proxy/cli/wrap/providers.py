"""For agents that keep a list of providers, each with a base URL that ends in its API's version."""

from collections.abc import Mapping
from typing import NamedTuple

from ....config.errors import UserError
from .apis import ANTHROPIC, APIS, GEMINI, OPENAI, Api
from .lasting import Proxy
from .routes import Routes, is_base_url, same_host

_VERSIONS = {ANTHROPIC: "/v1", GEMINI: "/v1beta"}
DEFAULT_URLS = {api: api.default + _VERSIONS.get(api, "") for api in (OPENAI, ANTHROPIC, GEMINI)}


class Provider(NamedTuple):
    api: Api
    url: str
    has_stored_key: bool

    @property
    def can_be_pointed(self) -> bool:
        return is_base_url(self.url) and (self.api is not GEMINI or self.url.endswith(_VERSIONS[GEMINI]))


class Pointed(NamedTuple):
    url: str
    key: str  # as a `Route` has it


def url_at(proxy: str, api: Api) -> str:
    """A provider's base URL, for a proxy at this URL."""
    return api.base_url(proxy) + _VERSIONS.get(api, "")


def point_providers(routes: Routes, providers: Mapping[str, Provider], in_use: list[str]) -> dict[str, Pointed]:
    """An upstream option applies to those in use. The others lead where they led."""
    for api in APIS:
        if routes.flagged(api) and not any(providers[name].api is api for name in in_use):
            raise UserError(f"{api.flag} does not fit the provider in use; choose a model of one that it fits")
    pointed = {}
    for name, provider in providers.items():
        if name in in_use:
            pointed[name] = _point_in_use(routes, name, provider)
        elif not routes.is_tersely(provider.url):
            pointed[name] = _open(routes, provider, _own(provider))
    return pointed


def _own(provider: Provider) -> str:
    """In the form that the upstream option takes."""
    return provider.url.removesuffix(_VERSIONS.get(provider.api, ""))


def _point_in_use(routes: Routes, name: str, provider: Provider) -> Pointed:
    upstream = routes.choose(provider.api, lambda: _own(provider))
    pointed, base = _open(routes, provider, upstream), routes.base(provider.api, upstream)
    moved = not (pointed.key or same_host(base, provider.url))
    if moved and provider.has_stored_key and not routes.is_tersely(provider.url):
        raise UserError(f"the key that is stored for {name} is not meant for {base}; add a provider for that")
    return pointed


def _open(routes: Routes, provider: Provider, upstream: str) -> Pointed:
    if provider.api is GEMINI:
        route = routes.open(GEMINI, upstream)
        return Pointed(route.url + _VERSIONS[GEMINI], route.key)
    if "://" in upstream:  # one such URL may serve both OpenAI's routes and Anthropic's, and need not end in /v1
        upstream = provider.url if upstream == _own(provider) else routes.base(provider.api, upstream)
    route = routes.open(OPENAI, upstream)
    return Pointed(route.url, route.key)


def lasting_urls(proxy: Proxy, names: Mapping[Api, str]) -> dict[str, str]:
    """Base URLs by provider. One that is built in keeps a key for its maker, so another host needs another name."""
    urls = {}
    for api, name in names.items():
        if upstream := proxy.upstreams.get(api.field):
            urls[name if proxy.leads_home(api) else f"YOUR PROVIDER FOR {upstream}"] = url_at(proxy.url, api)
    return urls or {names[OPENAI]: proxy.base_url(OPENAI)}
