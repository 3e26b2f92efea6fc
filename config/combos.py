"""A combo: a name under which a request gets its own compression and, if wanted, its own route."""

import hashlib
import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from .errors import InvalidInput
from .model import Json, Model, Positive
from .rtk import RtkIntensity
from .settings import MODES, CavemanIntensity, Mode, Settings

_ENGINE_MODES: dict[str, Mode] = {"rtk": "rtk", "caveman": "standard", "fold": "lite"}
_NAME = "[A-Za-z0-9][A-Za-z0-9._:-]*"
_MODE_KEYS = ("defaultMode", "autoTriggerMode", "autoTriggerTokens")


class Target(Model):
    upstream: str | None = Field(default=None, description="A named upstream; without it, the default one.")
    model: str | None = Field(default=None, min_length=1, description="The model to ask for instead.")


class Routing(Model):
    targets: list[Target] = Field(min_length=1, max_length=16)


class RawOutputChoice(Model):
    enabled: bool = True
    max_bytes: Positive | None = None


class OneEngine(Model):
    engine: Literal["rtk", "caveman", "fold"]
    intensity: RtkIntensity | CavemanIntensity | None = None
    raw_output: RawOutputChoice | None = None
    tools_config: Json = Field(default={})

    def applied_to(self, settings: Settings) -> Settings:
        changes: Json = {"rtkConfig": {}, "cavemanConfig": {}, "toolsConfig": self.tools_config}
        if self.intensity and self.engine == "fold":
            raise InvalidInput("intensity: fold has none")
        if self.intensity:
            changes[f"{self.engine}Config"]["intensity"] = self.intensity
        if self.raw_output:
            changes["rtkConfig"]["rawOutputRetention"] = "always" if self.raw_output.enabled else "never"
            if self.raw_output.max_bytes is not None:
                changes["rtkConfig"]["rawOutputMaxBytes"] = self.raw_output.max_bytes
        return settings.with_changes(changes).in_mode(_ENGINE_MODES[self.engine])


class Combo(Model):
    combo: str = Field(json_schema_extra={"pattern": f"^{_NAME}$"}, max_length=100, description="Its name.")
    routing: Routing | None = None
    compression: Json | None = Field(default=None, description="One engine, or any part of the settings.")

    def applied_to(self, settings: Settings) -> Settings:
        changes = self.compression or {}
        if "engine" in changes:
            return OneEngine.parse(changes).applied_to(settings)
        if "stackedPipeline" in changes and changes.keys().isdisjoint(_MODE_KEYS):  # a pipeline is given to be run
            modes = zip(_MODE_KEYS, (settings.default_mode, settings.auto_trigger_mode))
            changes = changes | {key: "stacked" for key, mode in modes if mode != "aggressive"}
        return settings.with_changes(changes)

    @property
    def revision(self) -> str:
        """Changes with any of its fields."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    @field_validator("combo")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not re.fullmatch(_NAME, name):
            raise ValueError("a name begins with a letter or a digit, and holds only those and . _ : -")
        if name.lower() in MODES:
            raise ValueError("a mode has this name")
        return name

    @model_validator(mode="after")
    def _compression_is_valid(self) -> Self:
        try:
            self.applied_to(Settings())
        except InvalidInput as error:
            raise ValueError(f"compression.{error}") from error
        return self
