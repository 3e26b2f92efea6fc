"""Changes as unified diffs that are safe to print."""

import difflib
import re
from collections.abc import Iterator
from itertools import islice

from ....engines.model.record import Record, Rewrite

# Control characters but the tab, those that reorder or break a line, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_LINES_MATCHED = 2000  # matching is quadratic
_LONGEST_CALL = 100


def printable(line: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line)


def diff_lines(source: str, record: Record, rewrite: Rewrite) -> Iterator[str]:
    action = record.action
    call = f"{action.tool} {action.script or action.subject}".strip() if action else f"{record.entry.role} text"
    how = ", ".join(filter(None, (*rewrite.saved, rewrite.filter_id)))
    yield printable(f"--- {source}: {call[:_LONGEST_CALL]}")
    yield printable(f"+++ {record.tokens:,} -> {record.tokens - rewrite.tokens_saved:,} tokens ({how})")
    yield from map(printable, _hunks(record.entry.text.split("\n"), rewrite.text.split("\n")))


def _hunks(before: list[str], after: list[str]) -> Iterator[str]:
    if len(before) <= _MOST_LINES_MATCHED:
        yield from islice(difflib.unified_diff(before, after, n=2, lineterm=""), 2, None)
        return
    yield f"@@ -1,{len(before)} +1,{len(after)} @@"
    yield from (f"-{line}" for line in before)
    yield from (f"+{line}" for line in after)
