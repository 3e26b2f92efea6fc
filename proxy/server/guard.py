"""The one guard in front of every route: Host, Origin, keys. It also turns refusals into replies."""

import logging
from collections.abc import Iterator
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from ...config.errors import InvalidInput, Refusal
from ...config.keys import OwnKeys
from ...config.options import Startup, is_loopback
from ..protocols.protocol import CREDENTIAL_HEADERS, bare_key
from ..store.database import StoreError
from .errors import error_response
from .paths import protocol_asked

log = logging.getLogger("tersely")

KEY_HEADER = "x-tersely-key"
_OPEN = ("/", "/healthz", "/dashboard", "/api/hello")
_PROBED = "/inference-profiles"  # Claude Code asks Bedrock for this without its custom headers, and does without


def check_exposure(startup: Startup) -> None:
    options = startup.options
    for name, key in startup.upstream_keys.items():
        if not key.get_secret_value():
            raise InvalidInput(f"upstream {name}: the variable {options.upstreams[name].api_key_env} is not set")
    reasons = {
        f"listens on {options.host}": not options.on_loopback,
        "holds an upstream's key": startup.upstream_keys,
        "signs with its own AWS credentials": options.bedrock_sign,
    }
    if not options.api_key and (reason := next((reason for reason, holds in reasons.items() if holds), "")):
        raise InvalidInput(f"set TERSELY_API_KEY: the proxy {reason}, so clients must show a key of their own")


class Guard:
    def __init__(self, keys: OwnKeys, *, on_loopback: bool) -> None:
        self._keys = keys
        self._on_loopback = on_loopback
        self._good_host = ""

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._check_site(request)
            self._check_keys(request)
            return await handler(request)
        except Refusal as refusal:
            if refusal.status in (401, 403) and request.path != _PROBED:
                log.warning("%s from %s %d - %s", request.method, request.remote, refusal.status, refusal)
            return error_response(request, refusal.status, str(refusal), refusal.details)
        except InvalidInput as error:
            return error_response(request, 400, str(error))
        except StoreError as error:
            log.error("the store failed: %s", error)
            return error_response(request, 503, f"the store failed: {error}")
        except web.HTTPClientError as error:
            hint = ": a client's base URL ends in /v1" if error.status == 404 else ""
            response = error_response(request, error.status, error.reason + hint)
            response.headers.update({name: value for name, value in error.headers.items() if name == "Allow"})
            return response

    def _check_site(self, request: web.Request) -> None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if self._on_loopback and host not in (self._good_host, ""):  # browsers always send one
            if not is_loopback(_host_name(host)):
                raise Refusal(403, "the Host header does not name this machine")
            self._good_host = host
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            raise Refusal(403, "requests from other sites are refused")

    def _check_keys(self, request: web.Request) -> None:
        path = request.path
        if path in _OPEN or path.startswith("/dashboard/"):
            return
        if path.startswith("/api/") or path == "/metrics":
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not self._keys.is_admin(given.strip()):
                raise Refusal(401, "send the admin key as `Authorization: Bearer <key>`")
        elif self._keys.api and not any(map(self._keys.is_api, _offered(request))):
            raise Refusal(401, f"send tersely's API key as `{KEY_HEADER}`, or as the API key")


def _offered(request: web.Request) -> Iterator[str]:
    yield from (bare_key(request.headers.get(name, "")) for name in (KEY_HEADER, *CREDENTIAL_HEADERS))
    protocol = protocol_asked(request)
    yield request.query.get(protocol.key_parameter, "") if protocol and protocol.key_parameter else ""


def _host_name(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
