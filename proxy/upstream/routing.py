"""Where a request goes. Only configuration picks a host."""

import contextlib
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from ...config.combos import Combo
from ...config.errors import InvalidInput, Refusal
from ...config.options import Startup

_OPENAI, _ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com"


@dataclass(frozen=True, slots=True)
class Destination:
    base: str  # what stands for /v1
    key: str = field(default="", repr=False)  # without one, the client's credentials pass through
    proxy: URL | None = field(default=None, repr=False)
    model: str | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.base).netloc


def _destination(base: str, key: str = "") -> Destination:
    # aiohttp's own look-up of proxies runs for each request, and also sends what it finds in ~/.netrc.
    parts, proxies = urlsplit(base), getproxies()
    proxy = None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")
    return Destination(str(URL(base)).rstrip("/"), key, _proxy_url(proxy, parts.netloc) if proxy else None)


def _proxy_url(proxy: str, host: str) -> URL:
    with contextlib.suppress(ValueError):
        url = URL(proxy if "://" in proxy else f"http://{proxy}")
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    raise InvalidInput(f"the proxy variable that applies to {host} must be an http:// or https:// URL; or set NO_PROXY")


class Router:
    def __init__(self, startup: Startup) -> None:
        options, keys = startup.options, startup.upstream_keys
        self.named = {
            name: _destination(upstream.url, keys[name].get_secret_value() if name in keys else "")
            for name, upstream in options.upstreams.items()
        }
        openai, anthropic = options.upstream, options.anthropic_upstream
        if openai is None and anthropic is None:
            openai, anthropic = _OPENAI, _ANTHROPIC
        self.openai = self._resolved(openai, "")
        self.anthropic = self._resolved(anthropic, "/v1") or self.openai

    def destinations(self, combo: Combo | None, *, anthropic: bool) -> list[Destination]:
        """In the order in which to try them."""
        if not (combo and combo.routing):
            return [self._chosen(None, anthropic)]
        return [replace(self._chosen(t.upstream, anthropic), model=t.model) for t in combo.routing.targets]

    def _chosen(self, name: str | None, anthropic: bool) -> Destination:
        found = self.named.get(name) if name is not None else self.anthropic if anthropic else self.openai
        if found is None:
            missing = f"named {name!r}" if name else "for requests without `anthropic-version`; pass --upstream"
            raise Refusal(502, f"tersely has no upstream {missing}")
        return found

    def _resolved(self, name_or_url: str | None, suffix: str) -> Destination | None:
        if name_or_url is None:
            return None
        return self.named.get(name_or_url) or _destination(name_or_url.rstrip("/") + suffix)
