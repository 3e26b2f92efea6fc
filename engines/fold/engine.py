"""The fold stage: chooses, by what made an output, which lossless steps are safe for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ...config.settings import FoldConfig
from ...filters.failures import shows_failure
from ...filters.terminal import as_displayed, strip_escapes
from ..model.sources import Excerpt, SentLines
from ..tools.actions import Action
from ..tools.gutters import Gutter, gutter_of, split_gutter, unpadded
from ..tools.shapes import holds_diff, holds_hunk
from .json_output import minify_documents
from .prefixes import group_hits, group_paths, share_hit_files, share_log_prefixes
from .references import SentText
from .tables import unpad

Step = tuple[str, Callable[[list[str]], list[str]]]


@dataclass(slots=True)
class Folded:
    text: str
    techniques: list[str] = field(default_factory=list)
    source: SentLines | None = None  # what later results may refer to
    targets: list[Excerpt] = field(default_factory=list)


def as_source(text: str, action: Action) -> SentLines | None:
    """The lines of an output that goes out as it came."""
    if action.does("diff") or holds_diff(text):
        return None
    lines = text.split("\n")
    return _source(lines, _gutter(text, lines, action))


def fold(text: str, action: Action, config: FoldConfig, sent: SentText | None, *, failed: bool) -> Folded:
    """Without `sent`, no reference is made."""
    folded = Folded(text)
    if action.does("diff") or holds_diff(text):
        return folded
    display = as_displayed if action.kind == "shell" else strip_escapes  # another tool's line ends may be a file's
    if not action.shows_source and not action.does("search") and (displayed := display(text)) != text:
        folded.techniques.append("fold-terminal")
        text = displayed
    # Source and search hits may quote an error without being one.
    only_quotes = action.only("read", "search", "edit") and not action.may_read_a_run
    failure = not only_quotes and (failed or shows_failure(text))

    lines = text.split("\n")
    for technique, step in _reshaping_steps(text, action, config, failure):
        if (result := step(lines)) != lines:
            folded.techniques.append(technique)
            lines = result
    gutter = None if failure and not action.shows_source else _gutter(text, lines, action)
    if gutter and config.gutters and (plain := unpadded(lines, gutter)) != lines:
        folded.techniques.append("fold-gutter")
        lines = plain
    folded.source = _source(lines, gutter)
    if sent and folded.source and not failure:  # where a failure begins and ends is too hard to tell
        referred = sent.refer(lines, folded.source, config.min_reference_lines)
        if referred.lines is not lines and not holds_hunk(text):
            lines, folded.source, folded.targets = referred
            folded.techniques.append("fold-reference")
    if folded.techniques:
        folded.text = "\n".join(lines)
    return folded


def _reshaping_steps(text: str, action: Action, config: FoldConfig, failure: bool) -> Iterator[Step]:
    """Steps that change lines, and so are not for anything that may be a file."""
    command, searches = action.command, action.does("search")
    if action.shows_source or action.kind == "prose" or not action.tool:
        return
    bare_hits = bool(command and command.bare_hits)
    names_json_file = any(".json" in word and "://" not in word for text in action.texts for word in text.split())
    if config.minify_json and not (searches or failure or names_json_file) and ('"' in text):
        yield "fold-json", minify_documents
    if config.tables and command and not searches:
        yield "fold-table", lambda lines: unpad(lines, command, failure=failure)
    if config.prefixes and searches and not failure:
        yield "fold-search", share_hit_files if bare_hits else group_hits
    if config.prefixes and (searches or action.does("listing")) and not (failure or bare_hits):
        yield "fold-paths", group_paths
    if config.prefixes and action.kind == "shell" and not searches:
        yield "fold-prefix", share_log_prefixes


def _gutter(text: str, lines: list[str], action: Action) -> Gutter | None:
    if action.only("search", "listing"):  # only context lines: that a line is a hit is part of what it says
        return split_gutter(lines, "-") if action.does("search") else None
    return gutter_of(text, lines, action)


def _source(lines: list[str], gutter: Gutter | None) -> SentLines | None:
    if len(lines) < 3:
        return None
    return SentLines(gutter.contents, gutter.numbers) if gutter else SentLines(lines)
