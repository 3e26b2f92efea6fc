"""One way in which a text went out, with what its notes rely on, and how the journal stores that."""

import hashlib
import json
from compression import zstd
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...config.regex import decoded, encoded

_SHORTEST_DICTIONARY = 8  # zstd's limit


class Note(NamedTuple):
    """A reference within a form."""

    words: str
    source: str  # the name of the text or call that it points at
    hidden: str


@dataclass(frozen=True)
class Form:
    text: str
    is_original: bool = False
    notes: tuple[Note, ...] = ()
    restores: tuple[str, ...] = ()  # earlier notes whose lines this text gives again

    @cached_property
    def mark(self) -> str:
        """Other rows name a form by this. A text as it came needs no row, and has none."""
        return "" if self.is_original else hashlib.sha256(self._serialised()).hexdigest()[:10]

    def packed(self, original: str) -> bytes:
        """Stored as its difference from the original, which every reader has."""
        return zstd.compress(self._serialised(), 1, zstd_dict=_dictionary(original))

    def _serialised(self) -> bytes:
        texts = [self.text, *(part for note in self.notes for part in note)]
        return encoded("".join([json.dumps([list(map(len, texts)), self.restores]), "\n", *texts]))


def as_it_came(text: str) -> Form:
    return Form(text, is_original=True)


def unpacked(packed: bytes, original: str) -> Form:
    header, _, joined = decoded(zstd.decompress(packed, zstd_dict=_dictionary(original))).partition("\n")
    lengths, restores = json.loads(header)
    text, *parts = (joined[start:end] for start, end in pairwise(accumulate(lengths, initial=0)))
    return Form(text, False, tuple(map(Note, parts[::3], parts[1::3], parts[2::3])), tuple(restores))


def _dictionary(original: str) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(encoded(original).ljust(_SHORTEST_DICTIONARY), is_raw=True).as_prefix
