"""A loaded filter: what it matches, and how it rewrites the lines of an output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..config.regex import AnyOf, command_pattern
from .draft import Draft
from .failures import failing_lines
from .lines import Line, Spare, split_lines
from .rules import CompiledPreserve, CompiledRules, any_line
from .schema import FilterSpec
from .terminal import as_displayed, strip_escapes

FilterSource = Literal["project", "global", "builtin"]


class Filter:
    """Regexes are compiled on first use, since a conversation needs few of the catalogue's."""

    def __init__(self, spec: FilterSpec, source: FilterSource, path: str) -> None:
        self.spec = spec
        self.id = spec.id
        self.source: FilterSource = source
        self.path = path
        self.builtin = source == "builtin"
        self.has_rules = bool(spec.rules.model_fields_set or spec.aggressive)

    def command_patterns(self) -> list[str]:
        return [command_pattern(command) for command in self.spec.match.commands]

    def check(self) -> None:
        """Compile every regex; raise InvalidInput for a bad one."""
        any_line([*self.command_patterns(), *self.spec.match.signatures])
        _ = self._standard, self._aggressive, self._unless, self._shapes, self.preserve

    def declines(self, command: str) -> bool:
        return self._unless.search(command)

    def recognises(self, text: str, output_types: Iterable[str]) -> bool:
        match = self.spec.match
        if not (match.patterns or match.output_types):
            return True
        return self._shapes.search(text) or any(kind in match.output_types for kind in output_types)

    def rules(self, aggressive: bool) -> CompiledRules:
        return self._aggressive if aggressive else self._standard

    def run(self, text: str, *, aggressive: bool = False, spare: Spare | None = None) -> list[Line]:
        """The filter's own output, when all of the text is its command's."""
        if self.builtin:
            texts = split_lines(as_displayed(text))
            return run_builtins(texts, [FilterInput(self, texts, range(len(texts)))], aggressive=aggressive)[0]
        rules = self.rules(aggressive)
        draft = Draft(split_lines((strip_escapes(text) if rules.rules.strip_ansi else text).replace("\r\n", "\n")))
        span = range(len(draft.texts))
        rules.rewrite(draft, span)
        self.preserve.mark(draft, draft.texts)
        if (verdict := rules.verdict(draft)) is not None:
            return [*(line for line in draft.lines() if line.preserved), Line(verdict, stands_for=0)]
        rules.select(draft, draft.texts, span, self.id)
        draft.restore_labels()
        return rules.limited(draft.lines(), spare)

    @cached_property
    def preserve(self) -> CompiledPreserve:
        return CompiledPreserve(self.spec.preserve)

    @cached_property
    def landmarks(self) -> AnyOf:
        """Lines that place this tool in a chain's output. Only a log's `patterns` are particular enough."""
        match = self.spec.match
        return any_line([*match.signatures, *(match.patterns if self.spec.output == "log" else ())])

    @cached_property
    def summaries(self) -> AnyOf:
        return any_line(self.spec.preserve.summary_patterns)

    @cached_property
    def _standard(self) -> CompiledRules:
        return CompiledRules(self.spec.rules)

    @cached_property
    def _aggressive(self) -> CompiledRules:
        return CompiledRules(self.spec.rules.under(self.spec.aggressive)) if self.spec.aggressive else self._standard

    @cached_property
    def _unless(self) -> AnyOf:
        return any_line(self.spec.match.unless_commands)

    @cached_property
    def _shapes(self) -> AnyOf:
        return any_line(self.spec.match.patterns)


@dataclass(frozen=True, slots=True)
class FilterInput:
    filter: Filter
    texts: Sequence[str]  # the output's lines as its tool printed them
    span: Sequence[int]  # the positions of those that are its tool's


def run_builtins(
    texts: Sequence[str],
    inputs: Sequence[FilterInput],
    *,
    wanted: Iterable[int] = (),
    aggressive: bool = False,
    failed: bool = False,
) -> tuple[list[Line], list[str]]:
    """Run built-in filters as one: what any of them preserves, none drops. Also name those that dropped lines."""
    draft = Draft(list(texts), preserved={*wanted, *failing_lines(texts)})
    for each in inputs:
        each.filter.preserve.mark(draft, each.texts)
    for each in inputs:
        if each.filter.has_rules:
            rules = each.filter.rules(aggressive)
            if each.texts is texts:
                rules.rewrite(draft, each.span)
            rules.select(draft, draft.texts if each.texts is texts else each.texts, each.span, each.filter.id)
    if draft.dropped:
        draft.restore_labels()
        draft.restore_progress(failed=failed)
        draft.close_gaps()
    return draft.lines(), draft.droppers()
