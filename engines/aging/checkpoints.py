"""Decides, from the conversation alone, when outlining stale results pays for the cache miss that it causes.

A checkpoint makes the provider read anew all that follows the first outline. One is taken when the saving
expected from it is a multiple of that cost, and what has been saved so far covers the cost: so a conversation
that ends straight afterwards is still no dearer than without us. Where the cache has expired
anyway, a checkpoint costs nothing and takes all that is stale.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from ...config.settings import AgingConfig
from ..model.history import History
from ..model.record import Record, Rewrite
from ..model.sources import Excerpt
from ..tools.actions import Action
from ..tools.envelopes import UNCOUNTABLE, Precedents, open_result
from .outlines import excerpts, outline
from .savings import Savings
from .staleness import stale_positions

_MARGIN = 4  # waiting gathers more into one checkpoint, so merely breaking even is too early
_LEAST_GAIN = 30  # tokens, of one result
_LOOKS_PER_DOUBLING = 32
_CHARACTERS_A_TOKEN = 3


class Terms(NamedTuple):
    config: AgingConfig
    read_price: float
    write_price: float
    cold: bool  # the provider will read this request anew in any case
    frozen: Container[int]


def checkpoint(history: History, savings: Savings, terms: Terms) -> dict[int, Rewrite] | None:
    """The outlines to send from now on, by position."""
    turn = len(history.turn_starts)
    # Looking at ever wider intervals keeps the work linear.
    if not turn or (turn % (turn // _LOOKS_PER_DOUBLING + 1) and not terms.cold):
        return None
    stale = set(stale_positions(history, terms.config, terms.frozen))
    if not stale:
        return None
    savings.catch_up(history)
    read, rewrite = terms.read_price, max(terms.write_price - terms.read_price, 0)
    cached_until = 0 if terms.cold else history.turn_starts[-1]
    chosen: dict[int, Rewrite] = {}
    pointed_at: dict[int, list[Excerpt]] = {}
    removed = resent = 0
    best, first, cost = 0.0, cached_until, 0.0
    for position in range(len(history.records) - 1, min(stale) - 1, -1):
        record, tokens = history.records[position], savings.sent_tokens(position)
        if position in stale and (gain := _gain(record, tokens, pointed_at.get(position, ()))) and record.outline:
            chosen[position] = record.outline
            removed, tokens = removed + gain, tokens - gain
        elif position not in history.aged:
            for target in record.excerpts:
                pointed_at.setdefault(target.position, []).append(target)
        resent += tokens if position < cached_until else 0
        # A conversation is expected to go on for as long again as it has lasted.
        worth = read * removed * (1 + turn) + rewrite * (removed * terms.cold - _MARGIN * resent)
        if position in chosen and worth > best:
            best, first, cost = worth, position, rewrite * resent - read * removed
    if not best or (resent and cost > read * savings.resent + rewrite * savings.written):
        return None
    taken = {position: plain for position, plain in chosen.items() if position >= first}
    return _counted(history, savings, taken, pointed_at)


def _counted(
    history: History, savings: Savings, chosen: dict[int, Rewrite], pointed_at: dict[int, list[Excerpt]]
) -> dict[int, Rewrite] | None:
    """The gains were estimates: add the excerpts, and count for real."""
    outlines = {}
    for position, plain in chosen.items():
        record, kept = history.records[position], excerpts(pointed_at.get(position, ()))
        outlined = _aged(record, plain.text.removesuffix("\n") + "\n" + kept) if kept else plain
        if record.tokens - outlined.tokens_saved < savings.sent_tokens(position):
            outlines[position] = outlined
        elif record.excerpts and position not in history.aged:
            return None  # left whole, it would need lines that the other outlines no longer keep
    return outlines or None


def _gain(record: Record, tokens: int, targets: Sequence[Excerpt]) -> int:
    """About how many of its tokens an outline would remove; 0 if too few."""
    if not record.action or tokens <= _LEAST_GAIN or (targets and len(record.sources) > 1):
        return 0
    record.outline = record.outline or _outline(record, record.action)
    kept = excerpts(targets)
    gain = tokens - (record.tokens - record.outline.tokens_saved) - len(kept) // _CHARACTERS_A_TOKEN
    return gain if gain >= max(_LEAST_GAIN, tokens // 3 if kept else 0) else 0


def _outline(record: Record, action: Action) -> Rewrite:
    opened = open_result(record.entry.text, action, Precedents({action.tool: record.escaped}, printed=UNCOUNTABLE))
    return _aged(record, outline(opened, action))


def _aged(record: Record, text: str) -> Rewrite:
    return Rewrite(text, record.replaced_by("aging", text), ("aging",), filter_id=record.rewrite.filter_id)
