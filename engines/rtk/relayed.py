"""Output that another tool relays with a prefix on each line, as CI logs, image builds and monorepo runners do."""

import re
from collections.abc import Sequence

from ...config.regex import AnyOf

_STAMP = r"\d{4}-\d\d-\d\dT[\d:.]{8,20}Z"
_PREFIXES = "|".join(
    (
        rf"(?:[^\t\n]+\t[^\t\n]+\t)?\ufeff?\[?{_STAMP}\]?",  # GitHub, Azure, Jenkins
        r"#\d+ \d+\.\d+",  # BuildKit
        r"[\w.-]+[-_]\d+ +\|",  # Compose
        r"[\w@./-]+[: ](?:test|build|lint|check|install|dev)[\w:.-]*:",  # turbo, pnpm, lerna
        r"\[\d\]",  # concurrently
    )
)
_TWO_IN_A_ROW = AnyOf([rf"(?m)^(?:{_PREFIXES})(?: .*)?\n(?:{_PREFIXES})(?: |$)"])
_PREFIX = re.compile(rf"(?:{_PREFIXES})(?: |$)")
_LONGEST_PREFIX = 300


def is_relayed(text: str) -> bool:
    return _TWO_IN_A_ROW.search(text)


def without_prefixes(lines: Sequence[str]) -> list[str]:
    return [line[found.end() :] if (found := _PREFIX.match(line, 0, _LONGEST_PREFIX)) else line for line in lines]
