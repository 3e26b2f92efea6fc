"""What notes call a text, and which of the user's and the model's own writing they may point at."""

import re
from collections.abc import Iterator, Sequence

from ..model.sources import Label, SentLines, brief, keys_of
from ..tools.actions import Action
from ..tools.gutters import Numbering
from ..tools.paths import PathNames, file_name
from .index import SHORTEST_RUN

_PATCHED_FILE = re.compile(r"\n\*\*\* (?:Update|Add) File: ([^\n]+)\n")
_GAP = "\n"  # no line can equal it


def result_label(action: Action, paths: PathNames, numberings: Sequence[Numbering]) -> Label | None:
    if not action.identity:
        return None
    if action.only("read") and len(set(action.files_read)) == 1:
        path = action.files_read[0]
        extent = f":{numberings[0].first}-{numberings[-1].last}" if numberings else ""
        return Label(f"read of {paths.short(path)}{extent}", f"read {file_name(path)}", path)
    if action.kind == "edit":
        name = f"{action.tool} {' '.join(map(file_name, action.files_written))}"
    elif action.command:
        name = action.command.headline + " …" * (len(action.command.printing) > 1)
    else:
        name = f"{action.tool} {action.subject}"
    return Label(f"output of `{name}`", f"output {name}") if (name := brief(name)) else None


def own_writing(action: Action, paths: PathNames) -> Iterator[SentLines]:
    for path, lines in _written(action) if action.files_written else ():
        if len(lines) >= SHORTEST_RUN:
            label = Label(f"your new text for {paths.short(path)}", f"edit {file_name(path)}", path)
            yield SentLines(label, keys := keys_of(lines), keys)


def user_message(text: str) -> Iterator[SentLines]:
    """Clients paste instructions and files into user messages, and agents then read the same files."""
    if text.count("\n") >= SHORTEST_RUN - 1:
        name = f"user message `{brief(text)}`"
        yield SentLines(Label(name, name), keys := keys_of(text.split("\n")), keys)


def _written(action: Action) -> list[tuple[str, list[str]]]:
    if patch := next((text for text in reversed(action.texts) if "*** Begin Patch" in text), ""):
        _, *parts = _PATCHED_FILE.split(patch)
        return [(path, _left_by(hunks)) for path, hunks in zip(parts[::2], parts[1::2])]
    path = action.files_written[0]
    if action.patch:
        return [(path, _left_by(action.patch))]
    if action.kind == "edit":
        return [(path, text.split("\n")) for text in action.new_texts]
    # A here-document that writes several files could not be named by one of them.
    return [(path, action.script.split("\n"))] if "<<" in action.script and len(action.files_written) == 1 else []


def _left_by(patch: str) -> list[str]:
    return [line[1:] if line[:1] in ("+", " ") else _GAP for line in patch.split("\n")]
