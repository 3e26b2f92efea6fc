"""What one request cost and why, and what it would have cost direct. A pure function of the provider's usage.

Where the usage leaves a doubt, the smaller saving is taken, because stakes come out of these figures.
"""

from collections import defaultdict
from typing import NamedTuple

from ..protocols.usage import Usage
from ..telemetry.exchange import Caching
from ..telemetry.prices import Prices
from ..telemetry.rows import Miss, MissCause, Savings, Spend
from .policy import SHORT, Waiting

_HIGHEST_SCALE = 1.5  # the provider's tokens for one of ours. Past it, images or stored history explain the difference
_LEAST_MISS, _LEAST_SHARE_MISSED = 1024, 0.02  # less is rounding, or a reminder that moved
_UNSTATED_LIFETIME = SHORT  # where a provider caches by itself: the shortest that any keeps an entry


class Shape(NamedTuple):
    """A request in our own tokens, and checksums of its parts."""

    tokens: int  # as sent
    head: int = 0  # of those, the tools and the system prompt
    text_removed: int = 0
    tools_removed: int = 0
    model: str = ""
    tools: int = 0
    system: int = 0
    length: int = 0  # in any unit that the two checksums below are taken to
    messages: int = 0  # as the client sent them
    rewritten: int = 0  # what we made of them


class Booked(NamedTuple):
    """What is kept of a conversation's last request."""

    at: float
    shape: Shape
    scale: float
    tokens: int  # the provider's count
    cached: int  # those that it then held in its cache
    lifetime: int
    waiting: Waiting


class Facts(NamedTuple):
    at: float
    usage: Usage
    shape: Shape
    caching: Caching
    waiting: Waiting = "user"
    previous: Booked | None = None
    client_kept_prefix: bool = True  # the previous request's messages begin this one
    we_kept_prefix: bool = True  # and went out as they did then
    refreshes: int = 0  # since the previous request
    follows_compaction: bool = False
    head_was_warm: bool = False  # another request of this key would have kept the tools and the prompt cached


class Bill(NamedTuple):
    spent: Spend
    gains: defaultdict[str, float]  # US dollars, by the fields of `Savings`
    stakes: defaultdict[str, float]
    miss: Miss | None
    booked: Booked
    head_price: float  # paid for one of our tokens of the tools and the prompt

    @property
    def saved(self) -> Savings:
        return Savings(**{lever: self.gains[lever] - self.stakes[lever] for lever in Savings.model_fields})


def cost_of(usage: Usage, prices: Prices) -> float:
    return _input_cost(usage, prices) + usage.output_tokens * prices.output


def bill_of(facts: Facts, prices: Prices) -> Bill:
    usage, shape, previous = facts.usage, facts.shape, facts.previous
    scale = min(usage.input_tokens / max(shape.tokens, 1), _HIGHEST_SCALE)
    if previous and previous.shape.model == shape.model:  # reasoning, which we do not count, only ever adds
        scale = min(scale, previous.scale)
    head, miss = min(shape.head * scale, usage.input_tokens), _miss(facts, shape.head * scale)
    gains, stakes = _levers(facts, prices, scale, head, miss)
    implicit = usage.input_tokens if facts.caching.marks == "none" and _caches_by_itself(facts) else 0
    cached = max(usage.cached_tokens, implicit)
    booked = Booked(facts.at, shape, scale, usage.input_tokens, cached, facts.caching.lifetime, facts.waiting)
    head_price = _cost_between(0, head, usage, prices) / shape.head if shape.head else 0
    return Bill(_spend(facts, prices, head, miss), gains, stakes, miss, booked, head_price)


def _caches_by_itself(facts: Facts) -> bool:
    return bool(facts.usage.cache_read_tokens or (facts.previous and facts.previous.cached))


def _input_cost(usage: Usage, prices: Prices) -> float:
    long = min(usage.long_write_tokens, usage.cache_write_tokens)
    return (
        max(usage.input_tokens - usage.cached_tokens, 0) * prices.input
        + usage.cache_read_tokens * prices.cache_read
        + (usage.cache_write_tokens - long) * prices.cache_write
        + long * prices.cache_write_long
    )


def _cost_between(start: float, end: float, usage: Usage, prices: Prices) -> float:
    """Of a stretch of the prompt. Its start was read from the cache; the rest has one mean price."""
    read = usage.cache_read_tokens
    fresh = (_input_cost(usage, prices) - read * prices.cache_read) / max(usage.input_tokens - read, 1)
    return max(min(end, read) - start, 0) * prices.cache_read + max(end - max(start, read), 0) * fresh


def _miss(facts: Facts, head: float) -> Miss | None:
    usage, previous = facts.usage, facts.previous
    if previous is None:
        again = usage.input_tokens - max(usage.cache_read_tokens, round(head))
        return Miss(cause="compaction", tokens=again) if facts.follows_compaction and again > 0 else None
    tokens = min(previous.cached, usage.input_tokens) - usage.cache_read_tokens
    if tokens < max(_LEAST_MISS, _LEAST_SHARE_MISSED * previous.cached):
        return None
    return Miss(cause=_cause(facts, previous), tokens=tokens)


def _cause(facts: Facts, previous: Booked) -> MissCause:
    before, now = previous.shape, facts.shape
    kept_for = (previous.lifetime or _UNSTATED_LIFETIME) * (1 + facts.refreshes)
    causes: dict[MissCause, bool] = {
        "model": before.model != now.model,
        "pause": bool(previous.lifetime) and facts.at - previous.at > kept_for,
        "tools": before.tools != now.tools,
        "system-prompt": before.system != now.system,
        "compaction": facts.follows_compaction,
        "edited-message": not facts.client_kept_prefix,
        "tersely": not facts.we_kept_prefix,
    }
    for cause, holds in causes.items():
        if holds:
            return cause
    return "pause" if facts.at - previous.at > (previous.lifetime or _UNSTATED_LIFETIME) else "unknown"


def _spend(facts: Facts, prices: Prices, head: float, miss: Miss | None) -> Spend:
    usage, read = facts.usage, facts.usage.cache_read_tokens
    missed_from = max(read, head) if miss and not facts.previous else read
    missed_to = missed_from + (miss.tokens if miss else 0)

    def cost(start: float, end: float) -> float:
        missed = _cost_between(max(start, missed_from), min(end, missed_to), usage, prices)
        return _cost_between(start, end, usage, prices) - missed

    old = min(max(head, read, facts.previous.tokens if facts.previous else 0), usage.input_tokens)
    again = _cost_between(missed_from, missed_to, usage, prices)
    expired = bool(miss and miss.cause == "pause")
    return Spend(
        prompt_and_tools=cost(0, head),
        history=cost(head, old) + sum(_input_cost(part, prices) for part in usage.besides),
        new_text=cost(old, usage.input_tokens),
        output=usage.billed.output_tokens * prices.output,
        expired_cache=again * expired,
        broken_cache=again * (not expired),
    )


def _levers(
    facts: Facts, prices: Prices, scale: float, head: float, miss: Miss | None
) -> tuple[defaultdict[str, float], defaultdict[str, float]]:
    """From what was paid back to the direct request, one lever at a time, so that they add up to the difference."""
    usage, caching, previous, shape = facts.usage, facts.caching, facts.previous, facts.shape
    gains, stakes = defaultdict[str, float](float), defaultdict[str, float](float)
    write = prices.cache_write_long if caching.own_lifetime > SHORT else prices.cache_write
    rescued = _rescued(facts, head)
    outlived = previous is not None and facts.at - previous.at > previous.lifetime
    gains["refreshes" if outlived else "lifetime"] = rescued * (write - prices.cache_read)
    if caching.lifetime > max(caching.own_lifetime, SHORT):
        stakes["lifetime"] = usage.long_write_tokens * (prices.cache_write_long - prices.cache_write)
    read = usage.cache_read_tokens - rescued
    text, tools = shape.text_removed * scale, shape.tools_removed * scale
    if caching.marks == "ours":
        gains["marks"] = read * (prices.input - prices.cache_read)
        stakes["marks"] = (usage.cache_write_tokens + rescued) * (prices.cache_write - prices.input)
        gains["text"], gains["tools"] = text * prices.input, tools * prices.input
        return gains, stakes
    fresh = write if usage.cache_write_tokens or rescued else prices.input
    if previous and miss and miss.cause == "tersely":
        stakes["text"] = miss.tokens * (fresh - prices.cache_read)
        read += miss.tokens
    # Removed text would have been read from the cache as far as the text around it was.
    old, around = (previous.shape.text_removed * scale, previous.cached) if previous else (text, usage.input_tokens)
    cached = min(old, text) * min(read / max(around, 1), 1) if around else 0
    cached = text if read >= usage.input_tokens else cached
    gains["text"] = cached * prices.cache_read + (text - cached) * fresh
    gains["tools"] = tools * (prices.cache_read if read else fresh)
    return gains, stakes


def _rescued(facts: Facts, head: float) -> float:
    """Tokens that were read from an entry which, without us, would have lapsed."""
    previous, own = facts.previous, facts.caching.own_lifetime or SHORT
    if not previous or facts.at - previous.at <= own or not (facts.refreshes or previous.lifetime > own):
        return 0
    return max(min(facts.usage.cache_read_tokens, previous.cached) - head * facts.head_was_warm, 0)
