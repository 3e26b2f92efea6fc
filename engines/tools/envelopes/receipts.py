"""An edit's receipt repeats the path from its call. Its end is enough to tie the two."""

import re

from ..actions import Action
from .envelope import Envelope, Output, Precedents

_LEAST_CUT = 16  # characters


def receipt(text: str, opening: re.Pattern[str], action: Action, precedents: Precedents) -> Envelope | None:
    if action.kind != "edit" or len(action.files_written) != 1 or not (found := opening.match(text)):
        return None
    path = action.files_written[0]
    name = precedents.paths.short(path)
    if len(path) - len(name) < _LEAST_CUT or not text.startswith(path, found.end()):
        return None
    return Envelope([found[0] + name, Output(text[found.end() + len(path) :])], least_saved=None)
