"""The header that tells a client what was saved. No reply waits for a long count."""

import asyncio
from typing import Self

from ...engines.pipeline.runner import PipelineResult
from .preparer import HEADER
from .turn import Turn
from .work import Work

ESTIMATE_HEADER = "x-tersely-estimate"
_MOST_COUNTED_ON_LOOP = 128 << 10  # characters
_START_AFTER_SECONDS = 0.05  # counting would compete with sending, and any model takes longer than this to answer
_CHARACTERS_A_TOKEN = 3.5


class SavingsReport:
    """Counts a request's new texts while its upstream is at work."""

    def __init__(self, turn: Turn, work: Work) -> None:
        self._exchange, self._work = turn.exchange, work
        self._counting: asyncio.Task[None] | None = None

    def __enter__(self) -> Self:
        if (outcome := self._exchange.outcome) and (uncounted := _uncounted(outcome)):
            if uncounted > _MOST_COUNTED_ON_LOOP:
                self._counting = asyncio.create_task(self._count(outcome))
            else:
                asyncio.get_running_loop().call_soon(lambda: outcome.saved)
        return self

    def __exit__(self, *_: object) -> None:
        if self._counting:
            self._counting.cancel()

    def headers(self) -> dict[str, str]:
        if not (outcome := self._exchange.outcome):
            return {}
        is_estimate = self._counting is not None and _uncounted(outcome) > _MOST_COUNTED_ON_LOOP
        saved = _estimate(outcome) if is_estimate else outcome.saved
        told = {HEADER: f"{outcome.mode}; source={self._exchange.source}; saved={saved}"}
        return told | {ESTIMATE_HEADER: "saved"} if is_estimate else told

    async def _count(self, outcome: PipelineResult) -> None:
        await asyncio.sleep(_START_AFTER_SECONDS)
        await self._work.in_thread(lambda _: outcome.saved, _uncounted(outcome))


def _uncounted(outcome: PipelineResult) -> int:
    return sum([rewrite.uncounted for rewrite in outcome.changed.values()])


def _estimate(outcome: PipelineResult) -> int:
    removed = (len(outcome.records[at].entry.text) - len(rewrite.text) for at, rewrite in outcome.changed.items())
    return round(sum(removed) / _CHARACTERS_A_TOKEN)
