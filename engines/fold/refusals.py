"""Edits that the client refused. The model then reads the file to see its exact text, so that read goes out whole."""

import re

from ..model.record import Record
from ..tools.actions import Action

_REFUSED = re.compile(
    r"(?i)error|not found|fail|could not|no replacement|did not|does not (?:apply|match)|must be unique|rejected"
)
_MOST_FILES = 16


class RefusedEdits:
    def __init__(self) -> None:
        self._files: dict[str, None] = {}

    def concern(self, action: Action) -> bool:
        return any(name in text for name in self._files for text in action.texts or ("",))

    def note_result(self, record: Record, action: Action) -> None:
        if not (action.kind == "edit" or action.files_written):
            return
        said = record.entry.text[:300].partition("cat -n")[0]
        for path in action.files_written:
            said = said.replace(path, "")
        refused = record.failed or bool(_REFUSED.search(said))
        for name in [path.rpartition("/")[2] for path in action.files_written] or [""]:
            self._files.pop(name, None)
            if refused:
                self._files[name] = None
        while len(self._files) > _MOST_FILES:
            del self._files[next(iter(self._files))]
