"""The filters in force, and which of them agree with a command and its output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..config.model import Model
from ..config.regex import AnyOf
from ..config.rtk import RtkConfig
from .failures import shows_failure
from .filter import Filter, Source
from .shorten import FALLBACK

_TRACEBACK = AnyOf([r"(?m)^Traceback \(most recent|^\s+at \S.*:\d+\)?$|panicked at|^goroutine \d+ \["])


class Diagnostic(Model):
    source: Source
    path: str
    level: Literal["warning", "error"]
    message: str


@dataclass(frozen=True, slots=True)
class Origin:
    """What is known of the commands behind an output."""

    commands: tuple[tuple[str, str], ...] = ()  # each as normalised and as written
    opaque: bool = False  # one is a script runner, so the output may be any tool's
    protected: bool = False  # one reads a file or prints a diff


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
        self._custom = [candidate for candidate in self.filters if not candidate.builtin]
        self._rank = {candidate: rank for rank, candidate in enumerate(self.filters)}

    def allowed(self, filter_id: str, config: RtkConfig) -> Filter | None:
        if filter_id in config.disabled_filters or (config.enabled_filters and filter_id not in config.enabled_filters):
            return None
        return self.by_id.get(filter_id)

    def named_by(self, command: tuple[str, str]) -> set[Filter]:
        normalised, written = command
        found = self._by_command(normalised)
        if self._custom and written != normalised:
            found |= self._by_command(written)
        return {candidate for candidate in found if not candidate.declines(normalised)}

    def agreeing(self, origin: Origin, text: str, config: RtkConfig, *, custom: bool = True) -> list[Filter]:
        """The first custom filter that fits; failing that, every built-in that does, best first."""
        named = [self.named_by(command) for command in origin.commands]
        by_command = set[Filter]().union(*named)
        builtins = [] if origin.protected else self._builtins(origin, by_command, text)
        if custom and self._custom and config.custom_filters_enabled:
            types = _output_types({*builtins, *self._by_signature(text)}, text)
            for candidate in self._custom:
                match = candidate.spec.match
                # Its rules reach every line, so it must name each command that prints; a read, even if it names none.
                if origin.protected or (origin.commands and match.commands):
                    fits = bool(named) and all(candidate in found for found in named)
                else:
                    fits = bool(match.patterns or match.output_types)
                if fits and self.allowed(candidate.id, config) and candidate.recognises(text, types):
                    return [candidate]
        allowed = [candidate for candidate in builtins if self.allowed(candidate.id, config)]
        # A stack trace, a hunk or JSON inside a tool's output is that tool's.
        return [item for item in allowed if item.spec.category != "generic" and item.spec.output != "diff"] or allowed

    def _builtins(self, origin: Origin, by_command: set[Filter], text: str) -> list[Filter]:
        found = {candidate for candidate in by_command if candidate.builtin and candidate.recognises(text, ())}
        if (origin.opaque or not origin.commands) and (signed := self._by_signature(text)):
            found |= {
                candidate
                for candidate in signed
                if not any(candidate.declines(command) for command, _ in origin.commands)
            }
        return sorted(found, key=self._rank.__getitem__)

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


def _output_types(builtins: set[Filter], text: str) -> list[str]:
    types = [candidate.id for candidate in builtins] or [FALLBACK]
    if any(candidate.spec.category == "test" for candidate in builtins) and shows_failure(text):
        types.append("test-failure")
    if _TRACEBACK.search(text):
        types.append("error-traceback")
    return types
