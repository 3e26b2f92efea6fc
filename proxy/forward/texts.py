"""Decides the text that goes out for each entry: the pipeline's, or the journal's where history is signed."""

import asyncio
import logging
from functools import partial
from operator import attrgetter

from ...engines.pipeline.runner import FrozenTexts, Pipeline, PipelineResult
from ..journal.journal import Journal
from ..journal.retry import other_history, rejects_signature
from ..protocols.document import Document
from .retainer import Retainer
from .turn import Turn
from .work import Work

log = logging.getLogger("tersely")

_MOST_NEW_CHARACTERS_ON_LOOP = 96 << 10


class TextStage:
    def __init__(self, journal: Journal, retainer: Retainer, work: Work, capacity: int) -> None:
        self._journal, self._retainer, self._work = journal, retainer, work
        self._pipeline = Pipeline(capacity)

    async def rewrite(self, turn: Turn, document: Document, *, may_reach_claude: bool) -> None:
        entries, run = document.entries, partial(self._run, turn, document)
        if entries and turn.protocol.summarises(document.frame):
            outcome = await self._journal.repeat(entries, run)
        elif entries and (may_reach_claude or any(map(attrgetter("signature"), entries))):
            stays = not turn.protocol.may_drop_history(document.frame)
            outcome = await self._journal.run(entries, run, commit=turn.exchange.billed, history_stays=stays)
        else:
            outcome = await run({})
        turn.exchange.outcome, turn.exchange.retention = outcome, turn.settings.rtk_config
        if raws := outcome.raws():
            await self._retainer.retain(outcome.raws(outcome.fresh_from), resent=raws)

    async def reconsider(self, turn: Turn, error: bytes) -> bool:
        """After a rejected signature: whether there is other text that the provider may have signed."""
        document, sent = turn.exchange.document, turn.exchange.outcome
        if not (document and sent and sent.signed_until and rejects_signature(error)):
            return False
        if (other := await other_history(document, sent, error, partial(self._run, turn, document))) is None:
            return False
        log.warning("the provider rejected a thinking signature; trying once with recomputed history")
        turn.exchange.outcome = other
        return True

    async def accept(self, turn: Turn) -> None:
        """Journal the reconsidered text, which the provider took."""
        document, outcome = turn.exchange.document, turn.exchange.outcome
        assert document and outcome
        await asyncio.shield(self._journal.accept(document.entries, outcome))

    async def _run(self, turn: Turn, document: Document, frozen: FrozenTexts) -> PipelineResult:
        assert turn.plan
        entries, policy, cold = document.entries, turn.plan.policy, turn.cold_turns
        quick = self._pipeline.run_if_small(entries, policy, frozen, _MOST_NEW_CHARACTERS_ON_LOOP, cold)
        run = partial(self._pipeline.run, entries, policy, frozen, cold)
        return quick or await self._work.in_thread(run, len(document.body))
