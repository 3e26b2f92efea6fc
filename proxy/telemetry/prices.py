"""List prices, from the data that ships in genai-prices. Nothing is fetched."""

import re
from functools import lru_cache
from typing import NamedTuple

_SAMPLE = 1000  # tokens; few enough to stay in the first tier
_VENDOR = re.compile(r"^(?:[a-z-]+\.)+")  # as in us.anthropic.claude-…


class Prices(NamedTuple):
    """US dollars a token."""

    input: float
    cache_read: float
    cache_write: float


@lru_cache(maxsize=1024)
def prices_of(model: str) -> Prices | None:
    from genai_prices import Usage, calc_price  # slow and large, and only reports need it

    usages = ({}, {"cache_read_tokens": _SAMPLE}, {"cache_write_tokens": _SAMPLE})
    bare = model.rpartition("/")[2]
    for name in dict.fromkeys((model, bare, _VENDOR.sub("", bare))):
        try:
            costs = [calc_price(Usage(input_tokens=_SAMPLE, **usage), name).input_price for usage in usages]
        except LookupError:
            continue
        return Prices(*(float(cost) / _SAMPLE for cost in costs))
    return None
