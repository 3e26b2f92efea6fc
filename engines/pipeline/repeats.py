"""Knows a call that asks again for a result which was shortened, however many calls came in between.

An edit ends this for commands: the run after it is an ordinary one, and is shortened afresh. Its own repeat is
honoured in turn, and `# tersely:raw` always is.
"""

import re
from collections.abc import Iterable

from ..fold.refusals import is_refused
from ..model.record import Record, Rewrite
from ..tools.actions import Action

_BESIDE_THE_POINT = re.compile(r"\A\s*cd [^\n;&|]{1,300}(?:&&|;|\n)|2>&1|\|&? ?cat(?![ \t]*[^\s;&|])")
_WRITES_A_FILE = re.compile(r"\.write(?:_text|_bytes|lines|File|FileSync)?\(")
_SCRATCH = re.compile(r"/dev/.*|.*\.(?:log|out|output|err)|/tmp/[^/]*\.txt")


class Repeats:
    def __init__(self) -> None:
        # Each holds what shortened a result, by what was asked.
        self._this_turn: dict[str, str] = {}
        self._since_edit: dict[str, str] = {}
        self._lasting: dict[str, str] = {}  # a loss in a tool's result has no other way back

    def shortened_by(self, action: Action) -> str:
        """What shortened an earlier result of all that this call asks for, if anything did."""
        if not (self._since_edit or self._lasting):
            return ""
        found = [self._since_edit.get(key) or self._lasting.get(key, "") for key in _asked(action)]
        return found[0] if found and all(found) else ""

    def start_turn(self) -> None:
        self._since_edit |= self._this_turn
        self._this_turn.clear()

    def note_calls(self, actions: Iterable[Action]) -> None:
        """A command that edits may print nothing, and then has no result."""
        if self._since_edit and any(
            action.command and _edits(action) and not self.shortened_by(action) for action in actions
        ):
            self._since_edit.clear()

    def note_result(self, record: Record, action: Action) -> None:
        if action.kind == "edit" and not is_refused(record, action):
            self._this_turn.clear()
            self._since_edit.clear()
        for each in record.shortened:
            shortened = self._lasting if not each.command and _loses(record.rewrite) else self._this_turn
            shortened.update(dict.fromkeys(_asked(each), _name(record.rewrite)))

    def note_outlined(self, actions: Iterable[Action]) -> None:
        self._since_edit.update({key: "aging" for action in actions for key in _asked(action)})


def _name(rewrite: Rewrite) -> str:
    return rewrite.filter_id or ("caveman" if "caveman" in rewrite.techniques else "fold")


def _loses(rewrite: Rewrite) -> bool:
    return not all(technique.startswith("fold-") for technique in rewrite.techniques)


def _edits(action: Action) -> bool:
    if not all(map(_SCRATCH.fullmatch, action.files_written)):
        return True
    return bool(action.command and action.command.changes_files) or bool(_WRITES_A_FILE.search(action.script))


def _asked(action: Action) -> tuple[str, ...]:
    """A program is the same whatever stands around it: a `cd`, a redirect, a pipe. A read's pipe picks its lines."""
    if action.polls or not action.identity:
        return ()
    if not action.command:
        return (action.identity,)
    if action.only("run", "selected") and "<<" not in action.script and not _edits(action):
        return action.command.printing
    return (" ".join(_BESIDE_THE_POINT.sub(" ", action.script).split()),)
