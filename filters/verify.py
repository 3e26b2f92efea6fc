"""The gate that every filter passes. It runs no command."""

from collections.abc import Iterable, Iterator
from typing import Self

from ..config.errors import InvalidInput
from ..config.model import Report
from ..config.rtk import RTK_INTENSITIES, RtkConfig
from .failures import shows_failure
from .filter import Filter, Share
from .lines import joined, split_lines
from .selection import Catalogue, Diagnostic
from .shorten import shorten
from .terminal import as_displayed


class Outcome(Report):
    filter_id: str
    test_name: str
    passed: bool
    actual: str
    expected: str


class Verdict(Report):
    passed: bool
    outcomes: list[Outcome]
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
            problems = list(_broken_promises(item))
            sound.append(item)
        except InvalidInput as error:
            problems = [str(error)]
        level = "error" if item.builtin else "warning"
        diagnostics += [
            Diagnostic(source=item.source, path=item.path, level=level, message=f"filter {item.id}: {problem}")
            for problem in problems
        ]
    return Verdict.of(sound, diagnostics)


def inline_outcomes(filters: Iterable[Filter]) -> Iterator[Outcome]:
    for item in filters:
        for test in item.spec.tests:
            actual, expected = joined(item.run(test.input)).rstrip("\n"), test.expected.rstrip("\n")
            yield Outcome(
                filter_id=item.id, test_name=test.name, passed=actual == expected, actual=actual, expected=expected
            )


def _broken_promises(item: Filter) -> Iterator[str]:
    for test in item.spec.tests:
        before = split_lines(as_displayed(test.input))
        for intensity in RTK_INTENSITIES:
            result = shorten(test.input, [Share(item)], RtkConfig(intensity=intensity)).text
            after = set(split_lines(as_displayed(result)))
            lost = [line for line in before if line not in after and (intensity == "minimal" or shows_failure(line))]
            if len(result) > len(test.input):
                yield f"test {test.name!r} grows at {intensity}"
            if lost:
                yield f"test {test.name!r} loses {lost[0]!r} at {intensity}"
