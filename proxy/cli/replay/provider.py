"""What the provider would have counted for a request that went through the proxy, from what it did count."""

from typing import NamedTuple

from ...cache.policy import SHORT
from ...protocols.usage import Usage
from ...telemetry.exchange import Caching


class RemovedTokens(NamedTuple):
    """In the provider's count."""

    tools: float
    old_text: float  # from the messages that the request before held too
    text: float  # from all


def tokens_left(direct: Usage, removed: RemovedTokens) -> int:
    return max(direct.input_tokens - round(removed.tools + removed.text), 0)


def still_read(direct: Usage, removed: RemovedTokens, head: float, old: int) -> int:
    """What is left of the tokens that were read from the cache. The messages of the request before end at `old`."""
    read = direct.cache_read_tokens
    tools = removed.tools * _share(read, 0, head)
    text = removed.old_text * _share(read, head, old)
    text += max(removed.text - removed.old_text, 0) * _share(read, max(head, old), direct.input_tokens)
    return max(read - round(tools + text), 0)


def _share(read: int, start: float, end: float) -> float:
    """Of the tokens from `start` to `end`, those that lie within the first `read`."""
    return min(max(read - start, 0) / max(end - start, 1), 1)


def usage_through_proxy(direct: Usage, caching: Caching, tokens: int, read: int, marked: int | None = None) -> Usage:
    """`marked` is where our own last cache mark stands."""
    read = min(read, tokens)
    if marked is not None:
        written = max(marked - read, 0)
    elif caching.marks == "client" or direct.cache_write_tokens:
        written = max(tokens - read - max(direct.input_tokens - direct.cached_tokens, 0), 0)
    else:
        written = 0
    if caching.lifetime > SHORT and not (caching.own_lifetime > SHORT and direct.cache_write_tokens):
        long = written
    else:
        long = written * direct.long_write_tokens // max(direct.cache_write_tokens, 1)
    return Usage(tokens, direct.output_tokens, read, written, long, direct.besides)
