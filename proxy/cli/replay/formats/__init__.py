"""The files that `replay` reads. Each format is one object, in one file, and one line below."""

from . import bodies, claude_code, codex, copilot_cli, gemini_cli, opencode, pi
from .format import LogFormat

# The first that recognises a row has the file.
FORMATS: tuple[LogFormat, ...] = (
    claude_code.FORMAT,
    codex.FORMAT,
    copilot_cli.FORMAT,
    gemini_cli.FORMAT,
    opencode.FORMAT,
    pi.FORMAT,
    bodies.FORMAT,
)
