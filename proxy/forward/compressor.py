"""Turns a request body into the body to send. Small work runs on the event loop, large work in a thread."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...config.combos import Combo
from ...engines.pipeline.runner import FrozenTexts, Pipeline, PipelineResult
from ..journal.journal import Freezer
from ..protocols.adapter import Adapter, provider_may_drop_history
from ..protocols.body import BodyReader, Document
from ..settings.active import ActiveSettings, Plan, Source
from ..store.database import Database

_MOST_BYTES_READ_ON_LOOP = 2 << 20
_MOST_NEW_CHARACTERS_ON_LOOP = 96 << 10


@dataclass(frozen=True, slots=True)
class Prepared:
    document: Document
    plan: Plan
    outcome: PipelineResult
    body: bytes

    @property
    def source(self) -> Source:
        return "auto-trigger" if self.plan.source == "default" and self.outcome.triggered else self.plan.source

    @property
    def header(self) -> str:
        return f"{self.outcome.mode}; source={self.source}; saved={self.outcome.saved}"


async def _sized[T](document_bytes: int, work: Callable[[], T]) -> T:
    return work() if document_bytes <= _MOST_BYTES_READ_ON_LOOP else await asyncio.to_thread(work)


class Compressor:
    def __init__(self, active: ActiveSettings, database: Database, capacity: int) -> None:
        self._active = active
        self._reader = BodyReader(capacity)
        self._pipeline = Pipeline(capacity)
        self._freezer = Freezer(database, capacity)

    async def read(self, body: bytes, adapter: Adapter) -> Document | None:
        return await _sized(len(body), lambda: self._reader.read(body, adapter))

    async def prepare(
        self, document: Document, header: str, combo: Combo | None, *, may_reach_claude: bool, commit: bool
    ) -> Prepared:
        plan = self._active.plan(header, combo, history_stays=not provider_may_drop_history(document.frame))
        entries = document.entries
        if entries and (may_reach_claude or any([entry.signature for entry in entries])):  # noqa: C419
            outcome = await self._freezer.frozen(entries, lambda pins: self._run(document, plan, pins), commit=commit)
        else:
            outcome = await self._run(document, plan, {})
        return Prepared(document, plan, outcome, await self._written(document, outcome))

    async def alternative(self, rejected: Prepared, message: int) -> Prepared | None:
        """The request as if each turn had come through us; if that is what was rejected, as if none had.

        The signatures before the rejected `message` held, so what they cover stays as it was sent.
        """
        document, sent = rejected.document, rejected.outcome
        before = document.entries[: document.first_entries[message]] if message < len(document.items) else []
        held = max((position for position, entry in enumerate(before) if entry.signature), default=0)
        kept, doubtful = {position: sent.text(position) for position in range(held)}, range(held, sent.signed_until)
        new = range(sent.signed_until, len(document.entries))
        if sent.changed.keys().isdisjoint(new):  # the journal may have failed to take it
            kept |= {position: sent.text(position) for position in new}
        for pins in (kept, kept | {position: document.entries[position].text for position in doubtful}):
            outcome = await self._run(document, rejected.plan, pins)
            if any(outcome.text(position) != sent.text(position) for position in doubtful):
                return replace(rejected, outcome=outcome, body=await self._written(document, outcome))
        return None

    async def accept(self, prepared: Prepared) -> None:
        await self._freezer.accept(prepared.document.entries, prepared.outcome)

    async def catch_up(self) -> None:
        await self._freezer.write()

    async def _run(self, document: Document, plan: Plan, pins: FrozenTexts) -> PipelineResult:
        entries, policy = document.entries, plan.policy
        quick = self._pipeline.run_if_small(entries, policy, pins, _MOST_NEW_CHARACTERS_ON_LOOP)
        return quick or await asyncio.to_thread(self._pipeline.run, entries, policy, pins)

    async def _written(self, document: Document, outcome: PipelineResult) -> bytes:
        return await _sized(len(document.body), lambda: document.with_texts(outcome.changed))
