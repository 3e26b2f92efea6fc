"""Relays a reply as bytes, as they arrive."""

import asyncio
import socket
import struct
from collections.abc import Callable

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from ..upstream.client import HOP_BY_HOP, UPSTREAM_ERRORS, end_to_end


class Relay:
    def __init__(self) -> None:
        self.open_streams = 0

    async def reply(
        self,
        request: web.Request,
        upstream: aiohttp.ClientResponse,
        added: dict[str, str],
        watch: Callable[[bytes], None],
        already_read: bytes = b"",
    ) -> tuple[web.StreamResponse, str]:
        """The response, and what went wrong on the way, if anything did."""
        headers = CIMultiDict(end_to_end(upstream.headers, HOP_BY_HOP))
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
