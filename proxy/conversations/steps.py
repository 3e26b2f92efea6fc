"""A request as a path through the tree of all conversations: its opening, then replies and inputs in turn.

A step is known by what clients never change afterwards, so not by the text of a result, a reminder or reasoning.
"""

import hashlib
from collections.abc import Iterable
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

from ...config.regex import encoded
from ...engines.model.conversation import Entry, is_unique
from .clients import is_summary

WITH_TOOLS = "tools-"  # begins the family of an agent that has some
_NEWEST_STEPS = 12
_START_OF_A_PROMPT = 300
# A reply, an input, or neither.
_SIDES = {"assistant": "r", "user": "i", "tool": "i", "boundary": "i", "tools": "", "system": "", "reasoning": ""}


def key_of(*parts: object) -> int:
    """A positive number that fits a database's integer."""
    return int.from_bytes(hashlib.blake2b(encoded("\0".join(map(str, parts))), digest_size=8).digest()) >> 1 or 1


class Steps(NamedTuple):
    opening: int  # the first words of the user
    root: int  # the same, with the kind of agent that they were said to
    family: str  # stands for that kind: equal for an agent's conversations, and other for its sub-agents
    keys: dict[int, int]  # of the first step after the opening, and of the newest, by their number
    last: int
    anchors: list[int]  # of the newest replies, whatever came before them
    has_tools: bool
    opens_with_summary: bool


def steps_of(entries: list[Entry], scope: str) -> Steps:
    runs, last = _runs(entries)
    has_tools = bool(entries) and entries[0].role == "tools"
    prompts = (entry.text[:_START_OF_A_PROMPT] for entry in entries[:4] if entry.role == "system")
    family = f"{WITH_TOOLS * has_tools}{key_of(*prompts):x}"
    opening = key_of(scope, _gist(runs[0]) or [entry.text for entry in runs[0]])
    numbers = sorted({*range(1, last + 1)[:1], *range(1, last + 1)[-_NEWEST_STEPS:]})
    gists = {number: _gist(runs[number]) for number in {*numbers, *(number - 1 for number in numbers if number > 1)}}
    keys = {number: key_of(opening, number, gists[number], gists.get(number - 1)) for number in numbers}
    ids = (entry.calls[0].id for number in numbers for entry in runs[number] if entry.calls)
    anchors = [key_of("call", call_id) for call_id in ids if is_unique(call_id)]
    summary = any(map(is_summary, runs[0]))
    return Steps(opening, key_of(opening, family), family, keys, last, anchors, has_tools, summary)


def _runs(entries: list[Entry]) -> tuple[dict[int, list[Entry]], int]:
    """The first and the newest runs of replies or of inputs, by their number; and the last number."""
    sides = "".join(map(_SIDES.__getitem__, map(attrgetter("role"), entries)))
    last = sides.count("ri") + sides.count("ir")

    def runs(ordered: Iterable[Entry], most: int) -> list[list[Entry]]:
        spoken = (entry for entry in ordered if _SIDES[entry.role])
        return [list(run) for _, run in islice(groupby(spoken, lambda entry: _SIDES[entry.role]), most)] or [[]]

    newest = {last - back: run[::-1] for back, run in enumerate(runs(reversed(entries), _NEWEST_STEPS + 1))}
    return dict(enumerate(runs(entries, 2))) | newest, last


def _gist(run: list[Entry]) -> str:
    calls = [call.id if is_unique(call.id) else f"{call.id} {call.arguments}" for entry in run for call in entry.calls]
    said = (entry.call_id or entry.text for entry in run if entry.call_id or not entry.text.lstrip().startswith("<"))
    return "\0".join(calls or said)
