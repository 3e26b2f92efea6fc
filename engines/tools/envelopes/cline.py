"""Cline: JSON with an object for each command, file or edit of a call."""

from ..actions import Action
from .envelope import Agent, Envelope, Output, Piece, Precedents
from .fields import is_flat, is_text, labelled, parsed

_LONGEST_QUERY = 100  # of a command, which stands whole in the call


def _open(text: str, action: Action, precedents: Precedents) -> Envelope | None:
    value = parsed(text)
    results = value if isinstance(value, list) else [value]
    if not results or not all(map(_is_result, results)):
        return None
    pieces: list[Piece] = []
    for fields, own in zip(results, action.batch if len(action.batch) == len(results) else [None] * len(results)):
        query, asked = fields["query"], own or action
        if len(query) > _LONGEST_QUERY and query == asked.script:
            fields["query"] = query[:_LONGEST_QUERY].partition("\n")[0] + "…"
        output = Output(fields["result"], None if fields["success"] else 1, own)
        pieces += "\n" * bool(pieces), *labelled(fields, {"result": output})
    return Envelope(pieces, escaped=True, least_saved=None)


def _is_result(value: object) -> bool:
    if not (isinstance(value, dict) and is_flat(value)):
        return False
    return is_text(value.get("query")) and is_text(value.get("result")) and isinstance(value.get("success"), bool)


AGENT = Agent(
    ("run_commands", "read_files", "search_codebase", "editor"),
    _open,
    leading=(r"\[Command exited with code (-?\d{1,10})\]\n",),
)
