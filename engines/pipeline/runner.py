"""Runs a policy over a conversation, one entry after another.

What is sent for an entry depends only on the policy, that entry and those before it. The memo saves
doing the work again and never changes a result.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass

from ...config.settings import Mode
from ..aging.checkpoints import checkpoint
from ..model.conversation import Entry, weight
from ..model.raw_output import RawOutput
from ..model.record import Record, Rewrite
from ..tools.actions import ABSENT, action_of
from .memo import PrefixMemo
from .policy import Policy
from .rewriting import freeze, guarded, rewrite_entry
from .state import ConversationState

MEMO_CHARACTERS = 8 << 20
FrozenTexts = Mapping[int, str]  # texts that must go out as given, by position
ColdTurns = frozenset[int]  # the requests that found the cache expired, each by its number of entries


@dataclass(frozen=True, slots=True)
class PipelineResult:
    records: list[Record]
    changed: dict[int, Rewrite]
    mode: Mode  # of the last entry
    triggered: bool
    fresh_from: int  # the first entry that the request before this one did not hold
    signed_until: int

    @property
    def saved(self) -> int:
        """Tokens. They are counted on demand, in any thread."""
        return sum([rewrite.tokens_saved for rewrite in self.changed.values()])

    @property
    def uncounted(self) -> int:
        """The characters that `saved` and `stats_of` have yet to count."""
        originals = sum([record.size.uncounted for record in self.records])
        return originals + sum([rewrite.uncounted for rewrite in self.changed.values()])

    def text(self, position: int) -> str:
        rewrite = self.changed.get(position)
        return rewrite.text if rewrite else self.records[position].entry.text

    def raws(self, since: int = 0) -> list[RawOutput]:
        return [raw for at, rewrite in self.changed.items() if at >= since for raw in rewrite.raws]


class Abandoned(Exception):
    """A run was told to stop."""


class Pipeline:
    def __init__(self, capacity: int = MEMO_CHARACTERS) -> None:
        self._memo = PrefixMemo[ConversationState](capacity)

    def run(
        self,
        entries: list[Entry],
        policy: Policy,
        frozen: FrozenTexts | None = None,
        cold: ColdTurns = frozenset(),
        stop: threading.Event | None = None,
    ) -> PipelineResult:
        """Once `stop` is set, the run raises `Abandoned`. What it has done is kept for the next."""
        frozen = frozen or {}
        return self._extended(self._resumed(entries, policy, frozen), entries, frozen, stop)

    def run_if_small(
        self, entries: list[Entry], policy: Policy, frozen: FrozenTexts, most_work: int, cold: ColdTurns = frozenset()
    ) -> PipelineResult | None:
        """As `run`, or None if that would mean working through more than about `most_work` characters."""
        known, shared, owned = self._memo.take(policy, entries)
        if known and owned and _agrees_until(known, frozen) == shared and weight(entries[shared:]) <= most_work:
            return self._extended(known, entries, frozen)
        if known and owned:
            self._memo.put(policy, known)
        return self.run(entries, policy, frozen, cold) if weight(entries) <= most_work else None

    def _extended(
        self, state: ConversationState, entries: list[Entry], frozen: FrozenTexts, stop: threading.Event | None = None
    ) -> PipelineResult:
        try:
            for entry in entries[len(state.entries) :]:
                if stop and stop.is_set():
                    break
                state.append(_decided(entry, state, frozen))
        except BaseException:
            self._memo.drop(state)
            raise
        result = _result_of(state)
        if state.entries:
            self._memo.put(state.policy, state)
        if len(result.records) < len(entries):
            raise Abandoned
        return result

    def _resumed(self, entries: list[Entry], policy: Policy, frozen: FrozenTexts) -> ConversationState:
        known, shared, owned = self._memo.take(policy, entries)
        if known is None:
            return ConversationState(policy)
        state = known if owned else known.fork(shared)
        while (agreed := _agrees_until(state, frozen)) < len(state.entries):
            self._memo.drop(state)
            state = state.fork(agreed)
        return state


def _result_of(state: ConversationState) -> PipelineResult:
    history = state.history
    return PipelineResult(
        records=history.records.copy(),
        changed=history.changed.copy(),
        mode=history.records[-1].mode if history.records else state.policy.settings.default_mode,
        triggered=state.trigger.passed,
        fresh_from=history.turn_starts[-1] if history.turn_starts else 0,
        signed_until=history.signed_until,
    )


def _agrees_until(state: ConversationState, frozen: FrozenTexts) -> int:
    """The first position at which this state was made under other frozen texts."""
    changed, entries = state.history.changed, state.entries
    differing = [
        position
        for position, text in frozen.items()
        if position < len(entries) and text != (changed.get(position) or entries[position]).text
    ]
    return min([len(entries), *differing, *(state.history.frozen - frozen.keys())])


def _decided(entry: Entry, state: ConversationState, frozen: FrozenTexts) -> Record:
    policy, history, record = state.policy, state.history, Record.of(entry)
    settings, position = policy.settings, len(history.entries)
    if entry.calls:
        understood = guarded("calls", record.rewrite, lambda: [action_of(c.name, c.arguments) for c in entry.calls])
        record.calls = tuple(understood or [ABSENT] * len(entry.calls))
    state.trigger.add(record.size)
    record.triggered = state.trigger.passed
    record.mode = settings.auto_trigger_mode if record.triggered else settings.default_mode
    if policy.modes[record.mode].ages and history.in_reply and entry.role in ("tool", "user"):
        config = settings.aging_config
        record.checkpoint = guarded("aging", record.rewrite, lambda: checkpoint(history, state.savings, config, frozen))
        state.age(record.checkpoint or {})  # now, so that this entry points at nothing that goes
    if guarded("pipeline", record.rewrite, lambda: rewrite_entry(record, state, policy) or True) is None:
        record.rewrite = Rewrite(entry.text, skipped="stage-failed", faults=record.rewrite.faults)
        record.sources, record.excerpts = (), ()
    if position in frozen:
        freeze(record, frozen[position])
    return record
