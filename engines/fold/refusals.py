"""Edits that the client refused. The model then reads the file to see its exact text, so that read goes out whole."""

import re

from ..model.record import Record
from ..tools.actions import Action
from ..tools.paths import file_name

_REFUSED = re.compile(
    r"(?i)error|not found|fail|could not|no match|no replacement|did not"
    r"|does not (?:apply|match)|must be unique|rejected"
)
_ECHO = re.compile(r"cat -n|updated code:|```diff")  # the file's own words follow
_MOST_FILES = 16
_TURNS_WITHOUT_A_NAME = 2


class RefusedEdits:
    def __init__(self) -> None:
        self._files: dict[str, None] = {}
        self._turns_left = 0  # after an edit that named no file, any read may be the one

    def concern(self, action: Action) -> bool:
        return self._turns_left > 0 or any(name in text for name in self._files for text in action.texts or ("",))

    def start_turn(self) -> None:
        self._turns_left -= 1

    def note_result(self, record: Record, action: Action) -> None:
        if not (action.kind == "edit" or action.files_written):
            return
        refused, names = is_refused(record, action), [*filter(None, map(file_name, action.files_written))]
        if not names:
            self._turns_left = (_TURNS_WITHOUT_A_NAME + 1) * refused
        for name in names:
            self._files.pop(name, None)
            if refused:
                self._files[name] = None
        while len(self._files) > _MOST_FILES:
            del self._files[next(iter(self._files))]


def is_refused(record: Record, action: Action) -> bool:
    said = _ECHO.split(record.entry.text[:300], 1)[0]
    for path in action.files_written:
        said = said.replace(path, "")
    return record.failed or bool(_REFUSED.search(said))
