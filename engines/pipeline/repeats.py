"""Knows a call that asks again for a result which was shortened."""

from ..model.record import Record
from ..tools.actions import Action


class Repeats:
    def __init__(self) -> None:
        self._this_turn: dict[str, str] = {}
        self._last_turn: dict[str, str] = {}

    def shortened_by(self, action: Action) -> str:
        """What shortened the result of the same call in the turn before, if anything did."""
        return self._last_turn.get(action.identity, "") if action.identity and not action.polls else ""

    def start_turn(self) -> None:
        self._last_turn, self._this_turn = self._this_turn, {}

    def note_result(self, record: Record, action: Action) -> None:
        if record.rewrite.shortened:
            self._this_turn[action.identity] = record.rewrite.filter_id or "fold"
