"""The way of a request under /v1: read, plan, compress, send, relay, record. One path serves every protocol."""

import asyncio
import logging
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from ...config.combos import Combo
from ...config.errors import Refusal
from ...config.options import Options
from ..journal.journal import rejected_message
from ..protocols import ADAPTERS, MODEL_ONLY
from ..protocols.adapter import Adapter
from ..protocols.decoding import decoded, is_plain
from ..protocols.usage import UsageReader
from ..server.errors import speaks_anthropic
from ..settings.active import ActiveSettings
from ..telemetry.exchange import Exchange
from ..telemetry.recorder import Recorder
from ..upstream.relay import UPSTREAM_ERRORS, Relay
from ..upstream.routing import Destination, Router
from .compressor import Compressor, Prepared

log = logging.getLogger("tersely")

HEADER = "x-tersely-compression"
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.(?:[/\\;]|$)")
_LONGEST_ERROR = 1 << 16


@dataclass(slots=True)
class _Call:
    """One request on its way."""

    request: web.Request
    below_v1: str
    exchange: Exchange
    as_received: bytes | aiohttp.StreamReader | None = None
    prepared: Prepared | None = None
    destinations: list[Destination] = field(default_factory=list)


class Forwarder:
    def __init__(
        self,
        options: Options,
        active: ActiveSettings,
        router: Router,
        compressor: Compressor,
        relay: Relay,
        recorder: Recorder,
    ) -> None:
        self._limit = options.max_body_bytes
        self._active = active
        self._router = router
        self._compressor = compressor
        self._relay = relay
        self._recorder = recorder
        self._bodies: set[aiohttp.StreamReader] = set()

    @property
    def is_receiving(self) -> bool:
        """Whether the body of any request is still on its way here."""
        return not all(body.is_eof() for body in self._bodies)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        route = request.match_info["route"]
        adapter = ADAPTERS.get(route) if request.method == "POST" else None
        exchange = Exchange(time.time(), request.method, route, billed=adapter is not None and "count" not in route)
        self._bodies.add(request.content)
        try:
            if request.headers.get("Upgrade", "").lower() == "websocket":
                raise Refusal(426, "tersely relays HTTP only; send this request without a WebSocket")
            if _DOT_SEGMENT.search(route):
                raise Refusal(400, "the path must not hold `..`")
            named = request.match_info.get("combo")
            combo = self._active.combo(named) if named else None
            path = request.rel_url.raw_path.split("/", 4 if named else 2)[-1]
            call = _Call(request, path + "".join(request.raw_path.partition("?")[1:]), exchange)
            if not adapter and request.method == "POST" and any(each.routing for each in self._active.combos.values()):
                adapter = MODEL_ONLY.get(route)
            if adapter:
                await self._prepare(call, adapter, combo)
            elif request.body_exists:  # a streamed body can be sent only once
                call.as_received, call.destinations = request.content, self._destinations(call, combo)[:1]
            else:
                call.destinations = self._destinations(call, combo)
            return await self._forward(call)
        except Refusal as refusal:
            exchange.status, exchange.problem = refusal.status, str(refusal)
            raise
        except asyncio.CancelledError:
            exchange.problem = "the client left"
            raise
        finally:
            self._bodies.discard(request.content)
            exchange.seconds = time.time() - exchange.at
            self._recorder.record(exchange)

    async def _prepare(self, call: _Call, adapter: Adapter, combo: Combo | None) -> None:
        call.as_received = body = await self._read(call.request)
        began = time.perf_counter()
        plain = await self._decoded(body, call.request.headers)
        try:
            await self._compress(call, plain, adapter, combo)
        except RecursionError as error:
            raise Refusal(400, "the body's JSON is nested too deeply") from error
        except Refusal:
            raise
        except Exception:  # a fault of ours must not become an outage
            log.exception("compression failed")
            call.exchange.problem = "compression failed, and the body went out untouched"
            call.destinations = call.destinations or self._destinations(call, combo)
        call.exchange.duration_ms = (time.perf_counter() - began) * 1000

    def _destinations(self, call: _Call, combo: Combo | None) -> list[Destination]:
        call.exchange.combo = combo.combo if combo else ""
        return self._router.destinations(combo, anthropic=speaks_anthropic(call.request))

    async def _compress(self, call: _Call, plain: bytes | None, adapter: Adapter, combo: Combo | None) -> None:
        request, exchange = call.request, call.exchange
        document = await self._compressor.read(plain, adapter) if plain else None
        combo = combo or (self._active.combos.get(document.model) if document else None)
        call.destinations = self._destinations(call, combo)
        if document is None:
            exchange.problem = "the body was not understood, and went out untouched"
            return
        exchange.model = document.model
        call.prepared = await self._compressor.prepare(
            document,
            request.headers.get(HEADER, "").strip(),
            combo,
            may_reach_claude=adapter.name == "messages" or _names_claude(document.model, call.destinations),
            commit=exchange.billed,
        )
        outcome = call.prepared.outcome
        if raws := outcome.raws():  # before the model can be told to ask for one
            await self._recorder.retain(outcome.raws(outcome.fresh_from), resent=raws)

    async def _read(self, request: web.Request) -> bytes:
        if (request.content_length or 0) > self._limit:
            raise self._too_large()
        chunks, size = [], 0
        while chunk := await request.content.readany():
            chunks.append(chunk)
            size += len(chunk)
            if size > self._limit:
                raise self._too_large()
        return b"".join(chunks)

    async def _decoded(self, body: bytes, headers: Mapping[str, str]) -> bytes | None:
        encoding = headers.get("Content-Encoding", "")
        try:
            return body if is_plain(encoding) else await asyncio.to_thread(decoded, body, encoding, self._limit)
        except OverflowError:
            raise self._too_large() from None

    def _too_large(self) -> Refusal:
        return Refusal(413, f"the body is over tersely's limit of {self._limit} bytes (maxBodyBytes)")

    async def _forward(self, call: _Call) -> web.StreamResponse:
        exchange = call.exchange
        destination, upstream = await self._first_answer(call)
        already_read = b""
        try:
            if upstream.status == 400 and call.prepared and call.prepared.outcome.signed_until:
                already_read = await _start_of(upstream)
                if retried := await self._retried(call, call.prepared, destination, upstream, already_read):
                    upstream, already_read = retried, b""
        except BaseException:
            upstream.close()
            raise
        exchange.status = upstream.status
        added = {HEADER: call.prepared.header} if call.prepared else {}
        usage = exchange.usage = UsageReader(upstream.headers.get("Content-Encoding", ""))
        watch = usage.feed if exchange.billed else lambda chunk: None
        response, problem = await self._relay.reply(call.request, upstream, added, watch, already_read)
        exchange.problem = problem or exchange.problem
        return response

    async def _first_answer(self, call: _Call) -> tuple[Destination, aiohttp.ClientResponse]:
        """Try each destination in turn. The last one's answer, whatever it is, is the client's."""
        *earlier, last = call.destinations
        for destination in earlier:
            try:
                upstream = await self._send(call, destination)
            except Refusal as refusal:
                log.warning("%s; trying the combo's next target", refusal)
                continue
            if upstream.status != 429 and upstream.status < 500:
                return destination, upstream
            upstream.close()
            log.warning("%s answered %d; trying the combo's next target", destination.host, upstream.status)
        return last, await self._send(call, last)

    async def _send(self, call: _Call, destination: Destination) -> aiohttp.ClientResponse:
        body, prepared, exchange = call.as_received, call.prepared, call.exchange
        if prepared:
            exchange.outcome, exchange.source = prepared.outcome, prepared.source
            exchange.model = destination.model or prepared.document.model
            if prepared.outcome.changed:
                body = prepared.body
            if destination.model and "model" in prepared.document.frame:
                body = prepared.document.with_model(prepared.body, destination.model)
        try:
            rewritten = body is not call.as_received
            return await self._relay.send(call.request, destination, call.below_v1, body, rewritten=rewritten)
        except UPSTREAM_ERRORS as error:
            raise _failure(destination, error) from None

    async def _retried(
        self, call: _Call, first: Prepared, destination: Destination, rejection: aiohttp.ClientResponse, said: bytes
    ) -> aiohttp.ClientResponse | None:
        """After a rejected signature, try once with the other text that the provider may have signed."""
        message = rejected_message(await self._decoded(said, rejection.headers) or b"")
        if message is None or (second := await self._compressor.alternative(first, message)) is None:
            return None
        log.warning("the provider rejected a thinking signature; trying once with recomputed history")
        rejection.close()
        call.prepared = second
        upstream = await self._send(call, destination)
        if upstream.ok:
            await asyncio.shield(self._compressor.accept(second))
        return upstream


def _failure(destination: Destination, error: Exception) -> Refusal:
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


def _names_claude(model: str, destinations: list[Destination]) -> bool:
    names = " ".join([model, *(f"{each.model} {each.base}" for each in destinations)]).lower()
    return any(word in names for word in ("claude", "anthropic", "opus", "sonnet", "haiku"))


async def _start_of(upstream: aiohttp.ClientResponse) -> bytes:
    said = b""
    try:
        while len(said) < _LONGEST_ERROR and (chunk := await upstream.content.readany()):
            said += chunk
    except UPSTREAM_ERRORS:
        return said  # the relay meets the same error, and passes the break on
    return said
