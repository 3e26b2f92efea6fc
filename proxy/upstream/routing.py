"""Where a request goes. Only configuration picks a host."""

import contextlib
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from ...config.combos import Combo
from ...config.errors import InvalidInput, Refusal
from ...config.options import UPSTREAM_OPTIONS, Startup
from ..protocols import CHAT, MESSAGES, PROTOCOLS
from ..protocols.protocol import Host


@dataclass(frozen=True, slots=True)
class Destination:
    base: str  # what stands for its protocol's prefix, such as /v1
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
        self._given = {option: value for option in UPSTREAM_OPTIONS if (value := getattr(options, option))}
        hosts = dict.fromkeys(protocol.host for protocol in reversed(PROTOCOLS))
        self.by_host = {host: destination for host in hosts if (destination := self._resolved(host))}
        self.openai, self.anthropic = self.by_host.get(CHAT.host), self.by_host.get(MESSAGES.host)

    def destinations(self, combo: Combo | None, host: Host) -> list[Destination]:
        """In the order in which to try them."""
        if not (combo and combo.routing):
            return [self._chosen(None, host)]
        return [replace(self._chosen(t.upstream, host), model=t.model) for t in combo.routing.targets]

    def _chosen(self, name: str | None, host: Host) -> Destination:
        if (found := self.by_host.get(host) if name is None else self.named.get(name)) is None:
            missing = f"named {name!r}" if name else f"for this API; pass {host.flag}"
            raise Refusal(502, f"tersely has no upstream {missing}")
        return found

    def _resolved(self, host: Host) -> Destination | None:
        """Once any upstream is given, no default host is used."""
        if not self._given:
            return _destination(host.default) if host.default else None
        if (option := next((option for option in host.options if option in self._given), None)) is None:
            return None
        value = self._given[option]  # only `upstream` is written with its prefix
        return self.named.get(value) or _destination(value.rstrip("/") + ("" if option == "upstream" else host.prefix))
