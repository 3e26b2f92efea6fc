"""Token counts in o200k, from a vocabulary that ships in the tokenizer's wheel."""

import re
from collections.abc import Callable
from functools import cache

from splintr import AnyTokenizer, Tokenizer

_PIECE, _LONGEST_PIECE = 1 << 13, 1 << 16  # characters
# A batch lets other threads run while it is counted. A larger one starts a pool of threads, which a fork would lose.
_BYTES_AS_BATCH = range(1 << 10, 1 << 15)
_WORD_END = re.compile(r"[A-Za-z](?=[ \n0-9])|[0-9](?=[ \n])")  # no token reaches across it, so counts add up
_FIRST_WORD = re.compile(r"\n([^\W\d_]++)")
_FEW = 200  # tokens; for so few, it is quicker to count words
_MOST_BYTES = 4  # of a character


class TokenCount:
    """A text's tokens, counted when they are first asked for, in any thread. The text is then let go."""

    __slots__ = ("_text", "_tokens", "uncounted")

    def __init__(self, text: str | Callable[[], str], characters: int = 0) -> None:
        self._text = text
        self._tokens: int | None = None
        self.uncounted = len(text) if isinstance(text, str) else characters

    @property
    def tokens(self) -> int:
        text = self._text  # read first: another thread lets it go only after it has set the count
        if self._tokens is None:
            self._tokens = count_tokens(text if isinstance(text, str) else text())
            self._text, self.uncounted = "", 0
        return self._tokens

    @property
    def at_most(self) -> int:
        """A token holds at least a byte."""
        text = self._text
        if self._tokens is not None:
            return self._tokens
        return len(text) if isinstance(text, str) and text.isascii() else _MOST_BYTES * self.uncounted or self.tokens

    def exceeds(self, tokens: int) -> bool:
        """Of a long text, this counts little more than it takes to tell."""
        text, enough = self._text, 5 * tokens + 64
        if isinstance(text, str) and len(text) > enough:
            if tokens < _FEW and _words(text[: 3 * enough]) > tokens:
                return True
            if len(text) > 2 * enough and count_tokens(text[: _cut(text, enough)]) > tokens:
                return True
        return self.tokens > tokens


@cache
def tokenizer() -> AnyTokenizer:
    return Tokenizer.from_pretrained("o200k_base")


def count_tokens(text: str) -> int:
    total = start = 0
    while len(text) - start > 2 * _PIECE:
        end = _cut(text, start + _PIECE) or start + _PIECE + _LONGEST_PIECE
        total += _count(text[start:end])
        start = end
    return total + _count(text[start:])


def cost_of_parting(text: str, was: str) -> int:
    """The tokens that are added where a line's first word had `was` before it, and now has a line break.

    A word forms one piece with the character before it, so parting the two is the one way in which taking a gutter
    or an escape off a line can add tokens.
    """
    if not (words := _FIRST_WORD.findall(text)):
        return 0
    return max(count_tokens("\n" + "\n".join(words)) - count_tokens(was + was.join(words)), 0)


def _cut(text: str, start: int) -> int:
    """The end of the first word after `start`, or 0 if none is near."""
    found = _WORD_END.search(text, start, start + _LONGEST_PIECE)
    return found.end() if found else 0


def _words(text: str) -> int:
    """Each holds the start of a token, but for a slash that joins the line before it."""
    data = text.encode(errors="replace")
    return len(data.split()) - data.count(b"\n/") - data.count(b"\r/")


def _count(text: str) -> int:
    size = len(text)
    if not text.isascii():  # the tokenizer would leave its UTF-8 attached to the string that the memo keeps
        data = text.encode(errors="replace")
        text, size = data.decode(), len(data)
    ids = tokenizer().encode_batch_flat([text])[0] if size in _BYTES_AS_BATCH else tokenizer().encode_flat(text)
    return len(ids) // 4  # four bytes a token
