"""The way of a turn: prepare, edit, send, fall back, try once more, record. One path serves every protocol."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import aiohttp

from ...config.errors import Refusal
from ..upstream.client import UPSTREAM_ERRORS, Outgoing, UpstreamClient, failure
from ..upstream.routing import Destination
from .preparer import Preparer
from .recorder import Recorder
from .report import SavingsReport
from .texts import TextStage
from .turn import RequestStage, Turn
from .work import Work

log = logging.getLogger("tersely")

_LONGEST_ERROR = 1 << 16
_INVALID = (400, 422)


class Answer(NamedTuple):
    upstream: aiohttp.ClientResponse
    already_read: bytes
    headers: dict[str, str]  # ours, to add


class Forwarder:
    def __init__(
        self,
        preparer: Preparer,
        texts: TextStage,
        stages: Sequence[RequestStage],
        client: UpstreamClient,
        recorder: Recorder,
        work: Work,
        clock: Callable[[], float],
    ) -> None:
        self._preparer, self._texts, self._stages = preparer, texts, stages
        self._client, self._recorder, self._work, self._clock = client, recorder, work, clock
        self.needs_body = preparer.needs_body

    async def forward(self, turn: Turn) -> Answer:
        """The caller relays the answer, feeds it to the exchange's `reader`, and then calls `finish`."""
        await self._recorder.room()
        await self._prepare(turn)
        with SavingsReport(turn, self._work) as report:
            upstream, already_read = await self._first_answer(turn), b""
            try:
                if upstream.status in _INVALID and turn.sent and (turn.sent.rewritten or turn.is_signed):
                    upstream, already_read = await self._second_answer(turn, turn.sent.destination, upstream)
                for stage in self._stages if upstream.ok and turn.exchange.outcome else ():
                    await stage.accepted(turn)
                turn.exchange.status = upstream.status
                turn.exchange.reader = turn.protocol.usage_reader(upstream.headers) if turn.exchange.billed else None
                return Answer(upstream, already_read, report.headers())
            except BaseException:
                upstream.close()
                raise

    def finish(self, turn: Turn) -> None:
        turn.exchange.seconds = self._clock() - turn.exchange.at
        try:
            if turn.exchange.document and not turn.exchange.payer.key:
                self._preparer.identify(turn, turn.destinations[0])
            for stage in self._stages if turn.exchange.outcome else ():
                stage.finished(turn)
        finally:
            if turn.exchange.document:
                turn.exchange.document.body = b""  # the stats need only its items, which other turns share
            self._recorder.record(turn.exchange)

    async def _prepare(self, turn: Turn) -> None:
        if turn.purpose == "other" or not isinstance(turn.body, bytes):
            self._preparer.route(turn)
            if isinstance(turn.body, aiohttp.StreamReader):  # it can be sent only once
                del turn.destinations[1:]
            return
        try:
            await self._preparer.prepare(turn, turn.body, self._needs_conversation)
        except Refusal:
            raise
        except Exception:  # a fault of ours must not become an outage
            log.exception("compression failed")
            turn.exchange.problem, turn.exchange.outcome = "compression failed, and the body went out untouched", None
            self._preparer.route(turn)

    def _needs_conversation(self, turn: Turn) -> bool:
        return any(stage.needs_conversation(turn) for stage in self._stages)

    async def _first_answer(self, turn: Turn) -> aiohttp.ClientResponse:
        """Try each destination in turn. The last one's answer, whatever it is, is the client's."""
        *earlier, last = turn.destinations
        for destination in earlier:
            try:
                upstream = await self._send(turn, destination)
            except Refusal as refusal:
                log.warning("%s; trying the combo's next target", refusal)
                continue
            if upstream.status != 429 and upstream.status < 500:
                return upstream
            upstream.close()
            log.warning("%s answered %d; trying the combo's next target", destination.host, upstream.status)
        return await self._send(turn, last)

    async def _second_answer(
        self, turn: Turn, destination: Destination, refusal: aiohttp.ClientResponse
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        """Try once more if a change of ours may be what the upstream refused. Else its own answer stands."""
        said = await _start_of(refusal)
        error = await self._preparer.decoded(said, refusal.headers.get("Content-Encoding", "")) or b""
        has_other_texts = await self._texts.reconsider(turn, error)
        if not (sum(stage.withdraws(turn, error) for stage in self._stages) or has_other_texts):
            return refusal, said
        refusal.close()
        upstream = await self._send(turn, destination)
        try:
            if upstream.ok and has_other_texts:
                await self._texts.accept(turn)
        except asyncio.CancelledError:
            upstream.close()
            raise
        return upstream, b""

    async def _send(self, turn: Turn, destination: Destination) -> aiohttp.ClientResponse:
        turn.sent = await self._edited(turn, destination)
        try:
            return await self._client.send(turn.sent)
        except UPSTREAM_ERRORS as error:
            raise failure(destination, error) from None

    async def _edited(self, turn: Turn, destination: Destination) -> Outgoing:
        exchange, outgoing = turn.exchange, turn.outgoing(destination)
        document, outcome = exchange.document, exchange.outcome
        if not (document and outcome and turn.plan):
            return outgoing
        exchange.source = "auto-trigger" if turn.plan.source == "default" and outcome.triggered else turn.plan.source
        if destination is not turn.destinations[0]:
            exchange.model = destination.model or turn.protocol.model(document.frame, turn.target)
            self._preparer.identify(turn, destination)
        for stage in self._stages:
            await stage.decide(turn, destination)
        target, edits = (
            turn.protocol.with_model(document, turn.target, destination.model)
            if destination.model
            else (turn.target, [])
        )
        edits += (edit for stage in self._stages for edit in stage.edits(turn))
        turn.edits = edits
        if not (edits or outcome.changed):
            return outgoing._replace(target=target)
        body = await self._work.sized(len(document.body), lambda _: document.written(outcome.changed, edits))
        return outgoing._replace(target=target, body=body, rewritten=True)


async def _start_of(upstream: aiohttp.ClientResponse) -> bytes:
    said = b""
    try:
        while len(said) < _LONGEST_ERROR and (chunk := await upstream.content.readany()):
            said += chunk
    except UPSTREAM_ERRORS:
        return said  # the relay meets the same error, and passes the break on
    return said
