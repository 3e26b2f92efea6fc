"""Qwen Code: labelled lines around the output. Those that say "(none)" or repeat the call go."""

import re

from ..actions import Action
from .envelope import Agent, Envelope, Output, Precedents, exit_code

_HEAD = re.compile(r"(?:Command: (.*?)\n)?Directory: ([^\n]*)\nOutput(?: \([a-z ]+\))?: ", re.DOTALL)
_TAIL = re.compile(r"\n(?:Execution )?Error: [^\n]*\nExit Code: (\d{1,10})?[^\n]*(?:\n[A-Z][\w ]+: [^\n]*)*(?=\n\n|\Z)")


def _open(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    head = _HEAD.match(text)
    tail = head and _TAIL.match(text, max(text.rfind("\n", 0, text.rfind("\nExit Code: ")), head.end()))
    if not (head and tail):
        return None
    script, output = head[1] or "", Output(text[head.end() : tail.start()], exit_code(tail[1]))
    before = "" if script in ("", action.script) else f"Command: {script}\n"
    before += "" if head[2] == "(root)" else f"Directory: {head[2]}\n"
    after = "\n".join(line for line in tail[0].split("\n") if not line.endswith(": (none)"))
    return Envelope([before + "Output:\n", output, after + text[tail.end() :]], script=script, least_saved=None)


AGENT = Agent(("run_shell_command", ""), _open, leading=(r"Showing lines \d+-\d+ of \d+ total lines\.\n\n---\n\n",))
