"""The stage that looks after the provider's cache: marks before a request, and refreshes after it."""

import logging
from collections.abc import Sequence

from multidict import CIMultiDict

from ..cache.ledger import Ledger
from ..cache.lessons import Lessons
from ..cache.marking import Marker, as_the_client_asked
from ..cache.refresher import Refresher
from ..conversations.clients import asks_for_summary
from ..journal.retry import rejects_signature
from ..protocols.document import Document, Edit
from ..telemetry.prices import is_claude
from ..upstream.client import Outgoing
from ..upstream.routing import Destination
from .turn import RequestStage, Turn

log = logging.getLogger("tersely")

_OF_ONE_REQUEST = ("idempotency-key", "x-client-request-id", "x-request-id", "amz-sdk-invocation-id", "accept")


class CacheStage(RequestStage):
    def __init__(self, marker: Marker, refresher: Refresher, ledger: Ledger, lessons: Lessons) -> None:
        self._marker, self._refresher, self._ledger, self._lessons = marker, refresher, ledger, lessons

    def needs_conversation(self, turn: Turn) -> bool:
        models = (each.model or turn.exchange.model for each in turn.destinations)
        return turn.purpose == "turn" and turn.protocol.marks is not None and any(map(is_claude, models))

    async def decide(self, turn: Turn, destination: Destination) -> None:
        exchange, protocol = turn.exchange, turn.protocol
        document, conversation = exchange.document, exchange.conversation
        if not (document and conversation and turn.purpose == "turn"):
            return
        if conversation.kind != "side":
            self._refresher.forget(conversation.id)
        if conversation.kind == "compacted":
            self._refresher.forget(conversation.parent)
        exchange.refreshes_before = conversation.cache.refreshes
        if turn.is_off or turn.marks_refused:
            plan = as_the_client_asked(document, protocol)[0]
        else:
            can_refresh = protocol.refresh(document, turn.target) is not None
            how = {"can_refresh": can_refresh, "keeps_tools": not (turn.hidden or turn.deferred)}
            plan = await self._marker.plan(exchange, protocol, destination.base, turn.settings.cache_config, **how)
        self._close_stake(turn)
        turn.mark_plan, exchange.caching, exchange.staking_key = plan, plan.caching, exchange.payer.key
        self._ledger.open_stake(exchange.staking_key, plan.caching.stake)

    def edits(self, turn: Turn) -> Sequence[Edit]:
        return turn.mark_plan.edits

    def withdraws(self, turn: Turn, error: bytes) -> bool:
        """A strict gateway may not name what it dislikes, so any refusal counts until it has taken such marks."""
        plan = turn.mark_plan
        if not (plan.edits and turn.sent) or rejects_signature(error):
            return False
        if b"cache_control" in error or not self._lessons.has_accepted(turn.sent.destination.base, plan.feature):
            turn.marks_refused = plan.feature
        return bool(turn.marks_refused)

    async def accepted(self, turn: Turn) -> None:
        assert turn.sent
        destination = turn.sent.destination
        if turn.marks_refused:
            what = "an hour's cache lifetime" if turn.marks_refused == "lifetime" else "cache marks"
            log.warning("%s refused %s; the request went out without, and later ones will", destination.host, what)
            await self._lessons.refused(destination.base, turn.marks_refused)
        elif turn.mark_plan.edits:
            self._lessons.accepted(destination.base, turn.mark_plan.feature)

    def finished(self, turn: Turn) -> None:
        exchange = turn.exchange
        document, conversation = exchange.document, exchange.conversation
        if exchange.status == 429:
            self._refresher.yield_to_real_requests(exchange.payer.key)
        if not (document and conversation and turn.sent and exchange.succeeded and turn.purpose == "turn"):
            return
        self._marker.answered(exchange, turn.mark_plan)
        conversation.cache.refreshes = 0
        if self._is_worth_keeping(turn, document) and (refresh := turn.protocol.refresh(document, turn.sent.target)):
            self._refresher.keep_warm(exchange, _refresh_of(turn, turn.sent, document, *refresh))

    def _close_stake(self, turn: Turn) -> None:
        self._ledger.open_stake(turn.exchange.staking_key, -turn.exchange.caching.stake)

    def _is_worth_keeping(self, turn: Turn, document: Document) -> bool:
        exchange, config = turn.exchange, turn.settings.cache_config
        conversation, usage = exchange.conversation, exchange.usage
        if not (conversation and usage and usage.cached_tokens and exchange.caching.lifetime and exchange.reader):
            return False
        is_over = conversation.kind == "side" or (
            conversation.kind == "sub-agent" and not exchange.reader.waits_for_tool
        )
        is_latest = conversation.last_ms == int(exchange.at * 1000)
        is_allowed = config.refresh and config.ledger and not (turn.is_off or exchange.payer.is_login)
        is_ended = conversation.cache.refreshes_ended or is_over or asks_for_summary(document.entries)
        return is_allowed and is_latest and not is_ended and is_claude(exchange.model)


def _refresh_of(turn: Turn, sent: Outgoing, document: Document, target: str, edits: list[Edit]) -> Outgoing:
    assert turn.exchange.outcome
    headers = CIMultiDict((name, value) for name, value in sent.headers.items() if name.lower() not in _OF_ONE_REQUEST)
    headers["Accept"] = "application/json"
    body = document.written(turn.exchange.outcome.changed, [*turn.edits, *edits])
    return sent._replace(target=target, headers=headers, body=body, rewritten=True)
