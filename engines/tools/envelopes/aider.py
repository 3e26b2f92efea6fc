"""aider: it has no tools, and tells of a command in a user message."""

import re

from .envelope import Agent, Envelope, Output

_RAN = re.compile(r"I ran this command:\n\n(.{1,2000}?)\n\nAnd got this output:\n\n", re.DOTALL)


def _open_message(text: str, after_command: bool) -> Envelope | None:
    return (found := _RAN.match(text)) and Envelope([found[0], Output(text[found.end() :])], script=found[1])


AGENT = Agent(open_message=_open_message)
