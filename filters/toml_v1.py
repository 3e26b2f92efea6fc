"""Filters in the RTK TOML schema, version 1. Their regexes heed case, and their limits count differently."""

import tomllib
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from ..config.errors import InvalidInput
from ..config.model import Count, Model
from ..config.regex import AnyOf, Regex
from .filter import Filter, FilterSource
from .lines import Line, Spare, keep_ends, spared, split_lines
from .schema import FilterSpec, InlineTest, Match, OutputMatch, Replacement
from .substitution import RUST, Substitution, truncated
from .terminal import strip_escapes

MAX_FILE_BYTES = 1 << 20


class _Table(Model):
    model_config = ConfigDict(alias_generator=None)


class TomlRules(_Table):
    match_command: Regex = Field(min_length=1)
    description: str = ""
    strip_ansi: bool = False
    filter_stderr: bool = False
    replace: list[Replacement] = Field(default=[])
    match_output: list[OutputMatch] = Field(default=[])
    strip_lines_matching: list[Regex] = Field(default=[])
    keep_lines_matching: list[Regex] = Field(default=[])
    truncate_lines_at: Count | None = None
    head_lines: Count | None = None
    tail_lines: Count | None = None
    max_lines: Count | None = None
    on_empty: str | None = None

    @model_validator(mode="after")
    def _strips_or_keeps(self) -> Self:
        if self.strip_lines_matching and self.keep_lines_matching:
            raise ValueError("strip_lines_matching and keep_lines_matching cannot be used together")
        return self


class TomlTest(_Table):
    name: str
    input: str
    expected: str


class TomlFile(_Table):
    schema_version: int = Field(default=1, ge=1, le=1)  # the files of single filters leave it out
    filters: dict[str, TomlRules] = Field(default={})
    tests: dict[str, list[TomlTest]] = Field(default={})

    @model_validator(mode="after")
    def _tests_have_filters(self) -> Self:
        if unknown := sorted(self.tests.keys() - self.filters.keys()):
            raise ValueError(f"tests.{unknown[0]}: there is no such filter")
        if not self.model_fields_set:
            raise ValueError("the file has neither a schema_version nor a filter")
        return self

    @classmethod
    def read(cls, text: str) -> Self:
        if len(text.encode(errors="replace")) > MAX_FILE_BYTES:
            raise InvalidInput("a filter file may hold 1 MiB at most")
        try:
            data = tomllib.loads(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"invalid TOML: {error}") from error
        return cls.parse(data)

    def loaded(self, source: FilterSource, path: str) -> list[Filter]:
        return [TomlFilter(name, rules, self.tests.get(name, []), source, path) for name, rules in self.filters.items()]

    def warnings(self) -> list[str]:
        return [
            f"filters.{name}.filter_stderr has no effect: the agent has merged the streams already"
            for name, rules in self.filters.items()
            if rules.filter_stderr
        ]


class TomlFilter(Filter):
    def __init__(self, name: str, rules: TomlRules, tests: list[TomlTest], source: FilterSource, path: str) -> None:
        spec = FilterSpec.model_construct(  # unchecked, because a TOML id need not be kebab-case
            id=name,
            label=name,
            description=rules.description,
            category="generic",
            match=Match(commands=[rules.match_command]),
            tests=[InlineTest(**test.model_dump()) for test in tests],
        )
        super().__init__(spec, source, path)
        self._rules = rules
        self._substitutions = [Substitution(rule.pattern, rule.replacement, RUST) for rule in rules.replace]
        self._verdicts = [
            (AnyOf([rule.pattern]), AnyOf([rule.unless] if rule.unless else []), rule.message)
            for rule in rules.match_output
        ]
        self._strip = AnyOf(rules.strip_lines_matching)
        self._keep = AnyOf(rules.keep_lines_matching)

    def command_patterns(self) -> list[str]:
        return [f"(?-i){self._rules.match_command}"]

    def run(self, text: str, *, aggressive: bool = False, spare: Spare | None = None) -> list[Line]:
        rules = self._rules
        texts = split_lines((strip_escapes(text) if rules.strip_ansi else text).replace("\r\n", "\n"))
        for substitute in self._substitutions:
            texts = [substitute(line) for line in texts]
        whole = "\n".join(texts)
        for when, unless, message in self._verdicts:
            if when.search(whole) and not unless.search(whole):
                return [Line(message, stands_for=0)]
        texts = [line for line in texts if (self._keep.search(line) if self._keep else not self._strip.search(line))]
        lines = self._limited(spared([Line(line) for line in texts], spare))
        if rules.on_empty is not None and not any(line.text.strip() for line in lines):
            return [Line(rules.on_empty, stands_for=0)]
        return lines

    def _limited(self, lines: list[Line]) -> list[Line]:
        rules = self._rules
        if (width := rules.truncate_lines_at) is not None:
            lines = [line if line.preserved else Line(truncated(line.text, width)) for line in lines]
        if rules.head_lines is not None or rules.tail_lines is not None:
            head, tail = rules.head_lines or 0, rules.tail_lines or 0
            lines = keep_ends(lines, head, tail, always=True, say=lambda gap: f"... ({len(gap)} lines omitted)")
        if rules.max_lines is not None:
            lines = keep_ends(
                lines, rules.max_lines, 0, always=True, say=lambda gap: f"... ({len(gap)} lines truncated)"
            )
        return lines
