"""How often to refresh a cache entry, and how long a lifetime to buy, by expected cost. Pure functions.

All rests on one curve: the share of a key's pauses that last longer than a given time, and the share that never
end. It starts from a cautious prior, which a few of the key's own pauses outweigh.
"""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Literal, NamedTuple

from ..telemetry.prices import Prices

SHORT, LONG = 300, 3600  # Claude's lifetimes, in seconds
MARGIN = 35  # a refresh goes out this long before its entry lapses

# What a conversation waits for: a tool, its user, or a user who has so far asked just one thing.
Waiting = Literal["tool", "user", "first"]

_EDGES = tuple((SHORT - MARGIN) * steps for steps in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64))
BINS = len(_EDGES)
# The prior is worth this many long pauses, and a number of short ones.
_PRIOR_LONG_PAUSES = 4
_PRIOR_SHORT_PAUSES: dict[Waiting, int] = {"tool": 100, "user": 8, "first": 1}
_PRIOR_RETURNING: dict[Waiting, float] = {"tool": 0.8, "user": 0.6, "first": 0.05}
_PRIOR_SPREAD = (0.36, 0.22, 0.12, 0.1, 0.06, 0.05, 0.03, 0.03, 0.01, 0.01, 0.01)
_PRIOR_GROWTH, _PRIOR_CARRIED = 0.05, 1_000_000
_CLEAR_GAIN = 0.9  # an hour is paid for at once, so it must promise to cost less by this factor


class Pauses(NamedTuple):
    """Of one kind. A pause that has not ended, or lasted past the last bin, counts as one that never ends."""

    begun: float = 0
    ended: tuple[float, ...] = (0,) * BINS


class Habits(NamedTuple):
    """What is known of a key's requests."""

    pauses: Mapping[Waiting, Pauses]
    new_tokens: float = 0  # over all its requests: those that each added
    carried_tokens: float = 0  # and those that each held


def bin_of(seconds: float) -> int | None:
    found = bisect_right(_EDGES, seconds)
    return found if found < BINS else None


def refreshes_worth_sending(habits: Habits, waiting: Waiting, lifetime: int, refresh: float, miss: float) -> int:
    """At most, in one pause. `refresh` is what one costs, and `miss` what it costs to write the entry again."""
    costs = _costs(_with_prior(habits, waiting), lifetime, refresh, miss)
    return costs.index(min(costs))


def lifetime_worth_buying(habits: Habits, prices: Prices, *, can_refresh: bool) -> int:
    """Both sides are the expected cost of a request, for each token that it holds."""
    requests = sum(pauses.begun for pauses in habits.pauses.values())
    growth = (habits.new_tokens + _PRIOR_GROWTH * _PRIOR_CARRIED) / (habits.carried_tokens + _PRIOR_CARRIED)

    def expected(lifetime: int, write: float) -> float:
        total = (write - prices.cache_write) * growth
        for waiting, pauses in habits.pauses.items():
            costs = _costs(_with_prior(habits, waiting), lifetime, prices.cache_read, write - prices.cache_read)
            total += pauses.begun / requests * (min(costs) if can_refresh else costs[0])
        return total

    if not any(any(pauses.ended[1:]) for pauses in habits.pauses.values()):  # no one has yet come back from a pause
        return SHORT
    return (
        LONG if expected(LONG, prices.cache_write_long) < _CLEAR_GAIN * expected(SHORT, prices.cache_write) else SHORT
    )


def _with_prior(habits: Habits, waiting: Waiting) -> Pauses:
    own, returning = habits.pauses.get(waiting, Pauses()), _PRIOR_LONG_PAUSES * _PRIOR_RETURNING[waiting]
    prior = (_PRIOR_SHORT_PAUSES[waiting], *(returning * share for share in _PRIOR_SPREAD))
    begun = max(own.begun, sum(own.ended)) + prior[0] + _PRIOR_LONG_PAUSES
    return Pauses(begun, tuple(map(sum, zip(own.ended, prior))))


def _costs(pauses: Pauses, lifetime: int, refresh: float, miss: float) -> list[float]:
    """The expected cost of a pause, for each limit on its refreshes from 0 up."""
    open_at = list(accumulate(pauses.ended, lambda left, ended: left - ended, initial=pauses.begun))

    def lasting(seconds: float) -> float:
        if (at := bin_of(seconds)) is None:
            return open_at[-1]
        start = _EDGES[at - 1] if at else 0
        return open_at[at] - pauses.ended[at] * (seconds - start) / (_EDGES[at] - start)

    costs, refreshing, interval = [], 0.0, lifetime - MARGIN
    for sent in range(_EDGES[-1] // interval + 1):
        refreshing += refresh * lasting(sent * interval) if sent else 0
        costs.append((refreshing + miss * (lasting(sent * interval + lifetime) - open_at[-1])) / pauses.begun)
    return costs
