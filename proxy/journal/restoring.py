"""Gives a model again the lines that a signed note stands for, once the note's source may be gone.

A provider's compaction or clearing takes the source away, and the signatures still forbid any change to the note.
So the lines follow the first text that is not signed yet.
"""

from bisect import bisect_right

from ...engines.model.conversation import Entry
from ...filters.lines import NOTE_START, note
from .forms import Form, Note
from .keys import Keys

_LONGEST_CALL = 200


def lost_notes(keys: Keys, position: int, form: Form) -> list[Note]:
    """Those whose source is not in the request, or stands before a summary that the note follows."""
    visible_from = last_boundary(keys, position)
    return [each for each in form.notes if not visible_from < keys.positions.get(each.source, -1) <= position]


def last_boundary(keys: Keys, position: int) -> int:
    before = bisect_right(keys.boundaries, position)
    return keys.boundaries[before - 1] if before else -1


def restoring(keys: Keys, referring: dict[int, Form], restored: set[str], *, history_stays: bool) -> dict[int, Form]:
    """The one new text that carries such lines, by its position; or none, if no note needs it."""
    visible_from = last_boundary(keys, len(keys.entries))
    wanting = {
        name: (position, each)
        for position, form in referring.items()
        if position > visible_from
        for each in (lost_notes(keys, position, form) if history_stays else form.notes)
        if (name := f"{keys.names[position]}.{form.notes.index(each)}") not in restored
    }
    carriers = (at for at in keys.open.texts if _can_carry(keys.entries[at])) if wanting else iter(())
    if (carrier := next(carriers, None)) is None:
        return {}
    calls = {call.id: f"{call.name} {call.arguments}" for entry in keys.entries for call in entry.calls}
    parts = [keys.entries[carrier].text, "", note("earlier notes point at text that may be gone; their lines follow")]
    for position, each in wanting.values():
        call = " ".join(calls.get(keys.entries[position].call_id, "an earlier command")[:_LONGEST_CALL].split())
        words = each.words.removeprefix(NOTE_START).removesuffix("]")
        parts += (note(f'in the result of {call}, "{words}" stands for' if words else f"all of {call}"), each.hidden)
    return {carrier: Form("\n".join(parts), restores=tuple(wanting))}


def _can_carry(entry: Entry) -> bool:
    return entry.role in ("tool", "user") and not entry.for_program
