"""Compression settings. The descriptions here are the source of the settings page and the OpenAPI document."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from .cache import CacheConfig
from .model import Count, Json, Model, Positive
from .regex import CommandName, Regex
from .rtk import RtkConfig, RtkIntensity
from .tools import ToolsConfig

Mode = Literal["off", "lite", "rtk", "standard", "stacked", "aggressive"]
CavemanIntensity = Literal["lite", "full", "ultra"]
MODES: tuple[Mode, ...] = get_args(Mode)


class CavemanConfig(Model):
    enabled: bool = Field(default=True, description="Run the caveman engine in the modes that include it.")
    intensity: CavemanIntensity = Field(default="full", description="For mode `standard`, and steps that name none.")
    assistant_intensity: CavemanIntensity = Field(
        default="lite", description="A ceiling for the model's own replies, whose style it would imitate."
    )
    compress_roles: list[Literal["assistant", "tool", "user"]] = Field(
        default=["assistant"],
        description="Whose prose is condensed: the assistant's remarks beside a call, tools' reports, your words.",
    )
    skip_rules: list[str] = Field(default=[], description="Rule names to leave out.")
    min_message_length: Count = Field(default=50, description="Leave shorter texts alone, in characters.")
    preserve_patterns: list[Regex] = Field(default=[], description="Regexes whose matches stay as they are.")


class FoldConfig(Model):
    gutters: bool = Field(
        default=True, description="Remove the padding before line numbers, and thin out a read tool's numbers."
    )
    tables: bool = Field(default=True, description="Remove the padding between the columns of known tables.")
    prefixes: bool = Field(default=True, description="State once a path or prefix that lines share.")
    minify_json: bool = Field(default=True, description="Minify JSON that a command returned.")
    references: bool = Field(default=True, description="Replace lines already sent by a note of where they stand.")
    min_reference_lines: int = Field(
        default=12, ge=5, le=2**31 - 1, description="The fewest lines that a reference replaces; less counts as 12."
    )


class AgingConfig(Model):
    enabled: bool = Field(default=True, description="Outline stale results in `aggressive` mode.")
    keep_turns: Positive = Field(default=3, description="Results of this many latest turns stay whole.")
    keep_read_turns: Positive = Field(
        default=100, description="A file read since the user last spoke stays whole for this many turns."
    )
    cache_read_price: float = Field(
        default=0.1,
        ge=0,
        le=100,
        description="A cached token, as a share of list price. At the default, a known model's own price counts.",
    )
    cache_write_price: float = Field(
        default=1.25, gt=0, le=100, description="A token that is written to the cache; likewise."
    )


class Step(Model):
    engine: Literal["rtk", "caveman"]
    intensity: RtkIntensity | CavemanIntensity | None = None
    config: Json | None = None

    def changes(self) -> Json:
        """What this step lays over its engine's own settings."""
        return {**(self.config or {}), **({"intensity": self.intensity} if self.intensity else {})}

    @model_validator(mode="after")
    def _fits_engine(self) -> Self:
        (RtkConfig if self.engine == "rtk" else CavemanConfig).parse(self.changes())
        return self


class Settings(Model):
    enabled: bool = Field(default=True, description="The master switch.")
    default_mode: Mode = Field(default="lite", description="The mode of messages up to the trigger.")
    auto_trigger_mode: Mode = Field(default="stacked", description="The mode of messages past the trigger.")
    auto_trigger_tokens: Count = Field(default=4000, description="Where the trigger lies; 0 is never.")
    stacked_pipeline: list[Step] = Field(
        default_factory=lambda: [Step(engine="rtk", intensity="standard"), Step(engine="caveman", intensity="full")],
        max_length=8,
        description="The steps of `stacked`. A step may add `config`.",
    )
    exclude_tools: list[str] = Field(default=[], description="Tools whose results are never touched.")
    exclude_commands: list[CommandName] = Field(
        default=[], description="Commands (names or regexes, as whole words at the start) never touched."
    )
    rtk_config: RtkConfig = Field(default_factory=RtkConfig)
    caveman_config: CavemanConfig = Field(default_factory=CavemanConfig)
    fold_config: FoldConfig = Field(default_factory=FoldConfig)
    aging_config: AgingConfig = Field(default_factory=AgingConfig)
    cache_config: CacheConfig = Field(default_factory=CacheConfig)
    tools_config: ToolsConfig = Field(default_factory=ToolsConfig)

    def in_mode(self, mode: Mode) -> Settings:
        """These settings with one mode from the first message on."""
        return self.model_copy(update={"default_mode": mode, "auto_trigger_mode": mode, "auto_trigger_tokens": 0})
