"""The `read-gutter` filter: numbers every tenth line of a read tool's result, and the ends of each run."""

from ...filters.lines import note
from ..tools.actions import Action
from ..tools.gutters import gutter_of

FILTER_ID = "read-gutter"
_EVERY = 10
# Read tools of clients whose edits quote text. A client that we do not know may edit by line number.
_TOOLS = ("Read", "read")


def may_thin(action: Action) -> bool:
    return action.kind == "read" and action.tool in _TOOLS


def thin_gutter(text: str, action: Action) -> str:
    lines = text.split("\n")
    gutter = gutter_of(text, lines, action)
    if gutter is None:
        return text
    numbers = [int(number) if number else -2 for number in gutter.numbers]
    thinned = [
        gutter.separator + content if number % _EVERY and before + 1 == number == after - 1 else line
        for line, content, before, number, after in zip(
            lines, gutter.contents, [-2, *numbers], numbers, [*numbers[1:], -2]
        )
    ]
    return text if thinned == lines else "\n".join([note("every 10th line is numbered"), *thinned])
