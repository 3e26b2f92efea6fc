"""The calls that a conversation has made, so that each result finds the one that it answers."""

from dataclasses import replace

from ..tools.actions import ABSENT, Action, defines_edit_by_line, fenced_action, unsure_action
from ..tools.envelopes import Precedents
from .conversation import Entry
from .record import Record


class CallLog:
    def __init__(self) -> None:
        self.precedents = Precedents()
        self._edits_by_line = False
        self._definitions: list[str] = []  # of tools, not yet looked at
        self._calls: dict[str, Action] = {}
        self._ids_this_turn: set[str] = set()
        self._processes: dict[str, Action] = {}
        self._last_said = ""
        self._result = "", 0  # the latest result's call id, and the position of its first part

    @property
    def edits_by_line(self) -> bool:
        """Whether the agent has a tool that edits by line numbers."""
        while self._definitions and not self._edits_by_line:
            self._edits_by_line = defines_edit_by_line(self._definitions.pop())
        return self._edits_by_line

    def action_for(self, call_id: str) -> Action:
        action = self._calls.get(call_id, ABSENT)
        if action.polls and not action.command and (started := self._processes.get(action.polls)):
            return replace(started, tool=action.tool, identity=action.identity, polls=action.polls)
        return action

    def fenced_action(self) -> Action | None:
        """The command in the latest reply of an agent that makes no calls."""
        return None if self._calls else fenced_action(self._last_said)

    def start_result(self, entry: Entry, position: int) -> int:
        """The position at which this entry's result begins, for a result may have several parts."""
        if not entry.call_id or entry.call_id != self._result[0]:
            self._result, self.precedents.printed = (entry.call_id, position), 0
        return self._result[1]

    def start_turn(self) -> None:
        self._last_said, self._result = "", ("", 0)
        self._ids_this_turn.clear()

    def note_tools(self, definitions: str) -> None:
        self._definitions.append(definitions)

    def note_reply(self, record: Record) -> None:
        self._last_said = record.entry.text or self._last_said
        for call, action in zip(record.entry.calls, record.calls):
            self._calls[call.id] = unsure_action(action.tool) if call.id in self._ids_this_turn else action
            self._ids_this_turn.add(call.id)
            self._edits_by_line |= action.edits_by_line
            self.note_paths(action)

    def note_paths(self, action: Action) -> None:
        for path in action.files_read + action.files_written:
            self.precedents.paths.add(path)

    def note_result(self, record: Record, action: Action, position: int) -> None:
        self.start_result(record.entry, position)
        self.precedents.printed += record.printed
        if process := action.polls or record.process_id:
            self._processes[process] = action
        if record.escaped:
            self.precedents.wraps_in_json.setdefault(action.tool, True)
        elif not record.entry.text.startswith("{"):
            self.precedents.wraps_in_json[action.tool] = False
