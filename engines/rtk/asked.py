"""Lines that the command itself shows to be wanted, whatever a filter makes of them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ...filters.failures import is_passing_test
from ...filters.filter import Filter
from ..tools.commands import Command

_MOST_NAMES = 40
_MOST_PICKED_TESTS = 20
_PICKS_TESTS = re.compile(r"::| (?:-[ktg]|-run|--(?:grep|filter|tests|testNamePattern|test-name-pattern))[ =]")
_NAME = re.compile(r"(?:--(?:with|without|enable|disable)-)?(@?[A-Za-z][\w./+-]{1,100})")
_VERBS = frozenset({"install", "add", "update", "upgrade", "require", "create", "remove", "sync", "pip", "tool"})


def asked_lines(texts: Sequence[str], command: Command | None, filters: Sequence[Filter]) -> set[int]:
    if command is None:
        return set()
    echoed = {part[5:] for part in command.parts if part.startswith("echo ")}
    wanted = {position for position, text in enumerate(texts) if text in echoed} if echoed else set[int]()
    if any(item.spec.preserve.arguments for item in filters):
        wanted.update(_last_mentions(texts, command))
    if any(map(_PICKS_TESTS.search, command.printing)):  # which tests did that pick?
        passes = list(islice((at for at, text in enumerate(texts) if is_passing_test(text)), _MOST_PICKED_TESTS + 1))
        wanted.update(passes if len(passes) <= _MOST_PICKED_TESTS else ())
    return wanted


def _last_mentions(texts: Sequence[str], command: Command) -> Iterator[int]:
    """Of each package or feature that the command names. That line has its version, or its fate."""
    words = (word for head in command.printing for word in head.split(" ")[1:])
    names = [found[1].lower() for word in words if word not in _VERBS and (found := _NAME.match(word))][:_MOST_NAMES]
    text = "\n".join(texts).lower() if names else ""
    for name in names:
        if found := re.match(rf"(?s:.*)(?<![\w.-]){re.escape(name)}(?!\w|[.-][a-z])", text):
            yield text.count("\n", 0, found.end())
