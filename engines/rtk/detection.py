"""Picks the filters that agree with a command and its output."""

from dataclasses import replace

from ...config.regex import AnyOf
from ...config.rtk import RtkConfig
from ...filters.failures import shows_failure
from ...filters.filter import Filter
from ...filters.selection import FALLBACK, Catalogue
from ...filters.terminal import as_displayed
from ..tools.actions import Action
from ..tools.commands import Origin
from ..tools.shapes import holds_diff, looks_numbered

_TOOL_FILTERS = {"search": "shell-grep", "listing": "shell-find"}
_MOST_CANDIDATES = 8
_TRACEBACK = AnyOf([r"(?m)^Traceback \(most recent|^\s+at \S.*:\d+\)?$|panicked at|^goroutine \d+ \["])


def candidates(text: str, action: Action, catalogue: Catalogue, config: RtkConfig) -> list[Filter]:
    """The first custom filter that fits; failing that, every built-in that does, best first."""
    command = action.command
    if action.kind in _TOOL_FILTERS:
        chosen = catalogue.allowed(_TOOL_FILTERS[action.kind], config)
        return [chosen] if chosen and chosen.builtin else []
    if action.kind != "shell" and action.tool:
        return []
    origin = command.origin if command else Origin()
    if not origin.protected and (holds_diff(text) or (not command and looks_numbered(text))):
        origin = replace(origin, protected=True)
    found: list[Filter] = []
    if not command or origin.commands:
        found = _agreeing(origin, as_displayed(text), catalogue, config, custom=action.kind == "shell")
    if found and not found[0].builtin:
        return [] if action.does("selected") else found
    if origin.protected or (action.does("search") and not action.only("search", "listing")):
        return []
    fallback = catalogue.allowed(FALLBACK, config) if action.kind == "shell" else None
    return found[:_MOST_CANDIDATES] or ([fallback] if fallback else [])


def _agreeing(origin: Origin, text: str, catalogue: Catalogue, config: RtkConfig, *, custom: bool) -> list[Filter]:
    custom = custom and bool(catalogue.custom) and config.custom_filters_enabled
    named = [catalogue.named_by(command) for command in origin.commands]
    by_shape = not origin.protected and (origin.opaque or not origin.commands)
    signed = catalogue.signed_in(text) if by_shape or custom else set[Filter]()
    builtins = set[Filter]()
    if not origin.protected:
        builtins = {item for item in set[Filter]().union(*named) if item.builtin and item.recognises(text, ())}
    if by_shape:
        builtins |= {item for item in signed if not any(item.declines(command) for command, _ in origin.commands)}
    if custom:
        types = _output_types(builtins | signed, text)
        for item in catalogue.custom:
            if _fits(item, origin, named) and catalogue.allowed(item.id, config) and item.recognises(text, types):
                return [item]
    allowed = [item for item in catalogue.ranked(builtins) if catalogue.allowed(item.id, config)]
    # A stack trace, a hunk or JSON inside a tool's output is that tool's.
    return [item for item in allowed if item.spec.category != "generic" and item.spec.output != "diff"] or allowed


def _fits(custom: Filter, origin: Origin, named: list[set[Filter]]) -> bool:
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
