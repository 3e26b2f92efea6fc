"""mini-swe-agent: indented JSON from its one tool, or tags in a user message."""

import re

from ..actions import Action
from .envelope import Agent, Envelope, Output, Piece, Precedents, exit_code, status
from .fields import is_flat, is_text, labelled, may_be_the_file, parsed

_JSON = re.compile(r'\{\n  "returncode": (-?\d{1,10}),\n  "output(?:_head)?": "')
_TAGGED = re.compile(r"(?:Observation: )?(?:<exception>[^<]*</exception>\n)?<returncode>(-?\d{1,10})</returncode>\n")
_OUTPUT_KEYS = ("output", "output_head", "output_tail")
_OTHER_KEYS = ("returncode", "elided_chars", "warning", "exception_info")
_BRACE_TOKENS = 4  # at least, of the braces, quotes and key that go


def _open(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    """Other agents call their tool `bash` too. Only this one's results are all in just this layout."""
    if not (found := _JSON.match(text)):
        return _tagged(text)
    if not precedents.wraps_in_json.get(action.tool, True) or may_be_the_file(action, precedents):
        return None
    fields = parsed(text) if text.endswith("\n}") else None
    if not (fields and is_flat(fields) and fields.keys() <= {*_OUTPUT_KEYS, *_OTHER_KEYS}):
        return None
    code = exit_code(fields.pop("returncode"))
    outputs = {name: Output(value, code) for name, value in fields.items() if name in _OUTPUT_KEYS and is_text(value)}
    if list(fields) == ["output"]:
        return Envelope([status(found[1]), outputs["output"]], escaped=True, least_saved=_BRACE_TOKENS)
    return Envelope([status(found[1]), *labelled(fields, outputs)], escaped=True, least_saved=_BRACE_TOKENS)


def _tagged(text: str) -> Envelope | None:
    if not (found := _TAGGED.match(text)):
        return None
    pieces: list[Piece] = []
    done = 0
    for tag in ("output",) if text.startswith("<output>", found.end()) else ("output_head", "output_tail"):
        start, end = text.find(f"<{tag}>\n", done) + len(tag) + 3, text.rfind(f"</{tag}>")
        if not done + len(tag) + 3 <= start <= end:
            return None
        pieces += text[done:start], Output(text[start:end], int(found[1]))
        done = end
    return Envelope([*pieces, text[done:]])


AGENT = Agent(("bash",), _open, open_message=lambda text, after_command: _tagged(text) if after_command else None)
