"""Finds the filter ids and rule names in settings that name nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from ...config.settings import Settings
from ...engines.caveman.rules import all_rules
from ...engines.pipeline.policy import GUTTER_FILTER
from ...filters.selection import Catalogue

_LISTS = {"rtk": ("enabledFilters", "disabledFilters"), "caveman": ("skipRules",)}
_NOUNS = {"rtk": "filter", "caveman": "rule"}


class Mention(NamedTuple):
    field: str
    engine: str
    name: str


def unknown_names(settings: Settings, catalogue: Catalogue, *tolerated: Settings) -> Iterator[str]:
    """A name that `tolerated` holds passes, since an earlier version may have saved it, or its filter has gone."""
    old = {(each.engine, each.name) for earlier in tolerated for each in _mentions(earlier)}
    for field, engine, name in _mentions(settings):
        known = {*catalogue.by_id, GUTTER_FILTER} if engine == "rtk" else {rule.name for rule in all_rules()}
        if name not in known and (engine, name) not in old:
            yield f"{field}: there is no {_NOUNS[engine]} {name!r}; {_advice(name, known, engine)}"


def _mentions(settings: Settings) -> Iterator[Mention]:
    configs = [("rtkConfig", "rtk", settings.rtk_config.model_dump())]
    configs += [("cavemanConfig", "caveman", settings.caveman_config.model_dump())]
    configs += [
        (f"stackedPipeline.{at}.config", it.engine, it.changes()) for at, it in enumerate(settings.stacked_pipeline)
    ]
    for place, engine, config in configs:
        yield from (Mention(f"{place}.{key}", engine, name) for key in _LISTS[engine] for name in config.get(key, ()))


def _advice(name: str, known: Collection[str], engine: str) -> str:
    """A name is often one word of the right one, as `pytest` is of `test-pytest`."""
    meanings: dict[str, list[str]] = defaultdict(list)
    for each in sorted(known):
        for spelling in {each, *each.split("-")}:
            meanings[spelling].append(each)
    close = [each for spelling in get_close_matches(name[:100].lower(), meanings, n=1) for each in meanings[spelling]]
    if close:
        return f"did you mean {' or '.join(close)}?"
    return "`tersely filters list` shows them" if engine == "rtk" else f"the rules are {', '.join(sorted(known))}"
