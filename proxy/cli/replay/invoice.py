"""The sums of one pass over the requests."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ...cache.costs import Bill
from .requests import MeasuredRequest


class Invoice:
    """Money is in US dollars, and only for the requests whose model has a price."""

    def __init__(self) -> None:
        self.requests = self.refreshes = self.subscription_requests = 0
        self.assumed_api_key_requests = 0  # to Claude, where nothing says who paid
        self.unpriced = Counter[str]()  # requests, by model
        self.usage = [0, 0, 0, 0]  # the first fields of `Usage`
        self.spent = 0.0
        self.by_cause = defaultdict[str, float](float)
        self.by_agent = defaultdict[str, float](float)
        self.by_model = defaultdict[str, float](float)
        self.by_miss = defaultdict[str, float](float)
        self.misses, self.missed_tokens = Counter[str](), Counter[str]()
        self.by_tool_token = defaultdict[tuple[str, int], float](float)  # by agent and the tools' checksum
        self.saved_by_lever = defaultdict[str, float](float)

    def add_direct(self, request: MeasuredRequest, bill: Bill, spent: float) -> None:
        self.spent += spent
        self.by_agent[request.agent] += spent
        self.by_model[request.model] += spent
        self.by_tool_token[request.agent, request.tools_checksum] += bill.head_price
        for cause, dollars in vars(bill.spent).items():
            self.by_cause[cause] += dollars
        if bill.miss:
            self.misses[bill.miss.cause] += 1
            self.missed_tokens[bill.miss.cause] += bill.miss.tokens
            self.by_miss[bill.miss.cause] += bill.spent.expired_cache + bill.spent.broken_cache

    def add_proxied(self, bill: Bill, spent: float, direct: float) -> None:
        """A bill has to guess what going direct would have cost. Here that is known, and corrects its largest gain."""
        self.spent += spent
        for lever, dollars in bill.gains.items():
            self.saved_by_lever[lever] += dollars
        for lever, dollars in bill.stakes.items():
            self.saved_by_lever[lever] -= dollars
        guessed = sum(bill.gains.values()) - sum(bill.stakes.values())
        largest = max(("text", *bill.gains), key=lambda lever: bill.gains.get(lever, 0))
        self.saved_by_lever[largest] += direct - spent - guessed

    def add_refresh(self, cost: float) -> None:
        self.refreshes += 1
        self.spent += cost
        self.saved_by_lever["refreshes"] -= cost


@dataclass(slots=True)
class ReplaySums:
    recorded: Invoice = field(default_factory=Invoice)  # from the provider's usage
    estimated: Invoice = field(default_factory=Invoice)  # where there is none
    conversations: int = 0
    tokens: int = 0  # of input, by our own count
    repeated_tokens: int = 0
    first_at: float = 0
    last_at: float = 0
