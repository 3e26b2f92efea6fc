"""The HTTP side of a proxied request: makes a turn of it, and relays what the upstream answers."""

import asyncio
import logging
import re
from collections.abc import Callable

import aiohttp
from aiohttp import web

from ...config.errors import Refusal
from ..forward.forwarder import Forwarder
from ..forward.turn import Turn, too_large
from ..protocols import protocol_for
from .paths import without_combo
from .relay import Relay

log = logging.getLogger("tersely")

ROUTE = "/{path:(?!api/|dashboard|metrics$|healthz$).+}"
_DOT_SEGMENT = re.compile(r"[/\\]\.\.(?:[/\\;]|$)")


class Proxying:
    def __init__(self, forwarder: Forwarder, relay: Relay, limit: int, clock: Callable[[], float]) -> None:
        self._forwarder, self._relay, self._limit, self._clock = forwarder, relay, limit, clock
        self._bodies: set[aiohttp.StreamReader] = set()

    @property
    def is_receiving(self) -> bool:
        """Whether the body of any request is still on its way here."""
        return not all(body.is_eof() for body in self._bodies)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        combo, path = without_combo(request.rel_url.path_safe)
        if (protocol := protocol_for(path, request.headers)) is None:
            raise web.HTTPNotFound
        raw_path = request.rel_url.raw_path
        target = ("/" + raw_path.split("/", 3)[-1] if combo else raw_path) + "".join(
            request.raw_path.partition("?")[1:]
        )
        turn = Turn.begun(protocol, request.method, path, target, request.headers, self._clock())
        self._bodies.add(request.content)
        comes_again = False
        try:
            if request.headers.get("Upgrade", "").lower() == "websocket":
                raise Refusal(426, "tersely relays HTTP only; send this request without a WebSocket")
            if _DOT_SEGMENT.search(request.path):
                raise Refusal(400, "the path must not hold `..`")
            if self._forwarder.needs_body(turn, combo):
                turn.body = await self._read(request)
            elif request.body_exists:
                turn.body = request.content
            return await self._relayed(request, turn)
        except Refusal as refusal:
            turn.exchange.status, turn.exchange.problem = refusal.status, str(refusal)
            if comes_again := bool(refusal.details):  # they tell the client how to send it, so nothing has failed
                log.info("%s %d - %s", protocol.name, refusal.status, refusal)
            raise
        except asyncio.CancelledError:
            turn.exchange.problem = "the client left"
            raise
        finally:
            self._bodies.discard(request.content)
            if not comes_again:
                self._forwarder.finish(turn)

    async def _relayed(self, request: web.Request, turn: Turn) -> web.StreamResponse:
        answer, exchange = await self._forwarder.forward(turn), turn.exchange
        watch = exchange.reader.feed if exchange.reader else lambda chunk: None
        response, problem = await self._relay.reply(
            request, answer.upstream, answer.headers, watch, answer.already_read
        )
        exchange.problem = problem or exchange.problem
        return response

    async def _read(self, request: web.Request) -> bytes:
        if (request.content_length or 0) > self._limit:
            raise too_large(self._limit)
        chunks, size = [], 0
        while chunk := await request.content.readany():
            chunks.append(chunk)
            size += len(chunk)
            if size > self._limit:
                raise too_large(self._limit)
        return b"".join(chunks)
