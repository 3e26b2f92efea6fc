"""The gate that every filter passes. It runs no command."""

import re
from collections.abc import Iterable, Iterator
from typing import Self

from ..config.errors import InvalidInput
from ..config.model import Report
from .builtin import builtin_catalogue
from .failures import shows_failure
from .filter import Filter
from .lines import joined, split_lines
from .selection import Catalogue, Diagnostic
from .shadowing import shadow_warning
from .terminal import as_displayed

_WORD = re.compile(r"[^\s/'\"(]+")
_LONGEST_COMMAND = 500


class InlineResult(Report):
    filter_id: str
    test_name: str
    passed: bool
    actual: str
    expected: str


class Verdict(Report):
    passed: bool
    outcomes: list[InlineResult]
    filters_without_tests: list[str]
    diagnostics: list[Diagnostic]

    @classmethod
    def of(cls, filters: list[Filter], diagnostics: list[Diagnostic]) -> Self:
        outcomes = list(inline_outcomes(filters))
        return cls(
            passed=all(outcome.passed for outcome in outcomes) and all(d.level != "error" for d in diagnostics),
            outcomes=outcomes,
            filters_without_tests=[item.id for item in filters if not item.spec.tests],
            diagnostics=diagnostics,
        )


def verify(catalogue: Catalogue) -> Verdict:
    diagnostics = list(catalogue.diagnostics)
    sound = []
    for item in catalogue.filters:
        try:
            item.check()
            problems = list(_problems(item))
            sound.append(item)
        except InvalidInput as error:
            problems = [str(error)]
        level = "error" if item.builtin else "warning"
        diagnostics += [
            Diagnostic(source=item.source, path=item.path, level=level, message=f"filter {item.id}: {problem}")
            for problem in problems
        ]
    return Verdict.of(sound, diagnostics)


def inline_outcomes(filters: Iterable[Filter]) -> Iterator[InlineResult]:
    for item in filters:
        for test in item.spec.tests:
            actual, expected = joined(item.run(test.input)).rstrip("\n"), test.expected.rstrip("\n")
            yield InlineResult(
                filter_id=item.id, test_name=test.name, passed=actual == expected, actual=actual, expected=expected
            )


def _problems(item: Filter) -> Iterator[str]:
    """The rules are all that a filter can get wrong: `minimal` runs none, and rtk sends nothing that has grown."""
    if not item.builtin and (shadows := shadow_warning(item, builtin_catalogue())):
        yield shadows
    for test in item.spec.tests:
        if test.command and not _applies(item, test.command, as_displayed(test.input)):
            yield f"test {test.name!r} would not be given to this filter: check its command against `match`"
        failures = [line for line in split_lines(as_displayed(test.input)) if shows_failure(line)]
        for intensity in ("standard", "aggressive"):
            kept = set(split_lines(as_displayed(joined(item.run(test.input, aggressive=intensity == "aggressive")))))
            if lost := next((line for line in failures if line not in kept), None):
                yield f"test {test.name!r} loses {lost!r} at {intensity}"


def _applies(item: Filter, command: str, output: str) -> bool:
    """Wrappers and folders are taken off before a filter sees a command, so it may start at any word."""
    alone, match = Catalogue([item]), item.spec.match
    endings = [command[word.start() :] for word in _WORD.finditer(command[:_LONGEST_COMMAND])]
    named = not match.commands or any(alone.named_by((ending, ending)) for ending in endings)
    signed = bool(alone.signed_in(output)) and not item.declines(command)
    return signed or (named and item.recognises(output, match.output_types))
