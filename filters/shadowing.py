"""Which built-ins a custom filter takes the place of."""

import re
from collections.abc import Iterator
from itertools import combinations

from .filter import Filter
from .selection import Catalogue

_WORD = re.compile(r"\\.|([A-Za-z][\w-]*)")
_MOST_WORDS = 16


def shadow_warning(custom: Filter, builtins: Catalogue) -> str:
    """Empty if it shadows none."""
    alone = Catalogue([custom])
    names = {custom.id} & builtins.by_id.keys()
    for command in _commands_to_try(custom, builtins):
        if alone.named_by((command, command)):
            names.update(item.id for item in builtins.named_by((command, command)))
    if not names:
        return ""
    return f"runs in place of the built-in {', '.join(sorted(names))}"


def _commands_to_try(custom: Filter, builtins: Catalogue) -> Iterator[str]:
    """Two regexes cannot be compared, so try the built-ins' own examples, and the words of the custom filter's."""
    yield from (test.command for item in builtins.filters for test in item.spec.tests if test.command)
    words = [word for pattern in custom.spec.match.commands for word in _WORD.findall(pattern) if word][:_MOST_WORDS]
    for count in (1, 2, 3):
        for chosen in combinations(words, count):
            yield from (" ".join(chosen), " ".join((*chosen, "x")))
