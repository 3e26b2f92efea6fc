"""OpenCode: bare output, with no exit code."""

from .envelope import Agent

AGENT = Agent(
    ("bash", "read", "grep", "glob", "webfetch"),
    leading=(r"\.\.\.output truncated\.\.\.\n\nFull output saved to: [^\n]*\n\n",),
)
