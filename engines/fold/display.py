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
        return plain if recognised else output, False  # an unknown program's line ends may be under test
    text = marked(shown, plain, repeatable=repeatable)
    return (output, False) if text is shown else (text, True)


def needs_colour(output: str, *, repeatable: bool, recognised: bool) -> bool:
    """Colour may be the answer, or the thing under test. It goes only if the tool is known or it can be had again."""
    return "\x1b" in output and not recognised and (not repeatable or colour_tells(output))


def marked(shown: str, output: str, *, repeatable: bool) -> str:
    """With a note of what the terminal would have made of `output`, if `shown` lacks any of that."""
    colours = "\x1b" in output and "\x1b" not in shown
    redraws = shown.count("\r") < output.replace("\r\n", "\n").count("\r")
    if gone := " and ".join(["colours"] * colours + ["redrawn progress"] * redraws):
        return with_note(shown, f"{gone} removed" + "; rerun with `# tersely:raw` to see all" * repeatable)
    return shown
