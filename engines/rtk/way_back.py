"""How the agent can see what was omitted, and the note that tells it."""

from collections.abc import Sequence

from ...filters.filter import Filter
from ...filters.lines import plural
from ...filters.selection import Catalogue
from ..model.raw_output import RawOutput
from ..model.stage import StageContext
from ..tools.actions import Action
from ..tools.commands import Command
from .stages import Shortened

_REPEAT = "repeat the command to see all"


def way_to_all(filters: Sequence[Filter], action: Action, context: StageContext) -> str:
    """A way that shows all of the output again and is known to be harmless; empty if there is none."""
    command = action.command
    known = command.repeatable if command else action.kind in ("search", "listing")
    if known and context.repeatable and all(item.spec.repeatable for item in filters):
        return _REPEAT
    return f"all are in {command.saved_in}" if command and command.saved_in else ""


def way_to_part(chosen: Filter, command: Command | None, catalogue: Catalogue) -> str:
    """Where the whole command must not run again: the one part that may, or another place to look."""
    if not command or command.repeatable or not chosen.spec.repeatable:
        return chosen.spec.way_back
    named = [head for head in command.printing if chosen in catalogue.named_by((head, head))]
    owners = named or command.printing
    if not owners or not set(owners) <= set(command.harmless):
        return chosen.spec.way_back
    return f"to see all, rerun only the `{owners[0].partition(' ')[0]}` part with `# tersely:raw`"


def account(chosen: Filter, result: Shortened, raw: RawOutput | None, way: str) -> str:
    said = f"{plural(result.omitted, 'line')} {_what(chosen, result)}" if result.omitted else "lines shortened"
    if raw and raw.whole:
        way = f"see all with `tersely raw {raw.id}`"
    elif raw:
        way = f"{way}, or " * bool(way) + f"see the start with `tersely raw {raw.id}`"
    return f"{said}; {way}" if way else said


def _what(chosen: Filter, result: Shortened) -> str:
    if "rtk-filter" not in result.techniques or {"rtk-truncate", "rtk-grouping"} & set(result.techniques):
        return "of output omitted"
    if not chosen.builtin and "omits" not in chosen.spec.model_fields_set:  # we cannot vouch that they were routine
        return f"omitted by the user's filter `{chosen.id}`"
    return f"of {'routine output' if len(result.droppers) > 1 else chosen.spec.omits} omitted"
