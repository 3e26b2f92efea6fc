"""The JSON form of a filter. docs/filters.md explains each field."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..config.model import Count, Model
from ..config.regex import CommandName, Regex

OutputKind = Literal["log", "listing", "search", "table", "data", "diff"]


class Match(Model):
    commands: list[CommandName] = Field(default=[])
    patterns: list[Regex] = Field(default=[])
    output_types: list[str] = Field(default=[])
    signatures: list[Regex] = Field(default=[])  # shapes that identify the tool when the command does not
    unless_commands: list[Regex] = Field(default=[])  # flags that ask for exactly what the filter would drop

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not (self.commands or self.patterns or self.output_types or self.signatures):
            raise ValueError("one of commands, patterns and outputTypes must be non-empty")
        return self


class Replacement(Model):
    pattern: Regex
    replacement: str


class OutputMatch(Model):
    pattern: Regex
    message: str
    unless: Regex | None = None


class Block(Model):
    start: Regex
    end: Regex | None = None  # the first line after the block; without it, the block runs to the end


class Section(Model):
    start: Regex
    end: Regex  # its last line
    patterns: list[Regex]


class Rules(Model):
    strip_ansi: bool = False
    filter_stderr: bool = False
    replace: list[Replacement] = Field(default=[])
    match_output: list[OutputMatch] = Field(default=[])
    drop_patterns: list[Regex] = Field(default=[])
    drop_blocks: list[Block] = Field(default=[])
    drop_within: list[Section] = Field(default=[])  # lines that are noise only there
    pass_patterns: list[Regex] = Field(default=[])  # dropped, unless there are more than `pass_count` says
    pass_count: Regex | None = None  # its groups are the numbers of passed tests in the runner's summary
    bulk_patterns: list[Regex] = Field(default=[])  # news while they are few: of many, only the first stay
    routine_patterns: list[Regex] = Field(default=[])  # dropped if many of them are alike
    lead_patterns: list[Regex] = Field(default=[])  # dropped, unless the next line stays
    heading_patterns: list[Regex] = Field(default=[])  # dropped, unless a line under it stays
    include_patterns: list[Regex] = Field(default=[])
    collapse_patterns: list[Regex] = Field(default=[])
    truncate_line_at: Count = 0
    deduplicate: bool = False
    max_lines: Count = 0
    head_lines: Count = 20
    tail_lines: Count = 20
    on_empty: str = ""

    def under(self, above: Rules) -> Rules:
        """These rules with `above` laid over them: lists grow, other values are replaced."""
        changes = {name: getattr(above, name) for name in above.model_fields_set}
        lists = {name: getattr(self, name) + value for name, value in changes.items() if isinstance(value, list)}
        return self.model_copy(update=changes | lists)


class Preserve(Model):
    error_patterns: list[Regex] = Field(default=[])
    summary_patterns: list[Regex] = Field(default=[])
    blocks: list[Block] = Field(default=[])
    arguments: bool = False  # the last line that mentions each package or feature that the command names


class InlineTest(Model):
    name: str
    input: str
    expected: str
    command: str | None = None


class FilterSpec(Model):
    id: str = Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=100)
    label: str = Field(min_length=1)
    category: Literal["git", "test", "build", "package", "shell", "docker", "infra", "cloud", "generic"]
    match: Match
    description: str = ""
    priority: int = Field(default=50, ge=0, le=100)
    output: OutputKind = "log"
    omits: str = Field(default="routine output", max_length=60)  # completes the note: "N lines of … omitted"
    repeatable: bool = True  # whether running the command again prints the same, and changes nothing
    way_back: str = Field(default="", max_length=80)  # ends the note where a repeat is not advised
    rules: Rules = Field(default_factory=Rules)
    aggressive: Rules | None = None
    preserve: Preserve = Field(default_factory=Preserve)
    tests: list[InlineTest] = Field(default=[])
