"""Token counts in o200k, from a vocabulary that ships in the tokenizer's wheel."""

import re
from functools import cache

from splintr import AnyTokenizer, Tokenizer

_SURROGATE = re.compile("[\ud800-\udfff]")
# The tokenizer holds the GIL, so a long text is counted in pieces and other threads get their turn.
_PIECE = 1 << 17
_HEAD = 100
_LINE_START = re.compile(r"\n[ \t]*[^\s/]")  # no token reaches across such a line break


@cache
def tokenizer() -> AnyTokenizer:
    return Tokenizer.from_pretrained("o200k_base")


def count_tokens(text: str) -> int:
    total = start = 0
    while len(text) - start > _PIECE:
        end = text.rfind("\n", start + _PIECE // 2, start + _PIECE) + 1 or start + _PIECE
        total += _count(text[start:end])
        start = end
    return total + _count(text[start:])


def tokens_saved_in_head(before: str, after: str) -> int | None:
    """What a change saves, without counting all that follows it. None unless it lies in the first lines."""
    found = _LINE_START.search(after, _HEAD, 4 * _HEAD)
    if not (found and before.endswith(tail := after[found.start() :])):
        return None
    return count_tokens(before[: len(before) - len(tail) + 1]) - count_tokens(after[: found.start() + 1])


def _count(text: str) -> int:
    try:
        return len(tokenizer().encode_flat(text)) // 4  # four bytes a token
    except UnicodeEncodeError:
        return _count(_SURROGATE.sub("\ufffd", text))
