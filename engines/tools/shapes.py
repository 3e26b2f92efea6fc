"""Shapes that an output has whatever command made it."""

import re

import orjson

from ...config.regex import AnyOf

_DIFF = AnyOf([r"(?m)^diff --(?:git|cc) |^--- .*\n\+\+\+ |^@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@ \S|^\*\*\* Begin Patch"])
# Looking for one character is far quicker than for several, so that comes first.
_DIFF_MARKS = ("@@ ", "\n+++ ", "*** ", "diff --")
_HUNK = AnyOf([r"(?m)^@@+ -\d+(?:,\d+)? [-+]\d"])
_NUMBERED = re.compile(r"^ {0,8}\d{1,9}(?:→|\t|: |\|)[^\n]*\n {0,8}\d{1,9}(?:→|\t|: |\|)", re.MULTILINE)


def holds_diff(text: str) -> bool:
    """A diff of files. The hunks that test runners print for a failed comparison do not count."""
    return any(mark[-2] in text and mark in text for mark in _DIFF_MARKS) and _DIFF.search(text)


def holds_hunk(text: str) -> bool:
    return "@@ -" in text and _HUNK.search(text)


def looks_numbered(text: str) -> bool:
    return _NUMBERED.search(text, 0, 2000) is not None


def is_json(text: str) -> bool:
    if text[:64].lstrip()[:1] not in ("{", "["):
        return False
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True
