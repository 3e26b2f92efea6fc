"""All that the next entry of a conversation may depend on: the history, and what each engine keeps of it.

`append` alone changes it, so a conversation that forks is rebuilt by appending its first records to a new state.
"""

from ..aging.savings import Savings
from ..fold.index import LineIndex
from ..fold.refusals import RefusedEdits
from ..model.calls import CallLog
from ..model.conversation import weight
from ..model.history import History
from ..model.record import Record, Rewrite
from .policy import Policy
from .repeats import Repeats
from .trigger import Trigger


class ConversationState:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.history = History()
        self.entries = self.history.entries
        self.size = 0  # in characters of the conversation; its memory, theirs included, is about 4 bytes each
        self.trigger = Trigger(policy.settings.auto_trigger_tokens)
        self.calls = CallLog()
        self.repeats = Repeats()
        self.refused = RefusedEdits()
        self.index = LineIndex()
        self.savings = Savings()

    def fork(self, length: int) -> ConversationState:
        forked = ConversationState(self.policy)
        for record in self.history.records[:length]:
            forked.trigger.passed = record.triggered
            forked.trigger.add(record.size)
            forked.append(record)
        return forked

    def age(self, checkpoint: dict[int, Rewrite]) -> None:
        """Applying a checkpoint twice does no more than applying it once."""
        self.history.age(checkpoint)
        for position in checkpoint:
            self.index.withdraw(position)
            if action := self.history.records[position].action:
                self.repeats.note_outlined((action, *action.batch))

    def append(self, record: Record) -> None:
        entry, position = record.entry, len(self.entries)
        if self.history.starts_turn(entry):
            self.calls.start_turn()
            self.repeats.start_turn()
            self.refused.start_turn()
        if record.checkpoint:
            self.age(record.checkpoint)
        if action := record.action:
            self.calls.note_result(record, action, position)
            self.repeats.note_result(record, action)
            self.refused.note_result(record, action)
        elif entry.role == "assistant":
            self.calls.note_reply(record)
            self.repeats.note_calls(record.calls)
        elif entry.role == "boundary":
            self.index = LineIndex()
        elif entry.role == "tools":
            self.calls.note_tools(entry.text)
        for source in record.sources:
            self.index.add(position, source)
        self.history.append(record)
        self.size += weight((entry,))
