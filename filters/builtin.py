"""The filters that ship with tersely. A bad one raises."""

from functools import cache
from pathlib import Path

from ..config.regex import UNCHECKED
from .filter import Filter
from .schema import FilterSpec
from .selection import Catalogue

_BUILTIN_FOLDER = Path(__file__).parent / "catalogue"


@cache
def builtin_catalogue() -> Catalogue:
    filters = []
    for path in sorted(_BUILTIN_FOLDER.glob("*/*.json")):
        # Compiling every regex here would slow each start; the verify gate does it.
        spec = FilterSpec.model_validate_json(path.read_bytes(), context=UNCHECKED)
        filters.append(Filter(spec, "builtin", f"{path.parent.name}/{path.name}"))
    return Catalogue(sorted(filters, key=lambda item: -item.spec.priority))
