"""SWE-agent: a word before each output, in a tool's result or a user message."""

from .envelope import Agent, Envelope, Output

_OPENING = "OBSERVATION:\n"


def _open_message(text: str, after_command: bool) -> Envelope | None:
    return Envelope([Output(text)]) if after_command and text.startswith(_OPENING) else None


AGENT = Agent(("bash", "str_replace_editor"), leading=(_OPENING,), open_message=_open_message)
