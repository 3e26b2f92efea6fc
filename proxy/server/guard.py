"""The one guard in front of every route: Host, Origin, keys. It also turns refusals into replies."""

import hmac
import logging
from collections.abc import Iterator
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from ...config.errors import InvalidInput, Refusal
from ...config.keys import admin_key
from ...config.options import Startup, is_loopback
from ...config.regex import encoded
from ..store.database import StoreError
from .errors import error_response

log = logging.getLogger("tersely")

KEY_HEADER = "x-tersely-key"
CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def check_exposure(startup: Startup) -> None:
    options = startup.options
    for name, key in startup.upstream_keys.items():
        if not key.get_secret_value():
            raise InvalidInput(f"upstream {name}: the variable {options.upstreams[name].api_key_env} is not set")
    if not options.api_key and (not options.on_loopback or startup.upstream_keys):
        reason = "holds an upstream's key" if options.on_loopback else f"listens on {options.host}"
        raise InvalidInput(f"set TERSELY_API_KEY: the proxy {reason}, so clients must show a key of their own")


def _bare(credential: str) -> str:
    return credential[7:].strip() if credential[:7].lower() == "bearer " else credential


def _same(given: str, key: str) -> bool:
    return hmac.compare_digest(encoded(given), encoded(key))


class Guard:
    def __init__(self, startup: Startup) -> None:
        options = startup.options
        self.admin_key = admin_key(options)
        self._api_key = options.api_key.get_secret_value() if options.api_key else ""
        self._on_loopback = options.on_loopback
        self._good_host = ""

    def is_ours(self, credential: str) -> bool:
        """Whether a header's value is one of the proxy's own keys, which never go upstream."""
        given = _bare(credential)
        return _same(given, self.admin_key) or (bool(self._api_key) and _same(given, self._api_key))

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._check_site(request)
            self._check_keys(request)
            return await handler(request)
        except Refusal as refusal:
            if refusal.status in (401, 403):
                log.warning("%s from %s %d - %s", request.method, request.remote, refusal.status, refusal)
            return error_response(request, refusal.status, str(refusal))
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
        if path in ("/", "/healthz", "/dashboard") or path.startswith("/dashboard/"):
            return
        if path.startswith("/api/") or path == "/metrics":
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not _same(given.strip(), self.admin_key):
                raise Refusal(401, "send the admin key as `Authorization: Bearer <key>`")
        elif self._api_key and not any(_same(given, self._api_key) for given in _offered(request)):
            raise Refusal(401, f"send tersely's API key as `{KEY_HEADER}`, or as the API key")


def _offered(request: web.Request) -> Iterator[str]:
    return (_bare(request.headers.get(name, "")) for name in (KEY_HEADER, *CREDENTIAL_HEADERS))


def _host_name(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
