"""Sends a request upstream and relays the reply as bytes, as they arrive."""

import asyncio
import logging
import socket
import ssl
import struct
from collections.abc import Callable, Iterable

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from ...config.options import Startup
from ..server.errors import speaks_anthropic
from ..server.guard import CREDENTIAL_HEADERS
from .routing import Destination
from .upload import Upload

log = logging.getLogger("tersely")

UPSTREAM_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade"}
)
_NOT_FORWARDED = _HOP_BY_HOP | {"host", "expect"}
_ACCOUNT_HEADERS = ("cookie", "openai-organization", "openai-project")  # these belong with the client's own key
_BODY_HEADERS = ("content-length", "content-encoding", "content-md5", "content-digest")


def client_session(startup: Startup) -> aiohttp.ClientSession:
    """Every argument here undoes a default that is wrong for a relay."""
    options = startup.options
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=_trust(startup)),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(total=None, connect=options.connect_seconds, sock_read=options.idle_seconds),
        skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
        max_field_size=1 << 16,
        read_bufsize=1 << 16,
    )


def _trust(startup: Startup) -> ssl.SSLContext | bool:
    """OpenSSL reads SSL_CERT_FILE and SSL_CERT_DIR itself; the variables of agents' runtimes add to those."""
    system = ssl.get_default_verify_paths().cafile
    extra = [path for path in startup.ca_files if path != system]
    if not extra:
        return True
    context = ssl.create_default_context()
    for path in extra:
        try:
            context.load_verify_locations(path)
        except OSError as error:  # the variable may be meant for another program
            log.warning("the CA file %s is not used: %s", path, error.strerror)
    return context


def _end_to_end(headers: CIMultiDictProxy[str], dropped: frozenset[str]) -> list[tuple[str, str]]:
    if (named := headers.get("Connection", "").lower()) not in ("", "keep-alive", "close"):
        dropped = dropped.union(name.strip() for name in named.split(","))
    return [(name, value) for name, value in headers.items() if name.lower() not in dropped]


class Relay:
    def __init__(self, session: aiohttp.ClientSession, is_our_key: Callable[[str], bool], idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._session = session
        self._is_our_key = is_our_key
        self.open_streams = 0

    async def send(
        self,
        request: web.Request,
        destination: Destination,
        below_v1: str,
        body: bytes | aiohttp.StreamReader | None,
        *,
        rewritten: bool = False,
    ) -> aiohttp.ClientResponse:
        """`below_v1` is the rest of the path and the query, as the client sent them."""
        headers = CIMultiDict(self._headers(request, destination))
        if rewritten:
            for name in _BODY_HEADERS:
                headers.popall(name, None)
        return await self._session.request(
            request.method,
            URL(f"{destination.base}/{below_v1}", encoded=True),
            headers=headers,
            data=None if body is None else Upload(body, self._idle_seconds),
            proxy=destination.proxy,
            allow_redirects=False,
        )

    def _headers(self, request: web.Request, destination: Destination) -> Iterable[tuple[str, str]]:
        for name, value in _end_to_end(request.headers, _NOT_FORWARDED):
            lower = name.lower()
            if lower.startswith("x-tersely-") or (destination.key and lower in _ACCOUNT_HEADERS):
                continue
            if lower not in CREDENTIAL_HEADERS or not (destination.key or self._is_our_key(value)):
                yield name, value
        if destination.key:
            anthropic = speaks_anthropic(request)
            yield ("x-api-key", destination.key) if anthropic else ("Authorization", f"Bearer {destination.key}")

    async def reply(
        self,
        request: web.Request,
        upstream: aiohttp.ClientResponse,
        added: dict[str, str],
        watch: Callable[[bytes], None],
        already_read: bytes = b"",
    ) -> tuple[web.StreamResponse, str]:
        """The response, and what went wrong on the way, if anything did."""
        headers = CIMultiDict(_end_to_end(upstream.headers, _HOP_BY_HOP))
        headers.update(added)
        response = web.StreamResponse(status=upstream.status, reason=upstream.reason, headers=headers)
        read, write = upstream.content.readany, response.write
        closing = _delimiting_close(upstream)
        self.open_streams += 1
        try:
            await response.prepare(request)
            chunk = already_read or await read()
            while chunk:
                await write(chunk)
                watch(chunk)
                chunk = await read()
            if closing and closing.done():
                closing.result()
            await response.write_eof()
        except UPSTREAM_ERRORS as error:
            transport = request.transport
            if transport is None or transport.is_closing():
                return response, "the client left"
            _break_off(transport, request.version)
            return response, f"the upstream's stream broke: {type(error).__name__}"
        finally:
            self.open_streams -= 1
            upstream.release()  # this closes a connection whose reply was not read to its end
        return response, ""


def _delimiting_close(upstream: aiohttp.ClientResponse) -> asyncio.Future[None] | None:
    """A reply with neither length nor chunks ends with its connection, and aiohttp takes a reset for that end."""
    if "Transfer-Encoding" in upstream.headers or "Content-Length" in upstream.headers:
        return None
    protocol = upstream.connection and upstream.connection.protocol
    if closing := None if protocol is None else protocol.closed:
        closing.add_done_callback(asyncio.Future.exception)  # or asyncio logs it, if the client left first
    return closing


def _break_off(transport: asyncio.Transport, version: aiohttp.HttpVersion) -> None:
    """End a reply with no last chunk. HTTP/1.0 has no chunks, so there only a reset shows the break."""
    if version < aiohttp.HttpVersion11:
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    transport.close()
