"""The filters in force, indexed by the commands that they name and by their signatures."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Literal

from ..config.model import Model
from ..config.regex import AnyOf
from ..config.rtk import RtkConfig
from .filter import Filter, FilterSource

FALLBACK = "generic-output"
_LONGEST_REMEMBERED = 500


class Diagnostic(Model):
    source: FilterSource
    path: str
    level: Literal["warning", "error"]
    message: str


class _Index:
    """Finds in one pass the filters that own a matching pattern."""

    def __init__(self, owned: Iterable[tuple[Filter, str]]) -> None:
        pairs = list(owned)
        self._owners = [owner for owner, _ in pairs]
        self._patterns = AnyOf([pattern for _, pattern in pairs], ignore_case=True)

    def __call__(self, text: str) -> set[Filter]:
        return {self._owners[position] for position in self._patterns.which(text)}


class Catalogue:
    def __init__(self, filters: Sequence[Filter], diagnostics: Sequence[Diagnostic] = ()) -> None:
        """`filters` come in order of precedence; of two with one id, the first counts."""
        self.by_id: dict[str, Filter] = {}
        for candidate in filters:
            self.by_id.setdefault(candidate.id, candidate)
        self.filters = list(self.by_id.values())
        self.diagnostics = list(diagnostics)
        self.custom = [candidate for candidate in self.filters if not candidate.builtin]
        self._named_lately = lru_cache(maxsize=256)(self._named)
        self._rank = {candidate: rank for rank, candidate in enumerate(self.filters)}

    def allowed(self, filter_id: str, config: RtkConfig) -> Filter | None:
        if filter_id in config.disabled_filters or (config.enabled_filters and filter_id not in config.enabled_filters):
            return None
        return self.by_id.get(filter_id)

    def named_by(self, command: tuple[str, str]) -> frozenset[Filter]:
        """The filters for a command, given as normalised and as written."""
        return self._named_lately(command) if len(command[1]) < _LONGEST_REMEMBERED else self._named(command)

    def _named(self, command: tuple[str, str]) -> frozenset[Filter]:
        normalised, written = command
        found = self._by_command(normalised)
        if written != normalised:
            found |= self._by_command(written)
        return frozenset([candidate for candidate in found if not candidate.declines(normalised)])

    def signed_in(self, text: str) -> set[Filter]:
        """The built-ins whose signature is in the text."""
        return self._by_signature(text)

    def ranked(self, filters: Iterable[Filter]) -> list[Filter]:
        return sorted(filters, key=self._rank.__getitem__)

    def warm(self) -> None:
        self._by_command("")
        self._by_signature("")

    @cached_property
    def _by_command(self) -> _Index:
        return _Index((owner, pattern) for owner in self.filters for pattern in owner.command_patterns())

    @cached_property
    def _by_signature(self) -> _Index:
        builtins = (owner for owner in self.filters if owner.builtin)
        return _Index((owner, f"(?m){shape}") for owner in builtins for shape in owner.spec.match.signatures)
