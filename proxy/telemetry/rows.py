"""What is stored of a request. A row holds no message text; a field that older rows lack has a default."""

from typing import Literal

from pydantic import Field

from ...config.model import Report
from ...engines.pipeline.stats import Stats

MissCause = Literal["pause", "tools", "system-prompt", "model", "edited-message", "compaction", "tersely", "unknown"]


class ProviderUsage(Report):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


class Spend(Report):
    """US dollars, by cause."""

    history: float = 0
    new_text: float = 0
    prompt_and_tools: float = 0
    output: float = 0
    expired_cache: float = 0
    broken_cache: float = 0
    refreshes: float = 0

    @property
    def total(self) -> float:
        return sum(vars(self).values())


class Savings(Report):
    """US dollars against going direct, by lever, after what each cost."""

    text: float = 0
    tools: float = 0
    marks: float = 0
    lifetime: float = 0
    refreshes: float = 0

    @property
    def total(self) -> float:
        return sum(vars(self).values())


class Cost(Report):
    spent: Spend
    saved: Savings
    at_list_prices: bool = Field(default=False, description="A subscription paid, so no token was billed as such.")


class Miss(Report):
    """Text that the provider had cached, and billed as new."""

    cause: MissCause
    tokens: int


class RequestRow(Report):
    id: str
    at: float
    method: str
    route: str
    model: str
    combo: str
    source: str
    status: int  # 0 if the client left before the upstream answered
    problem: str
    seconds: float
    stats: Stats | None
    usage: ProviderUsage | None
    is_refresh: bool = Field(default=False, description="tersely sent it, to keep a cache entry alive.")
    conversation: str = ""
    key: str = Field(default="", description="A salted hash of the credential that paid.")
    agent: str = ""
    project: str = ""
    pause_seconds: float | None = Field(default=None, description="Since the conversation's last request began.")
    miss: Miss | None = None
    cost: Cost | None = Field(default=None, description="Unless the reply stated no usage, or no price is known.")

    @property
    def broke(self) -> bool:
        """Whether the reply began well and was cut off."""
        return 200 <= self.status < 300 and "broke" in self.problem
