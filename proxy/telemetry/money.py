"""The one figure that every report gives: what was spent, and what was saved as a share of the whole invoice."""

from typing import Self

from pydantic import Field

from ...config.model import Report
from ...engines.pipeline.stats import percent
from .rows import Savings, Spend
from .totals import UNITS_A_DOLLAR, Totals


class Money(Report):
    spent: float = Field(description="US dollars, with tersely's own requests.")
    saved: float = Field(description="US dollars against going direct, after tersely's own costs.")
    saved_pct: float = Field(description="Of what the invoice would have been: saved / (spent + saved).")
    at_list_prices: bool = Field(description="A subscription paid some or all of it, so not by the token.")

    @classmethod
    def of(cls, spent: float, saved: float, *, at_list_prices: bool = False) -> Self:
        spent, saved = round(spent, 9), round(saved, 9)
        return cls(spent=spent, saved=saved, saved_pct=percent(saved, spent + saved), at_list_prices=at_list_prices)

    def __str__(self) -> str:
        outcome = f"{dollars(abs(self.saved))} {'lost' if self.saved < 0 else 'saved'}"
        aside = ", at list prices" * self.at_list_prices
        return f"{dollars(self.spent)} spent, {outcome} ({abs(self.saved_pct):.1f}% of the invoice){aside}"


def spend_of(totals: Totals) -> Spend:
    return Spend(**{cause: getattr(totals, cause) / UNITS_A_DOLLAR for cause in Spend.model_fields})


def savings_of(totals: Totals) -> Savings:
    return Savings(**{lever: getattr(totals, f"by_{lever}") / UNITS_A_DOLLAR for lever in Savings.model_fields})


def money_of(totals: Totals) -> Money | None:
    """None if no request among them has a known cost."""
    if not totals.priced:
        return None
    return Money.of(spend_of(totals).total, savings_of(totals).total, at_list_prices=totals.at_list_prices > 0)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"{'-' * (amount < 0)}${abs(amount):,.{4 if 0 < abs(amount) < 0.1 else 2}f}"
