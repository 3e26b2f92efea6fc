"""The neutral conversation: what every protocol's request is reduced to."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

# `reasoning` stands before the assistant text that it belongs to. After a `boundary` (a provider's
# compaction), the model no longer sees what came before. `tools` holds the tools' definitions as JSON.
Role = Literal["tools", "system", "user", "assistant", "tool", "reasoning", "boundary"]


class Call(NamedTuple):
    id: str
    name: str
    arguments: str  # JSON, or free text
    by_program: bool = False  # a script of the model's made it


class Entry(NamedTuple):
    """One text of a message, or the calls that a message makes."""

    role: Role
    text: str = ""
    call_id: str = ""
    calls: tuple[Call, ...] = ()
    failed: bool = False  # the client marked this result as an error
    signature: str = ""  # of reasoning that is bound to all that precedes it
    for_program: bool = False  # a result that the model's own script reads, and the model does not


class Slot(NamedTuple):
    """An entry, and the keys that lead to its text within its message."""

    entry: Entry
    path: tuple[str | int, ...] = ()


def weight(entries: Iterable[Entry]) -> int:
    """A measure of the work and memory that entries take, in characters."""
    total = 0
    for entry in entries:
        total += 300 + len(entry.text)
        for call in entry.calls:
            total += len(call.arguments)
    return total


def is_unique(call_id: str) -> bool:
    """Whether a provider drew this id at random, so that no other conversation has it. Some merely count."""
    return len(call_id) >= 20
