"""Which label a text gets as the source of references, and which of the model's own writing is one."""

import re

from ..model.sources import Label, SentLines, brief, file_name, one_source, patch_source
from ..tools.actions import Action

Labelled = tuple[Label, SentLines | None]

_PATCHED_FILE = re.compile(r"\n\*\*\* (?:Update|Add) File: ([^\n]+)\n")
_FEWEST_MESSAGE_LINES = 10


def result_label(action: Action) -> Label | None:
    if not action.identity:
        return None
    if action.kind == "edit":
        return Label("output", brief(f"{action.tool} {' '.join(map(file_name, action.files_written))}"))
    if action.only("read") and len(set(action.files_read)) == 1:
        return Label("read", action.files_read[0])
    name = action.command.headline if action.command else f"{action.tool} {action.subject}"
    goes_on = " …" if action.command and len(action.command.printing) > 1 else ""
    return Label("output", brief(name + goes_on)) if name.strip() else None


def own_writing(action: Action) -> list[Labelled]:
    if not action.files_written:
        return []
    if patch := next((text for text in action.texts if "*** Begin Patch" in text), ""):
        _, *parts = _PATCHED_FILE.split(patch)
        return [(Label("edit", path), patch_source(hunks)) for path, hunks in zip(parts[::2], parts[1::2])]
    label = Label("edit", action.files_written[0])
    if action.kind == "edit":
        return [(label, one_source([SentLines(text.split("\n")) for text in action.new_texts]))]
    # A here-document that writes several files could not be named by one of them.
    here_document = "<<" in action.script and len(action.files_written) == 1
    if here_document:
        return [(label, SentLines(action.script.split("\n")))]
    return [(Label("edit", path), None) for path in dict.fromkeys(action.files_written)]  # they count as edits


def user_message(text: str) -> list[Labelled]:
    """Clients paste instructions and files into user messages, and agents then read the same files."""
    if text.count("\n") < _FEWEST_MESSAGE_LINES:
        return []
    return [(Label("message", brief(text[:96])), SentLines(text.split("\n")))]
