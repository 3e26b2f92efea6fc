"""A conversation so far, with all that later entries may depend on. `append` alone changes it.

So a history that forks is rebuilt by appending its first records to a new one.
"""

import re
from dataclasses import replace

from ..fold.references import SentText
from ..fold.sources import Label
from ..tools.actions import ABSENT, Action, fenced_action, unsure_action
from .conversation import Entry, weight
from .record import Record, Rewrite

_EDIT_REFUSED = re.compile(
    r"(?i)error|not found|fail|could not|no replacement|did not|does not (?:apply|match)|must be unique|rejected"
)
_MOST_FAILED_EDITS = 16


class History:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.records: list[Record] = []
        self.changed: dict[int, Rewrite] = {}  # what is sent now, where that is not the original
        self.saved = 0
        self.tokens_saved = 0  # over all earlier requests, each resend counted
        self.writes_saved = 0  # those of them that would have been new to the cache, less what checkpoints made new
        self.size = 0
        self.sent = SentText()
        self.frozen: set[int] = set()
        self.aged: set[int] = set()
        self.turn_starts: list[int] = []  # where each reply of the assistant begins
        self.signed_until = 0
        self.tokens_so_far = 0  # counted only up to the trigger
        self.triggered = False
        self.reasoning = False  # the current reply carries reasoning
        self.wraps_in_json: dict[str, bool] = {}  # by tool, as far as its results have shown
        self.edits_by_line = False
        self._calls: dict[str, Action] = {}
        self._ids_this_turn: set[str] = set()
        self._processes: dict[str, Action] = {}
        self._last_said = ""
        self._last_label: tuple[str, Label] | None = None
        self._failed_edits: dict[str, None] = {}
        self._shortened: dict[str, str] = {}
        self._shortened_last_turn: dict[str, str] = {}

    def fork(self, length: int, trigger: int) -> History:
        forked = History()
        for record in self.records[:length]:
            forked.count(record, trigger)
            forked.append(record)
        return forked

    def count(self, record: Record, trigger: int) -> None:
        if trigger and not self.triggered:
            self.tokens_so_far += record.tokens
            self.triggered = self.tokens_so_far > trigger

    @property
    def in_reply(self) -> bool:
        return bool(self.entries) and self.entries[-1].role in ("assistant", "reasoning")

    def action_for(self, call_id: str) -> Action:
        action = self._calls.get(call_id, ABSENT)
        if action.polls and not action.command and (started := self._processes.get(action.polls)):
            return replace(started, tool=action.tool, identity=action.identity, polls=action.polls)
        return action

    def fenced_action(self) -> Action | None:
        return fenced_action(self._last_said) if self.in_reply and not self._calls else None

    def repeats_shortened(self, action: Action) -> str:
        """What shortened the result of the same call in the turn before, if anything did."""
        return self._shortened_last_turn.get(action.identity, "") if action.identity and not action.polls else ""

    def follows_failed_edit(self, action: Action) -> bool:
        """Whether this call concerns a file whose latest edit was refused."""
        return any(name in text for name in self._failed_edits for text in action.texts or ("",))

    def sent_tokens(self, position: int) -> int:
        rewrite = self.changed.get(position)
        return self.records[position].tokens - (rewrite.tokens_saved if rewrite else 0)

    def age(self, checkpoint: dict[int, Rewrite]) -> None:
        """Applying a checkpoint twice does no more than applying it once."""
        if all(self.changed.get(position) is outline for position, outline in checkpoint.items()):
            return
        cached = range(min(checkpoint), self.turn_starts[-1])
        for position, outline in checkpoint.items():
            self._send(position, outline)
            self.aged.add(position)
            self.sent.withdraw(position)
        self.writes_saved -= sum(map(self.sent_tokens, cached))

    def append(self, record: Record) -> None:
        entry, position = record.entry, len(self.records)
        if entry.role in ("assistant", "reasoning"):
            self._note_reply(record, position)
        elif entry.role == "boundary":
            self.sent = SentText()
        else:
            self.reasoning = False
        if record.checkpoint:
            self.age(record.checkpoint)
        self.entries.append(entry)
        self.records.append(record)
        self.size += weight((entry,))
        if record.rewrite.text != entry.text:
            self._send(position, record.rewrite)
            self.writes_saved += record.rewrite.tokens_saved
        if record.frozen:
            self.frozen.add(position)
        if record.action:
            self._note_result(record, record.action)
        for label, source in record.sources:
            numbered = self._numbered(label, record)
            if source:
                self.sent.add(position, numbered, source)

    def _send(self, position: int, rewrite: Rewrite) -> None:
        before = self.changed.get(position)
        self.saved += rewrite.tokens_saved - (before.tokens_saved if before else 0)
        self.changed[position] = rewrite

    def _numbered(self, label: Label, record: Record) -> Label:
        """The parts of one result share a number."""
        call_id, names = record.entry.call_id, self.sent.names
        if not (call_id and self._last_label and self._last_label[0] == call_id):
            self._last_label = call_id, names.numbered(label)
            if record.action and label.verb != "read":  # a reader counts the reads within a chain too
                for path in dict.fromkeys(record.action.files_read):
                    names.numbered(Label("read", path))
        return self._last_label[1]

    def _note_reply(self, record: Record, position: int) -> None:
        entry = record.entry
        if not self.in_reply:
            self.turn_starts.append(position)
            self.tokens_saved += self.saved
            self._shortened_last_turn, self._shortened = self._shortened, {}
            self._last_said, self._last_label = "", None
            self._ids_this_turn = set()
        self.reasoning |= entry.role == "reasoning"
        self._last_said = entry.text or self._last_said
        if entry.signature:
            self.signed_until = position
        for call, action in zip(entry.calls, record.calls):
            self._calls[call.id] = unsure_action(action.tool) if call.id in self._ids_this_turn else action
            self._ids_this_turn.add(call.id)
            self.edits_by_line |= action.edits_by_line

    def _note_result(self, record: Record, action: Action) -> None:
        if record.rewrite.shortened:
            self._shortened[action.identity] = record.rewrite.filter_id or "fold"
        if process := action.polls or record.process_id:
            self._processes[process] = action
        if record.escaped:
            self.wraps_in_json[action.tool] = True
        elif "\n" in record.entry.text and not record.entry.text.startswith("{"):
            self.wraps_in_json.setdefault(action.tool, False)
        if action.kind == "edit" or action.files_written:
            said = record.entry.text[:300].partition("cat -n")[0]
            for path in action.files_written:
                said = said.replace(path, "")
            refused = record.failed or bool(_EDIT_REFUSED.search(said))
            for name in [path.rpartition("/")[2] for path in action.files_written] or [""]:
                self._failed_edits.pop(name, None)
                if refused:
                    self._failed_edits[name] = None
            while len(self._failed_edits) > _MOST_FAILED_EDITS:
                del self._failed_edits[next(iter(self._failed_edits))]
