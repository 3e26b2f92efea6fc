"""Settings for the provider's prompt cache, and prices."""

from typing import Annotated

from pydantic import Field

from .model import Model

Price = Annotated[float, Field(ge=0, le=100_000)]


class PriceOverride(Model):
    """US dollars for a million tokens. What is left out comes from the price data, or follows from `input`."""

    input: Price | None = None
    output: Price | None = None
    cache_read: Price | None = None
    cache_write: Price | None = None
    cache_write_long: Price | None = None


class CacheConfig(Model):
    marks: bool = Field(default=True, description="Add cache marks for Claude where the client sends none.")
    refresh: bool = Field(default=True, description="Send requests of tersely's own that keep a cache entry alive.")
    lifetime: bool = Field(default=True, description="Ask for an hour's lifetime where that is expected to cost less.")
    aging: bool = Field(default=True, description="Price checkpoints by the model and the cache's state.")
    ledger: bool = Field(default=True, description="Keep each key's balance. Without it nothing is staked.")
    list_prices: bool = Field(default=True, description="Take prices from the bundled price data.")
    prices: dict[str, PriceOverride] = Field(
        default={},
        description="By model name or glob: `input`, `output`, `cacheRead`, `cacheWrite` and `cacheWriteLong`, "
        "in US dollars for a million tokens.",
    )
