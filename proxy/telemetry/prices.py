"""List prices, from the data that ships in genai-prices, under the user's own. Nothing is fetched."""

import re
import time
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ...config.cache import CacheConfig

_VENDOR = re.compile(r"^(?:[a-z-]+\.)+")  # as in us.anthropic.claude-…
_CLAUDE = re.compile(r"claude|opus|sonnet|haiku|fable", re.IGNORECASE)
_MILLION, _HOUR = 1_000_000, 3600
_DEFAULTS = CacheConfig()


class Prices(NamedTuple):
    """US dollars a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_long: float  # Claude's hour, or OpenAI's twelve


# For a model of Claude's that the data lacks. They decide what is staked, and are never reported as money.
USUAL_CLAUDE_PRICES = Prices(*(3 * share / _MILLION for share in (1, 5, 0.1, 1.25, 2)))


def is_claude(name: str) -> bool:
    return _CLAUDE.search(name) is not None


def prices_of(
    model: str, config: CacheConfig = _DEFAULTS, *, tokens: int = 0, provider: str = "", at: float | None = None
) -> Prices | None:
    """Those of a prompt with this many `tokens`, since a tier's prices apply to the whole request."""
    hour = int(time.time() if at is None else at) // _HOUR
    tiers = _listed(model, provider, hour) if config.list_prices else ()
    listed = next((prices for start, prices in tiers if tokens > start or not start), None)
    patterns = (model,) if model in config.prices else config.prices
    if (
        own := next((config.prices[name] for name in patterns if name == model or fnmatchcase(model, name)), None)
    ) is None:
        return listed
    given = {name: value / _MILLION for name, value in own if value is not None}
    if "input" in given:
        shares = (
            listed if listed and listed.input else USUAL_CLAUDE_PRICES if is_claude(model) else Prices(1, 0, 1, 1, 1)
        )
        listed = Prices(*(given["input"] * share / shares.input for share in shares))
    return listed._replace(**given) if listed else None


@cache
def price_data() -> Any:
    from genai_prices.data_snapshot import get_snapshot  # it takes a fifth of a second

    return get_snapshot()


@lru_cache(maxsize=1024)
def _listed(model: str, provider: str, hour: int) -> tuple[tuple[int, Prices], ...]:
    """From the highest tier down, each with the size at which it starts."""
    if (info := _model_info(model, provider)) is None:
        return ()
    stated = vars(info.get_prices(datetime.fromtimestamp(hour * _HOUR, UTC)))
    starts = {0, *(tier.start for price in stated.values() for tier in getattr(price, "tiers", ()))}
    return tuple((start, _tier(stated, start, model)) for start in sorted(starts, reverse=True))


@lru_cache(maxsize=1024)
def _model_info(model: str, provider: str) -> Any:
    bare = model.rpartition("/")[2]
    for seller in dict.fromkeys((provider or None, None)):
        for name in dict.fromkeys((model, bare, _VENDOR.sub("", bare))):
            try:
                return price_data().find_provider_model(name, None, seller, None)[1]
            except LookupError:
                continue
    return None


def _tier(stated: dict[str, Any], start: int, model: str) -> Prices:
    def price(name: str, otherwise: float) -> float:
        if (value := stated.get(f"{name}_mtok")) is None:
            return otherwise
        reached = [tier.price for tier in getattr(value, "tiers", ()) if tier.start <= start]
        return float(reached[-1] if reached else getattr(value, "base", value)) / _MILLION

    plain = price("input", 0)
    write = price("cache_write", 1.25 * plain if is_claude(model) else plain)
    long = price("cache_write_1h", 2 * plain if is_claude(model) else 2 * write if write > plain else write)
    return Prices(plain, price("output", 0), price("cache_read", plain), write, long)
