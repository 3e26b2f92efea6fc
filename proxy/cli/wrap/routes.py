"""Decides where a wrapped program's requests go.

Each base URL that is replaced gets a port of its own, which leads to that URL and nowhere else. So no header
and no mix of providers in one program can carry a key to another provider's host.
"""

import re
import secrets
import socket
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from pydantic import SecretStr

from ....config.combos import Combo
from ....config.errors import InvalidInput, UserError
from ....config.options import Options, Startup, Upstream, is_loopback
from ...server import health
from ...server.guard import KEY_HEADER
from .apis import APIS, OPENAI, Api

LOOPBACK = "127.0.0.1"
_OUR_PATHS = re.compile(r"(/c/[^/]+)?(/v1|/v1beta)?/?")
_DRAIN_SECONDS = 0.5  # the program has ended by then


class Unclear(UserError):
    """The upstream cannot be told for certain. `Routes.choose` adds what to pass."""


@dataclass(frozen=True)
class Route:
    url: str  # the program's new base URL
    key: str  # where the proxy holds the real key, the one that the program sends instead
    upstream: str  # what stands for its API's prefix
    startup: Startup
    listener: socket.socket


class Routes:
    def __init__(self, startup: Startup, flags: dict[str, str | None], combo: Combo | None) -> None:
        self.opened: list[Route] = []
        self._startup = startup
        self.options = startup.options
        self._flags = flags
        self._combo = combo

    def flagged(self, api: Api) -> str | None:
        return self._flags.get(api.field)

    def only(self, api: Api, agent: str) -> None:
        """Refuse the flag of an API that this agent does not speak."""
        if not self.flagged(api) and (other := next(filter(self.flagged, APIS), None)):
            raise InvalidInput(f"{agent} takes {api.flag}, not {other.flag}")

    def choose(self, api: Api, find_own: Callable[[], str]) -> str:
        """The flag, else the program's own base URL. The result is a URL or the name of an upstream."""
        if flagged := self.flagged(api):
            return flagged
        configured = getattr(self.options, api.field)
        names = [target or configured for target in self._targets()]
        if all(name in self._startup.upstream_keys for name in names):
            return names[0]  # the program's own key and host play no part
        if configured in self._startup.upstream_keys:
            return configured
        try:
            own = _checked(find_own())
            if self.is_tersely(own):
                raise Unclear(f"{own} is another tersely")
            if configured and self.base(api, configured) != self.base(api, own):
                raise Unclear(f"tersely's options name {configured}, but the program would use {own}")
        except Unclear as error:
            raise UserError(f"{error}; pass {api.flag} with the base URL that the key is meant for") from error
        return own

    def base(self, api: Api, upstream: str) -> str:
        named = self.options.upstreams.get(upstream)
        return named.url if named else upstream.rstrip("/") + api.added

    def holds_key(self, upstream: str) -> bool:
        return upstream in self._startup.upstream_keys

    def open(self, api: Api, upstream: str, *, signs: bool = False) -> Route:
        """With `signs`, the proxy signs for Bedrock with this machine's credentials."""
        base = self.base(api, upstream)
        names = self._names_used(upstream, base)
        held = {name: key for name, key in self._startup.upstream_keys.items() if name in (names or [upstream])}
        key = f"tersely-{secrets.token_hex(16)}" if held or signs else ""
        listener = socket.create_server((LOOPBACK, 0))
        combo = f"/c/{self._combo.combo}" if self._combo and names else ""
        url = api.base_url(f"http://{LOOPBACK}:{listener.getsockname()[1]}{combo}")
        options = self._options_for(api, upstream if upstream in held else base, held, key, signs)
        self.opened.append(Route(url, key, base, replace(self._startup, options=options, upstream_keys=held), listener))
        return self.opened[-1]

    def check(self) -> None:
        if self._combo and not any("/c/" in route.url for route in self.opened):
            raise UserError(
                f"the combo {self._combo.combo} would send the program's key to another host, or mixes it with keys "
                "that tersely holds; give each of its upstreams an apiKeyEnv, or name the one that the key is meant "
                "for with an upstream option"
            )

    def is_tersely(self, url: str) -> bool:
        parts = urlsplit(url)
        if parts.scheme != "http" or not is_loopback(parts.hostname or "") or not _OUR_PATHS.fullmatch(parts.path):
            return False
        answer = health.is_tersely(url)
        return parts.port == self.options.port if answer is None else answer  # left from a `tersely serve` that ended

    def _targets(self) -> list[str | None]:
        """None stands for the route's own upstream."""
        routing = self._combo and self._combo.routing
        return [target.upstream for target in routing.targets] if routing else [None]

    def _names_used(self, upstream: str, base: str) -> list[str]:
        """The upstreams that a request may reach, or none if the combo is not safe with this route's key."""
        names = [target or upstream for target in self._targets()]
        held = [name for name in names if name in self._startup.upstream_keys]
        others = [self.options.upstreams[n].url if n in self.options.upstreams else base for n in {*names} - {*held}]
        remote = [url for url in others if not is_loopback(urlsplit(url).hostname or "")]
        if held:  # the program's own key is replaced, so only a local server that needs none can take part
            return [] if remote or base in others else names
        return names if all(same_host(url, base) for url in remote) else []

    def _options_for(self, api: Api, upstream: str, held: Collection[str], key: str, signs: bool) -> Options:
        named = self.options.upstreams
        return self.options.model_copy(
            update={
                "host": LOOPBACK,
                **{each.field: None for each in APIS},
                (OPENAI if api.prefix else api).field: upstream,  # Messages fall back on it, and it is written whole
                "bedrock_sign": signs,
                "upstreams": {name: each for name, each in named.items() if name in held or not each.api_key_env},
                "api_key": SecretStr(key) if key else None,
                "drain_seconds": _DRAIN_SECONDS,
            }
        )


def key_among_headers(key: str, variable: str, present: object, separator: str = "\n") -> dict[str, str]:
    """The variable in which an agent takes extra headers, with those that it holds already; nothing without a key."""
    others = [each for each in str(present or "").split(separator) if each and KEY_HEADER not in each.lower()]
    return {variable: separator.join([*others, f"{KEY_HEADER}: {key}"])} if key else {}


def same_host(one: str, other: str) -> bool:
    return urlsplit(one)[:2] == urlsplit(other)[:2]


def host_label(value: str, source: str) -> str:
    """A region or the like, which must not be able to name another host."""
    if not re.fullmatch(r"[A-Za-z0-9-]+", value):
        raise Unclear(f"{source} is not set, or is no plain name")
    return value


def is_base_url(url: object) -> bool:
    """One with an unexpanded variable is not."""
    try:
        return not re.search(r"[${}\s]", Upstream.parse({"url": url}).url)
    except InvalidInput:
        return False


def _checked(url: str) -> str:
    if not is_base_url(url):  # not quoted, since it may hold a password
        raise Unclear("the program's base URL is no plain http(s) URL: it may hold a variable, a query or a password")
    return url.rstrip("/")
