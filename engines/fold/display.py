"""Takes out of a command's output what a terminal would not show as text, and says so."""

from ...filters.lines import with_note
from ...filters.terminal import colour_tells, strip_escapes, without_redraws

_LEAST_CUT = 60  # characters; less does not pay for the note


def as_text(output: str, *, repeatable: bool, recognised: bool) -> tuple[str, bool]:
    """The output, and whether something is now hidden."""
    plain = output.replace("\r\n", "\n")
    shown = without_redraws(plain)
    if not needs_colour(shown, repeatable=repeatable, recognised=recognised):
        shown = strip_escapes(shown)
    if len(plain) - len(shown) < _LEAST_CUT:
        return plain, False
    return marked(shown, plain, repeatable=repeatable), True


def needs_colour(output: str, *, repeatable: bool, recognised: bool) -> bool:
    """Colour may be the answer, or the thing under test. It goes only if the tool is known or it can be had again."""
    return "\x1b" in output and not recognised and (not repeatable or colour_tells(output))


def marked(shown: str, output: str, *, repeatable: bool) -> str:
    """With a note of what the terminal would have made of `output`, if `shown` lacks any of that."""
    marks = {"colours": "\x1b", "redrawn progress": "\r"}
    output = output.replace("\r\n", "\n")
    if gone := " and ".join([name for name, mark in marks.items() if shown.count(mark) < output.count(mark)]):
        return with_note(shown, f"{gone} removed" + "; rerun with `# tersely:raw` to see all" * repeatable)
    return shown
