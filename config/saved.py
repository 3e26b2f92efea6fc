"""The values that were saved: which of them can be used, and what a change makes of them.

Each was valid when it was saved, but perhaps to another version, and none may keep the proxy from starting.
"""

from collections.abc import Callable, Iterator

from .combos import Combo
from .errors import InvalidInput
from .model import Json, merged
from .settings import Settings

Check = Callable[[Settings], None]


def usable_settings(saved: Json, base: Settings, check: Check) -> tuple[Json, list[str]]:
    """The part of `saved` that can be laid over `base`, and what is wrong with the rest."""
    usable: Json = {}
    problems = []
    for change in _one_by_one(saved):
        try:
            check(base.with_changes(change))
            usable = merged(usable, change)
        except InvalidInput as error:
            problems.append(f"a saved setting is ignored: {error}")
    return usable, problems


def usable_combos(saved: Json, settings: Settings, check: Check) -> tuple[list[Combo], list[str]]:
    usable, problems = [], []
    for name, fields in saved.items():
        try:
            combo = Combo.parse(fields)
            check(combo.applied_to(settings))
            usable.append(combo)
        except InvalidInput as error:
            problems.append(f"the saved combo {name} is ignored: {error}")
    return usable, problems


def changed(saved: Json, changes: Json) -> Json:
    """Lay `changes` over what is saved. A null takes a saved value away, so that the config file applies again."""
    _check_keys(changes, Settings().model_dump())
    return _without_nulls(merged(saved, changes))


def _check_keys(changes: Json, defaults: Json, prefix: str = "") -> None:
    for key, value in changes.items():
        if key not in defaults:
            raise InvalidInput(f"{prefix}{key}: unknown key")
        if isinstance(inner := defaults[key], dict) and inner:
            if not isinstance(value, dict):
                raise InvalidInput(f"{prefix}{key}: must be an object")
            _check_keys(value, inner, f"{prefix}{key}.")


def _without_nulls(values: Json) -> Json:
    pruned = ((key, _without_nulls(value) if isinstance(value, dict) else value) for key, value in values.items())
    return {key: value for key, value in pruned if value is not None and (value != {} or not values[key])}


def _one_by_one(saved: Json) -> Iterator[Json]:
    for key, value in saved.items():
        if isinstance(value, dict):
            yield from ({key: {name: inner}} for name, inner in value.items())
        else:
            yield {key: value}
