"""The base of every user-facing model: camelCase on the wire, no unknown keys, errors that name the field."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from .errors import InvalidInput
from .sentences import explain

Json = dict[str, Any]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
Positive = Annotated[int, Field(ge=1, le=2**31 - 1)]


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, data: object) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise InvalidInput(explain(error)) from error

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        return self.parse(merged(self.model_dump(), changes)) if changes else self


class Report(Model):
    """A model that we fill in, by its fields' own names."""

    model_config = ConfigDict(validate_by_name=True)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Json:
    """Lay `changes` over `base`. Objects merge; lists and values replace."""
    result = dict(base)
    for key, value in changes.items():
        below = result.get(key)
        result[key] = merged(below, value) if isinstance(value, dict) and isinstance(below, dict) else value
    return result
