"""The calls that a conversation has made, so that each result finds the one that it answers."""

from dataclasses import replace

from ..tools.actions import ABSENT, Action, fenced_action, unsure_action
from .record import Record


class CallLog:
    def __init__(self) -> None:
        self.wraps_in_json: dict[str, bool] = {}  # by tool, as far as its results have shown
        self.edits_by_line = False
        self._calls: dict[str, Action] = {}
        self._ids_this_turn: set[str] = set()
        self._processes: dict[str, Action] = {}
        self._last_said = ""

    def action_for(self, call_id: str) -> Action:
        action = self._calls.get(call_id, ABSENT)
        if action.polls and not action.command and (started := self._processes.get(action.polls)):
            return replace(started, tool=action.tool, identity=action.identity, polls=action.polls)
        return action

    def fenced_action(self) -> Action | None:
        """The command in the latest reply of an agent that makes no calls."""
        return None if self._calls else fenced_action(self._last_said)

    def start_turn(self) -> None:
        self._last_said = ""
        self._ids_this_turn.clear()

    def note_reply(self, record: Record) -> None:
        self._last_said = record.entry.text or self._last_said
        for call, action in zip(record.entry.calls, record.calls):
            self._calls[call.id] = unsure_action(action.tool) if call.id in self._ids_this_turn else action
            self._ids_this_turn.add(call.id)
            self.edits_by_line |= action.edits_by_line

    def note_result(self, record: Record, action: Action) -> None:
        if process := action.polls or record.process_id:
            self._processes[process] = action
        if record.escaped:
            self.wraps_in_json[action.tool] = True
        elif "\n" in record.entry.text and not record.entry.text.startswith("{"):
            self.wraps_in_json.setdefault(action.tool, False)
