"""What a protocol has to say about itself."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...config.model import Json
from ...engines.model.conversation import Entry, Slot
from .texts import objects, string


@dataclass(frozen=True, eq=False)
class Adapter:
    name: str
    items_key: str  # the top-level key that holds the conversation
    slots: Callable[[Json], Iterable[Slot]]  # the texts of one of its items
    preamble: Callable[[Json], Iterable[Entry]] = lambda frame: ()  # instructions that stand outside it


def provider_may_drop_history(frame: Json) -> bool:
    """Whether the request lets the provider clear or cut old results. Clearing thinking alone does not count."""
    management = frame.get("context_management")
    edits = management.get("edits") if isinstance(management, dict) else management
    if any(not string(edit.get("type")).startswith("clear_thinking") for _, edit in objects(edits)):
        return True
    return frame.get("truncation") == "auto" or bool(frame.get("transforms"))
