"""The first half of a turn: read the body, find its plan, its destinations and its conversation, and its new texts."""

import logging
import time
from collections.abc import Callable
from functools import partial

from ...config.options import Options
from ...engines.pipeline.policy import CachePrices
from ..cache.ledger import Ledger
from ..conversations.clients import client_of
from ..conversations.conversation import Conversation
from ..conversations.tracker import Tracker
from ..protocols.decoding import decoded, is_plain
from ..protocols.document import Document
from ..protocols.reader import BodyReader
from ..settings.active import ActiveSettings
from ..telemetry.exchange import Payer
from ..telemetry.prices import is_claude, prices_of
from ..upstream.client import UpstreamClient
from ..upstream.routing import Destination, Router
from .texts import TextStage
from .turn import Turn, too_large
from .work import Work

log = logging.getLogger("tersely")

HEADER = "x-tersely-compression"
_MOST_COLD_TURNS = 200


class Preparer:
    def __init__(
        self,
        options: Options,
        active: ActiveSettings,
        router: Router,
        client: UpstreamClient,
        tracker: Tracker,
        ledger: Ledger,
        texts: TextStage,
        work: Work,
    ) -> None:
        self._limit, self._reader = options.max_body_bytes, BodyReader(options.memo_megabytes << 20)
        self._active, self._router, self._client, self._tracker = active, router, client, tracker
        self._ledger, self._texts, self._work = ledger, texts, work

    def needs_body(self, turn: Turn, combo_name: str) -> bool:
        """Any other body is streamed, and has no limit."""
        turn.combo = self._active.combo(combo_name) if combo_name else None
        if turn.purpose == "routed" and not any(each.routing for each in self._active.combos.values()):
            turn.purpose = "other"
        return turn.purpose != "other" or self._client.signs(turn.protocol, Destination(""))

    def route(self, turn: Turn) -> None:
        turn.exchange.combo = turn.combo.combo if turn.combo else ""
        turn.destinations = self._router.destinations(turn.combo, turn.protocol.host)

    def identify(self, turn: Turn, destination: Destination) -> None:
        """Note who asks and who pays. Unless a decision rests on that, it can wait until the reply has ended."""
        assert turn.exchange.document
        turn.exchange.client = client_of(turn.headers, turn.exchange.document.frame)
        credential = self._client.credential(turn.outgoing(destination))
        seller = "openrouter" if destination.host.endswith("openrouter.ai") else turn.protocol.host.priced_as
        turn.exchange.payer = Payer(self._ledger.key_of(credential.identity), credential.is_login, seller)

    async def prepare(self, turn: Turn, body: bytes, needs_conversation: Callable[[Turn], bool]) -> None:
        began, exchange, protocol = time.perf_counter(), turn.exchange, turn.protocol
        plain = await self.decoded(body, turn.headers.get("Content-Encoding", ""))
        document = await self._work.sized(len(plain), partial(self._reader.read, plain, protocol)) if plain else None
        exchange.model = protocol.model(document.frame if document else {}, turn.target)
        turn.combo = turn.combo or self._active.combos.get(exchange.model)
        self.route(turn)
        if document is None:
            exchange.problem = "the body was not understood or is too complex, and went out untouched"
            return
        exchange.document, exchange.model = document, turn.destinations[0].model or exchange.model
        ages = self._plan(turn, document)
        if turn.purpose != "routed" and (ages or needs_conversation(turn)):
            exchange.conversation = await self._conversation(turn, document)
        if ages and exchange.conversation:
            turn.cold_turns = _cold_turns(exchange.conversation, document, exchange.at)
        await self._texts.rewrite(turn, document, may_reach_claude=may_reach_claude(turn))
        exchange.duration_ms = (time.perf_counter() - began) * 1000

    async def decoded(self, body: bytes, encoding: str) -> bytes | None:
        try:
            return (
                body
                if is_plain(encoding)
                else await self._work.in_thread(lambda _: decoded(body, encoding, self._limit))
            )
        except OverflowError:
            raise too_large(self._limit) from None

    def _plan(self, turn: Turn, document: Document) -> bool:
        """Return whether checkpoints follow the cache's state."""
        exchange, header = turn.exchange, turn.headers.get(HEADER, "").strip()
        plan = partial(
            self._active.plan, header, turn.combo, history_stays=not turn.protocol.may_drop_history(document.frame)
        )
        turn.plan = plan()
        if turn.plan.modes != {"off"}:
            turn.protocol.check(document.frame)
        config = turn.settings.cache_config
        if not (config.aging and "aggressive" in turn.plan.modes):
            return False
        self.identify(turn, turn.destinations[0])
        prices = prices_of(exchange.model, config, provider=exchange.payer.priced_as, at=exchange.at)
        if prices and prices.input:
            marks = turn.protocol.marks.found(document) if turn.protocol.marks else []
            write = prices.cache_write_long if marks and all(mark.is_long for mark in marks) else prices.cache_write
            turn.plan = plan(
                prices=CachePrices(round(prices.cache_read / prices.input, 3), round(write / prices.input, 3))
            )
        return True

    async def _conversation(self, turn: Turn, document: Document) -> Conversation | None:
        exchange = turn.exchange
        if not exchange.payer.key:
            self.identify(turn, turn.destinations[0])
        asked = document.entries, exchange.client, exchange.payer.key
        if not exchange.billed:
            return await self._tracker.peek(*asked)
        return await self._tracker.conversation_of(*asked, exchange.at)


def may_reach_claude(turn: Turn) -> bool:
    names = " ".join([turn.exchange.model, *(f"{each.model} {each.base}" for each in turn.destinations)])
    return turn.protocol.always_claude or is_claude(names) or "anthropic" in names.lower()


def _cold_turns(conversation: Conversation, document: Document, now: float) -> frozenset[int]:
    """A checkpoint that was taken for free must be taken again on every later turn, so these are stored."""
    state = conversation.cache
    if (
        0 < state.until < now
        and len(state.cold_turns) < _MOST_COLD_TURNS
        and len(document.entries) not in state.cold_turns
    ):
        state.cold_turns.append(len(document.entries))
    return frozenset(state.cold_turns)
