"""Runs a policy over a conversation, one entry after another.

What is sent for an entry depends only on the policy, that entry and those before it. The memo saves
doing the work again and never changes a result.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ...config.settings import Mode
from ..aging.checkpoints import checkpoint
from ..model.conversation import Entry, weight
from ..model.history import History
from ..model.raw_output import RawOutput
from ..model.record import Record, Rewrite
from ..tools.actions import ABSENT, action_of
from .memo import PrefixMemo
from .policy import Policy
from .rewriting import freeze, guarded, rewrite_entry

MEMO_CHARACTERS = 8 << 20
FrozenTexts = Mapping[int, str]  # texts that must go out as given, by position
ColdTurns = frozenset[int]  # the requests that found the cache expired, each by its number of entries


@dataclass(frozen=True, slots=True)
class PipelineResult:
    records: list[Record]
    changed: dict[int, Rewrite]
    saved: int
    mode: Mode  # of the last entry
    triggered: bool
    fresh_from: int  # the first entry that the request before this one did not hold
    signed_until: int

    def text(self, position: int) -> str:
        rewrite = self.changed.get(position)
        return rewrite.text if rewrite else self.records[position].entry.text

    def raws(self, since: int = 0) -> list[RawOutput]:
        return [raw for at, rewrite in self.changed.items() if at >= since for raw in rewrite.raws]


class Pipeline:
    def __init__(self, capacity: int = MEMO_CHARACTERS) -> None:
        self._memo = PrefixMemo[History](capacity)

    def run(
        self, entries: list[Entry], policy: Policy, frozen: FrozenTexts | None = None, cold: ColdTurns = frozenset()
    ) -> PipelineResult:
        frozen = frozen or {}
        return self._extended(self._resumed(entries, policy, frozen), entries, policy, frozen)

    def run_if_small(
        self, entries: list[Entry], policy: Policy, frozen: FrozenTexts, most_work: int, cold: ColdTurns = frozenset()
    ) -> PipelineResult | None:
        """As `run`, or None if that would mean working through more than about `most_work` characters."""
        known, shared, owned = self._memo.take(policy, entries)
        if known and owned and _agrees_until(known, frozen) == shared and weight(entries[shared:]) <= most_work:
            return self._extended(known, entries, policy, frozen)
        if known and owned:
            self._memo.put(policy, known)
        return self.run(entries, policy, frozen) if weight(entries) <= most_work else None

    def _extended(self, history: History, entries: list[Entry], policy: Policy, frozen: FrozenTexts) -> PipelineResult:
        try:
            for entry in entries[len(history.entries) :]:
                history.append(_decided(entry, history, policy, frozen))
        except BaseException:
            self._memo.drop(history)
            raise
        outcome = PipelineResult(
            records=history.records.copy(),
            changed=history.changed.copy(),
            saved=history.saved,
            mode=history.records[-1].mode if entries else policy.settings.default_mode,
            triggered=history.triggered,
            fresh_from=history.turn_starts[-1] if history.turn_starts else 0,
            signed_until=history.signed_until,
        )
        if entries:
            self._memo.put(policy, history)
        return outcome

    def _resumed(self, entries: list[Entry], policy: Policy, frozen: FrozenTexts) -> History:
        known, shared, owned = self._memo.take(policy, entries)
        if known is None:
            return History()
        trigger = policy.settings.auto_trigger_tokens
        history = known if owned else known.fork(shared, trigger)
        while (agreed := _agrees_until(history, frozen)) < len(history.entries):
            self._memo.drop(history)
            history = history.fork(agreed, trigger)
        return history


def _agrees_until(history: History, frozen: FrozenTexts) -> int:
    """The first position at which this history was made under other frozen."""
    changed, entries = history.changed, history.entries
    differing = [
        position
        for position, text in frozen.items()
        if position < len(entries) and text != (changed.get(position) or entries[position]).text
    ]
    return min([len(entries), *differing, *(history.frozen - frozen.keys())])


def _decided(entry: Entry, history: History, policy: Policy, frozen: FrozenTexts) -> Record:
    settings, position = policy.settings, len(history.entries)
    record = Record(entry, Rewrite(entry.text))
    if entry.calls:
        understood = guarded("calls", record.rewrite, lambda: tuple(map(action_of, entry.calls)))
        record.calls = understood or (ABSENT,) * len(entry.calls)
    history.count(record, settings.auto_trigger_tokens)
    record.mode = settings.auto_trigger_mode if history.triggered else settings.default_mode
    if policy.courses[record.mode].ages and history.in_reply and entry.role in ("tool", "user"):
        record.checkpoint = guarded("aging", record.rewrite, lambda: checkpoint(history, settings.aging_config, frozen))
        history.age(record.checkpoint or {})  # now, so that this entry points at nothing that goes
    if guarded("pipeline", record.rewrite, lambda: rewrite_entry(record, history, policy) or True) is None:
        record.rewrite = Rewrite(entry.text, skipped="stage-failed", faults=record.rewrite.faults)
        record.sources, record.targets = (), ()
    if position in frozen:
        freeze(record, frozen[position])
    return record
