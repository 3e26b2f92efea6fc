"""One key's books: what each lever saved and cost, and how its conversations pause. Every item is a sum."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

from ..telemetry.rows import Savings
from ..telemetry.totals import UNITS_A_DOLLAR, units
from .costs import Bill, Facts
from .policy import BINS, Habits, Pauses, Waiting, bin_of

HABIT = "habit:"  # begins the items that fade, so that a key's recent pauses count most
_TRUSTED_SHARE = 0.95  # of savings that rest on our own token counts


class Account:
    def __init__(self, items: Mapping[str, int] | None = None) -> None:
        self.items = Counter(items or {})

    def gained(self, lever: str) -> float:
        return self.items[f"gained:{lever}"] / UNITS_A_DOLLAR

    def staked(self, lever: str) -> float:
        return self.items[f"staked:{lever}"] / UNITS_A_DOLLAR

    @property
    def balance(self) -> float:
        """US dollars that may be staked."""
        doubt = (1 - _TRUSTED_SHARE) * (self.gained("text") + self.gained("tools"))
        return sum(self.gained(lever) - self.staked(lever) for lever in Savings.model_fields) - doubt

    @property
    def habits(self) -> Habits:
        items = self.items
        pauses = {
            kind: Pauses(items[f"{HABIT}{kind}"], tuple(items[f"{HABIT}{kind}:{at}"] for at in range(BINS)))
            for kind in get_args(Waiting)
            if items[f"{HABIT}{kind}"]
        }
        return Habits(pauses, items[f"{HABIT}new"], items[f"{HABIT}carried"])

    def stake(self, lever: str, dollars: float) -> None:
        self.items[f"staked:{lever}"] += units(dollars)

    def enter(self, bill: Bill) -> None:
        for lever, dollars in bill.gains.items():
            self.items[f"gained:{lever}"] += units(dollars)
        for lever, dollars in bill.stakes.items():
            self.stake(lever, dollars)

    def learn(self, facts: Facts) -> None:
        """A request ends the pause before it, and begins one."""
        previous, tokens = facts.previous, facts.usage.input_tokens
        self.items[f"{HABIT}{facts.waiting}"] += 1
        if previous and (at := bin_of(facts.at - previous.at)) is not None:
            self.items[f"{HABIT}{previous.waiting}:{at}"] += 1
        self.items[f"{HABIT}new"] += max(tokens - (previous.tokens if previous else 0), 0)
        self.items[f"{HABIT}carried"] += tokens
