"""Sends a request upstream. No client need be waiting for it."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import aiohttp
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from ...config.errors import Refusal
from ...config.keys import OwnKeys
from ...config.options import Startup
from ..protocols.protocol import CREDENTIAL_HEADERS, Credential, Protocol, bare_key
from . import aws
from .connections import client_session, was_pooled
from .routing import Destination
from .upload import Upload

UPSTREAM_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade"}
)
_NOT_FORWARDED = HOP_BY_HOP | {"host", "expect"}
# These belong with the client's own key.
_ACCOUNT_HEADERS = ("cookie", "openai-organization", "openai-project", *aws.CLIENTS_HEADERS)
_BODY_HEADERS = ("content-length", "content-encoding", "content-md5", "content-digest")
_STALE = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class Outgoing(NamedTuple):
    protocol: Protocol
    destination: Destination
    method: str
    target: str  # the path and the query, as the client spelt them
    headers: MultiMapping[str]  # the client's
    body: bytes | aiohttp.StreamReader | None
    rewritten: bool = False

    @property
    def size(self) -> int:
        return len(self.body) if isinstance(self.body, bytes) else 0


def end_to_end(headers: MultiMapping[str], dropped: frozenset[str]) -> list[tuple[str, str]]:
    if (named := headers.get("Connection", "").lower()) not in ("", "keep-alive", "close"):
        dropped = dropped.union(name.strip() for name in named.split(","))
    return [(name, value) for name, value in headers.items() if name.lower() not in dropped]


class UpstreamClient:
    def __init__(self, startup: Startup, keys: OwnKeys) -> None:
        self.session = client_session(startup)
        self._unpooled: aiohttp.ClientSession | None = None
        self._startup, self._keys = startup, keys
        self._signer = aws.Signer() if startup.options.bedrock_sign else None

    async def aclose(self) -> None:
        for session in filter(None, (self.session, self._unpooled)):
            await session.close()

    def signs(self, protocol: Protocol, destination: Destination) -> bool:
        return bool(self._signer and protocol.host.aws_service and not destination.key)

    def credential(self, outgoing: Outgoing) -> Credential:
        """Whose account pays for this request."""
        if self.signs(outgoing.protocol, outgoing.destination):
            return Credential("this machine's AWS credentials")
        return outgoing.protocol.credential(CIMultiDict(self._headers(outgoing)), self._target(outgoing))

    async def send(self, outgoing: Outgoing, *, retry: bool = True) -> aiohttp.ClientResponse:
        """An upstream may close a pooled connection just as it is used. Then the request goes out on a new one."""
        try:
            return await self._send(self.session, outgoing)
        except _STALE:
            if not (retry and was_pooled.get()) or isinstance(outgoing.body, aiohttp.StreamReader):
                raise
        self._unpooled = self._unpooled or client_session(self._startup, pooled=False)
        return await self._send(self._unpooled, outgoing)

    async def _send(self, session: aiohttp.ClientSession, outgoing: Outgoing) -> aiohttp.ClientResponse:
        protocol, destination, method, _, given, body, rewritten = outgoing
        headers, signature = CIMultiDict(self._headers(outgoing)), given.get("Authorization", "")
        for name in _BODY_HEADERS if rewritten else ():
            headers.popall(name, None)
        url = f"{destination.base}/{self._target(outgoing).split('/', 1 + protocol.host.prefix.count('/'))[-1]}"
        if self._signer and self.signs(protocol, destination):
            assert not isinstance(body, aiohttp.StreamReader)
            await self._signer.sign(method, url, headers, body or b"", protocol.host.aws_service, signature)
        elif protocol.host.aws_service and not destination.key and aws.is_signed(signature):
            raise Refusal(400, "a SigV4 signature does not pass a proxy: use a Bedrock API key, or set bedrockSign")
        data = None if body is None else Upload(body, self._startup.options.idle_seconds)
        return await session.request(
            method, URL(url, encoded=True), headers=headers, data=data, proxy=destination.proxy, allow_redirects=False
        )

    def _headers(self, outgoing: Outgoing) -> Iterator[tuple[str, str]]:
        key = outgoing.destination.key
        is_held = bool(key) or self.signs(outgoing.protocol, outgoing.destination)
        for name, value in end_to_end(outgoing.headers, _NOT_FORWARDED):
            lower = name.lower()
            if lower.startswith("x-tersely-") or (is_held and lower in _ACCOUNT_HEADERS):
                continue
            if lower not in CREDENTIAL_HEADERS or not (is_held or self._keys.holds(bare_key(value))):
                yield name, value
        if key:
            yield outgoing.protocol.key_header(key)

    def _target(self, outgoing: Outgoing) -> str:
        """A key in the query is dropped where one in a header would be."""
        path, _, query = outgoing.target.partition("?")
        if not (query and (parameter := outgoing.protocol.key_parameter)):
            return outgoing.target

        def is_dropped(pair: str) -> bool:
            name, _, value = map(unquote, pair.partition("="))
            return name == parameter and bool(outgoing.destination.key or self._keys.holds(value))

        kept = "&".join(pair for pair in query.split("&") if not is_dropped(pair))
        return f"{path}?{kept}" if kept else path


def failure(destination: Destination, error: Exception) -> Refusal:
    """Only a connector's error is quoted: others may hold the URL with its query."""
    cause = type(error).__name__
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        cause = "no connection in time (connectSeconds)"
    elif isinstance(error, TimeoutError):
        return Refusal(504, f"the upstream {destination.host} did not answer in time (idleSeconds)")
    elif isinstance(error, aiohttp.ClientConnectorError):
        cause = error.os_error
    elif isinstance(error, aiohttp.ClientHttpProxyError):
        cause = f"the proxy answered {error.status}"
    through = f" through the proxy {destination.proxy.host}:{destination.proxy.port}" if destination.proxy else ""
    return Refusal(502, f"tersely could not reach the upstream {destination.host}{through}: {cause}")
