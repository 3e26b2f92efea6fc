"""Picks the filters that agree with a command and its output."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...config.regex import AnyOf
from ...config.rtk import RtkConfig
from ...filters.failures import shows_failure
from ...filters.filter import Filter
from ...filters.lines import split_lines
from ...filters.selection import FALLBACK, Catalogue
from ...filters.terminal import as_displayed
from ..tools.actions import Action
from ..tools.commands import Origin
from ..tools.shapes import holds_diff, looks_numbered
from .chains import Scope, guessed_scope, scopes_of
from .relayed import is_relayed, without_prefixes

_TOOL_FILTERS = {"search": "shell-grep", "listing": "shell-find"}
_MOST_CANDIDATES = 8
_FEWEST_TO_GUESS_FROM = 12  # lines
_GUESSED_CATEGORIES = ("test", "build", "package", "docker", "git")
_TRACEBACK = AnyOf([r"(?m)^Traceback \(most recent|^\s+at \S.*:\d+\)?$|panicked at|^goroutine \d+ \["])


@dataclass(slots=True)
class Detected:
    scopes: Sequence[Scope]  # one custom filter, or every built-in that fits, best first
    relayed: Sequence[Scope] = ()  # built-ins for the tools whose lines stand behind a prefix
    bare: Sequence[str] = ()  # the output's lines without those prefixes
    guessed: bool = False  # the command told nothing
    filters: list[Filter] = field(init=False)

    def __post_init__(self) -> None:
        self.filters = [scope.filter for scope in self.scopes]


class Detector:
    def __init__(self, catalogue: Catalogue, config: RtkConfig) -> None:
        self._catalogue, self._config = catalogue, config
        self._custom = self._allowed(catalogue.custom) if config.custom_filters_enabled else []

    def __call__(self, text: str, action: Action) -> Detected | None:
        command = action.command
        if action.kind in _TOOL_FILTERS:
            return self._builtin(_TOOL_FILTERS[action.kind])
        if action.kind != "shell" and action.tool:
            return None
        origin = command.origin if command else Origin()
        if not self._custom and command and command.kinds == {"search"} and self._config.intensity != "aggressive":
            return self._builtin(_TOOL_FILTERS["search"])  # which stays as it is, whatever it holds
        if not origin.protected and (holds_diff(text) or (not command and looks_numbered(text))):
            origin = replace(origin, protected=True)
        if origin.protected and not self._custom:
            return None
        text = as_displayed(text)
        found = self._agreeing(origin, text, custom=action.kind == "shell") if not command or origin.commands else []
        if found and not found[0].builtin:
            return None if action.does("selected") else Detected([Scope(found[0])])
        if origin.protected or (action.does("search") and not action.only("search", "listing")):
            return None
        scopes = scopes_of(found[:_MOST_CANDIDATES], command, self._catalogue)
        detected = Detected(scopes) if scopes else self.fallback(action)
        if (not command or action.only("run")) and text.count("\n") >= _FEWEST_TO_GUESS_FROM:
            return self._with_guesses(detected, scopes, origin, text)
        return detected

    def _builtin(self, filter_id: str) -> Detected | None:
        chosen = self._catalogue.allowed(filter_id, self._config)
        return Detected([Scope(chosen)]) if chosen and chosen.builtin else None

    def fallback(self, action: Action) -> Detected | None:
        chosen = self._catalogue.allowed(FALLBACK, self._config) if action.kind == "shell" else None
        return Detected([Scope(chosen)]) if chosen else None

    def _with_guesses(self, known: Detected | None, scopes: list[Scope], origin: Origin, text: str) -> Detected | None:
        """Add the tools that only the output gives away: under an unknown command, or behind a prefix."""
        guessed = not any(scope.filter.has_rules or scope.filter.spec.category != "generic" for scope in scopes)
        named = (self._catalogue.named_by((head, head)) for head, _ in origin.commands)
        if not origin.opaque and any(all(item.spec.category == "generic" for item in found) for found in named):
            taken = [scope.filter for scope in scopes]
            if guesses := self._guesses(text, origin, taken):
                known = Detected([*guesses, *scopes] if guessed else [*scopes, *guesses], guessed=guessed)
        if known and is_relayed(text):
            bare = without_prefixes(split_lines(text))
            if relayed := self._guesses("\n".join(bare), origin, known.filters):
                return replace(known, relayed=relayed, bare=bare)
        return known

    def _guesses(self, text: str, origin: Origin, taken: Sequence[Filter]) -> list[Scope]:
        signed = self._allowed(self._catalogue.ranked(self._signed(origin, self._catalogue.signed_in(text))))
        useful = [item for item in signed if item.has_rules and item.spec.category in _GUESSED_CATEGORIES]
        return [guessed_scope(item) for item in useful if item not in taken][:_MOST_CANDIDATES]

    def _agreeing(self, origin: Origin, text: str, *, custom: bool) -> list[Filter]:
        """The first custom filter that fits; failing that, every built-in that does, best first."""
        custom = custom and bool(self._custom)
        named = [self._catalogue.named_by(command) for command in origin.commands]
        by_shape = not origin.protected and (origin.opaque or not origin.commands)
        if not (custom or by_shape or any(named)):
            return []
        signed: set[Filter] = self._catalogue.signed_in(text) if by_shape or custom else set()
        builtins = self._signed(origin, signed) if by_shape else set()
        if not origin.protected:
            builtins.update(item for found in named for item in found if item.builtin and item.recognises(text, ()))
        if custom:
            types = _output_types(builtins | signed, text)
            for item in self._custom:
                if _fits(item, origin, named) and item.recognises(text, types):
                    return [item]
        allowed = self._allowed(self._catalogue.ranked(builtins))
        # A stack trace, a hunk or JSON inside a tool's output is that tool's.
        tools = [item for item in allowed if item.spec.category != "generic" and item.spec.output != "diff"]
        return self._without_wrappers(tools, origin, signed) or tools or allowed

    def _without_wrappers(self, filters: list[Filter], origin: Origin, signed: set[Filter]) -> list[Filter]:
        """The output of `ssh box pytest` is pytest's."""
        if len(filters) < 2:
            return filters
        inner = signed.union(*(self._catalogue.named_by((head, head)) for head, _ in origin.commands))
        return [item for item in filters if item in inner]

    @staticmethod
    def _signed(origin: Origin, signed: set[Filter]) -> set[Filter]:
        return {item for item in signed if not any(item.declines(command) for command, _ in origin.commands)}

    def _allowed(self, filters: Sequence[Filter]) -> list[Filter]:
        return [item for item in filters if self._catalogue.allowed(item.id, self._config)]


def _fits(custom: Filter, origin: Origin, named: list[frozenset[Filter]]) -> bool:
    """Its rules reach every line, so it must name each command that prints; a read, even if it names none."""
    match = custom.spec.match
    if origin.protected or (origin.commands and match.commands):
        return bool(named) and all(custom in found for found in named)
    return bool(match.patterns or match.output_types)


def _output_types(builtins: set[Filter], text: str) -> list[str]:
    types = [item.id for item in builtins] or [FALLBACK]
    if any(item.spec.category == "test" for item in builtins) and shows_failure(text):
        types.append("test-failure")
    if _TRACEBACK.search(text):
        types.append("error-traceback")
    return types
