"""Runs a policy over a conversation, one entry after another.

What is sent for an entry depends only on the policy, that entry and those before it. The memo saves
doing the work again and never changes a result.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...config.settings import Mode
from ..aging.checkpoints import Terms, checkpoint
from ..model.conversation import Entry, weight
from ..model.raw_output import RawOutput
from ..model.record import Record, Rewrite
from ..tools.actions import ABSENT, Action, action_of
from .memo import PrefixMemo
from .policy import Policy
from .rewriting import freeze, rewrite_entry
from .staging import guarded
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


class _Request(NamedTuple):
    entries: list[Entry]
    frozen: FrozenTexts
    cold: ColdTurns

    def is_beside_call(self, position: int) -> bool:
        """A message's text and its calls are two entries, so this looks at the next."""
        entries = self.entries
        if entries[position].role != "assistant" or entries[position].calls:
            return False
        return position + 1 < len(entries) and bool(entries[position + 1].calls)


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
        request = _Request(entries, frozen or {}, cold if policy.ages else frozenset())
        return self._extended(self._resumed(request, policy), request, stop)

    def run_if_small(
        self, entries: list[Entry], policy: Policy, frozen: FrozenTexts, most_work: int, cold: ColdTurns = frozenset()
    ) -> PipelineResult | None:
        """As `run`, or None if that would mean working through more than about `most_work` characters."""
        request = _Request(entries, frozen, cold if policy.ages else frozenset())
        known, shared, owned = self._memo.take(policy, entries)
        if known and owned and _agrees_until(known, request) == shared and weight(entries[shared:]) <= most_work:
            return self._extended(known, request)
        if known and owned:
            self._memo.put(policy, known)
        return self.run(entries, policy, frozen, cold) if weight(entries) <= most_work else None

    def _extended(
        self, state: ConversationState, request: _Request, stop: threading.Event | None = None
    ) -> PipelineResult:
        try:
            for position in range(len(state.entries), len(request.entries)):
                if stop and stop.is_set():
                    break
                state.append(_decided(position, request, state))
        except BaseException:
            self._memo.drop(state)
            raise
        result = _result_of(state)
        if state.entries:
            self._memo.put(state.policy, state)
        if len(result.records) < len(request.entries):
            raise Abandoned
        return result

    def _resumed(self, request: _Request, policy: Policy) -> ConversationState:
        known, shared, owned = self._memo.take(policy, request.entries)
        if known is None:
            return ConversationState(policy)
        state = known if owned else known.fork(shared)
        while (agreed := _agrees_until(state, request)) < len(state.entries):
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


def _agrees_until(state: ConversationState, request: _Request) -> int:
    """The first position at which this state was made under other arguments than the request's."""
    history, frozen = state.history, request.frozen
    changed, entries, length = history.changed, history.entries, len(history.entries)
    differing = [at for at, text in frozen.items() if at < length and text != (changed.get(at) or entries[at]).text]
    differing += (history.frozen - frozen.keys()) | (frozen.keys() & history.aged)
    differing += [end - 1 for end in request.cold ^ history.cold if end > 0]
    if length and history.records[-1].beside_call != request.is_beside_call(length - 1):
        differing.append(length - 1)
    return min([length, *differing])


def _decided(position: int, request: _Request, state: ConversationState) -> Record:
    entry, policy, history = request.entries[position], state.policy, state.history
    record, settings = Record.of(entry), policy.settings
    record.beside_call, record.cold = request.is_beside_call(position), position + 1 in request.cold
    if entry.calls:
        record.calls = tuple([_understood(call.name, call.arguments, record, policy) for call in entry.calls])
    state.trigger.add(record.size)
    record.triggered = state.trigger.passed
    record.mode = settings.auto_trigger_mode if record.triggered else settings.default_mode
    if policy.modes[record.mode].ages and (record.cold or (history.in_reply and entry.role in ("tool", "user"))):
        terms = Terms(settings.aging_config, *policy.cache_prices, record.cold, request.frozen)
        record.checkpoint = guarded("aging", record.rewrite, checkpoint, history, state.savings, terms)
        state.age(record.checkpoint or {})  # now, so that this entry points at nothing that goes
    if not guarded("pipeline", record.rewrite, rewrite_entry, record, state):
        record.rewrite = Rewrite(entry.text, skipped="stage-failed", faults=record.rewrite.faults)
        record.sources = record.excerpts = record.shortened = ()
    if position in request.frozen:
        freeze(record, request.frozen[position])
    return record


def _understood(tool: str, arguments: str, record: Record, policy: Policy) -> Action:
    if policy.is_off:
        return Action(tool, "unknown", "")
    return guarded("calls", record.rewrite, action_of, tool, arguments) or ABSENT
