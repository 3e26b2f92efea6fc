"""The rtk engine's settings."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from .model import Count, Model, Positive

RtkIntensity = Literal["minimal", "standard", "aggressive"]
RTK_INTENSITIES: tuple[RtkIntensity, ...] = get_args(RtkIntensity)
Threshold = Annotated[int, AfterValidator(lambda value: min(max(value, 2), 100))]


class RtkConfig(Model):
    enabled: bool = Field(default=True, description="Run the rtk engine in the modes that include it.")
    intensity: RtkIntensity = Field(default="standard", description="For mode `rtk`, and for steps that name none.")
    apply_to_tool_results: bool = Field(default=True, description="Filter the output of commands.")
    apply_to_assistant_messages: bool = Field(default=False, description="Fold repeated lines in assistant text.")
    apply_to_code_blocks: bool = Field(default=False, description="Drop blank lines and trailing spaces in fences.")
    enabled_filters: list[str] = Field(default=[], description="Filter ids to allow; empty means all.")
    disabled_filters: list[str] = Field(default=[], description="Filter ids to leave out.")
    max_lines_per_result: Count = Field(default=120, description="Cap a log past this many lines; 0 is no cap.")
    max_chars_per_result: Count = Field(default=12000, description="Cap a log past this many characters; 0 is no cap.")
    deduplicate_threshold: Threshold = Field(default=3, description="Fold this many equal lines; clamped to 2-100.")
    enable_grouping: bool = Field(default=False, description="Fold log lines that differ in times, hashes or numbers.")
    grouping_threshold: Threshold = Field(default=3, description="Group runs this long; clamped to 2-100.")
    strip_code_comments: bool = Field(default=False, description="Remove JS and TS comments; needs applyToCodeBlocks.")
    preserve_docstrings: bool = Field(default=True, description="Keep `/** */` when comments are removed.")
    custom_filters_enabled: bool = Field(default=True, description="Load project and global filters.")
    trust_project_filters: bool = Field(default=False, description="Load project filters without `.rtk/trust.json`.")
    raw_output_retention: Literal["never", "failures", "always"] = Field(
        default="never", description="Keep the redacted original of a shortened result."
    )
    raw_output_max_bytes: Positive = Field(default=1 << 20, description="Cut each retained original to this size.")
    raw_output_max_age_days: int = Field(default=14, ge=1, le=36500, description="Purge originals older than this.")
    raw_output_max_total_bytes: int = Field(
        default=256 << 20, ge=1, le=2**53, description="Purge the oldest originals past this total."
    )
