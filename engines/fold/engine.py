"""The fold stage: chooses, by what made an output, which lossless steps are safe for it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ...config.settings import FoldConfig
from ...filters.failures import shows_failure
from ...filters.lines import with_note
from ...filters.terminal import strip_escapes
from ..model.record import Reference
from ..model.sources import KEY, NO_LINE, Excerpt, SentLines, keys_of
from ..tools.actions import Action
from ..tools.gutters import Gutter, gutter_of, split_gutter
from ..tools.paths import PathNames
from ..tools.shapes import holds_diff, holds_hunk
from . import numbers
from .blocks import Block, Blocks, whole_failures, whole_hunks
from .display import as_text
from .index import FEWEST_HIDDEN, SHORTEST_RUN, LineIndex
from .json_output import minify_documents
from .labels import result_label
from .prefixes import group_hits, group_paths, share_hit_files, share_log_prefixes
from .references import LEAST_GAIN, NewText, Note, notes_for
from .tables import unpad

Step = tuple[str, Callable[[list[str]], list[str]]]

_LONGEST_WHOLE_READ = 42  # lines; who asks for so few has come to look at them
_MOST_NUMBERINGS = 200
_ALSO_IN_A_FAILURE = ("fold-table", "fold-prefix")
_CONTEXT_LINE = re.compile(r"\n[0-9]++-")
# Their JSON is laid out by them, whereas a script's or a local server's layout may be what the model is working on.
_LAYS_OUT_JSON = re.compile(
    r"(?:gh|glab|aws|az|gcloud|kubectl|helm|docker|podman|terraform|tofu|npm (?:view|ls|audit)) "
)


@dataclass(slots=True)
class FoldContext:
    action: Action
    paths: PathNames
    failed: bool = False
    repeatable: bool = False
    recognised: bool = False  # a filter knows this output
    indexes: bool = False  # later notes may point at it
    index: LineIndex | None = None  # without it, no note is made
    before: int = 0  # notes point only at entries before this position
    thins: bool = False


@dataclass(slots=True)
class Folded:
    text: str
    techniques: tuple[str, ...] = ()
    least_saved: int | None = 0  # tokens; None if only counting can tell
    hides: bool = False  # a note stands for something
    source: SentLines | None = None  # what later notes may point at
    references: tuple[Reference, ...] = ()
    excerpts: tuple[Excerpt, ...] = ()

    def did(self, technique: str, least_saved: int | None = None) -> None:
        self.techniques += (technique,)
        self.least_saved = None if least_saved is None or self.least_saved is None else self.least_saved + least_saved


class _Nature:
    """Whether an output holds a diff or a failure. Each takes a pass over it, which most outputs never need."""

    def __init__(self, text: str, context: FoldContext) -> None:
        self._text, self._context = text, context

    @cached_property
    def is_diff(self) -> bool:
        return self._context.action.does("diff") or holds_diff(self._text)

    @cached_property
    def is_failure(self) -> bool:
        action = self._context.action
        if action.only("read", "search", "edit") and not action.may_read_a_run:  # they may quote an error
            return False
        return self._context.failed or shows_failure(strip_escapes(self._text))

    def blocks(self, lines: list[str], start: int, end: int) -> Iterator[Block]:
        """The parts of a repeated run that a note may stand for."""
        if self._context.action.gutters:  # a read tool shows a file, whatever is in it
            return whole_failures(lines, start, end) if self.is_failure else iter([Block(start, end)])
        if self.is_failure and not self.is_diff:
            return whole_failures(lines, start, end)
        return whole_hunks(lines, start, end) if self.is_diff or holds_hunk(self._text) else iter([Block(start, end)])


def as_source(text: str, context: FoldContext) -> SentLines | None:
    """The lines of an output that goes out as it came."""
    if text.count("\n") < SHORTEST_RUN - 1:
        return None
    gutter = _gutter(text, context.action, _Nature(text, context))
    return _source(gutter.contents if gutter else text.split("\n"), gutter, context)


def fold(text: str, context: FoldContext, config: FoldConfig) -> Folded:
    folded, action, nature = Folded(text), context.action, _Nature(text, context)
    if not action.shows_source and action.kind != "prose" and action.tool and not nature.is_diff:
        if action.kind == "shell" and ("\x1b" in text or "\r" in text) and not action.does("search"):
            folded.text, folded.hides = as_text(text, repeatable=context.repeatable, recognised=context.recognised)
            if folded.text != text:
                folded.did("fold-terminal")
        _reshape(folded, action, config, nature)
    return _with_lines_folded(folded, _gutter(folded.text, action, nature), nature.blocks, context, config)


def _reshape(folded: Folded, action: Action, config: FoldConfig, nature: _Nature) -> None:
    lines = original = folded.text.split("\n")
    for technique, step in _reshaping_steps(folded.text, action, config, nature):
        if (result := step(lines)) != lines and (technique in _ALSO_IN_A_FAILURE or not nature.is_failure):
            # A heading costs a line break or two, and each hit below it has lost a path and a colon.
            folded.did(technique, 1 if step is group_hits and result.count("") > lines.count("") else None)
            lines = result
    if lines is not original:
        folded.text = "\n".join(lines)
    if "fold-json" in folded.techniques and _may_own_its_layout(action):
        folded.text, folded.hides = with_note(folded.text, "JSON minified"), True


def _may_own_its_layout(action: Action) -> bool:
    printing = action.command.printing if action.command else ()
    return action.kind == "shell" and not (printing and all(map(_LAYS_OUT_JSON.match, printing)))


def _reshaping_steps(text: str, action: Action, config: FoldConfig, nature: _Nature) -> Iterator[Step]:
    """Steps that change lines, and so are not for anything that may be a file."""
    command, searches = action.command, action.does("search")
    bare_hits = bool(command and command.bare_hits)
    if config.minify_json and not searches and '":' in text and not _names_json_file(action):
        yield "fold-json", minify_documents
    if config.tables and command and not searches and "  " in text:
        yield "fold-table", lambda lines: unpad(lines, command, lambda: nature.is_failure)
    if config.prefixes and searches:
        yield "fold-search", share_hit_files if bare_hits else group_hits
    if config.prefixes and (searches or action.does("listing")) and not bare_hits:
        yield "fold-paths", group_paths
    if config.prefixes and action.kind == "shell" and not searches:
        yield "fold-prefix", share_log_prefixes


def _names_json_file(action: Action) -> bool:
    return any(".json" in word and "://" not in word for text in action.texts for word in text.split())


def _gutter(text: str, action: Action, nature: _Nature) -> Gutter | None:
    if not action.only("search", "listing"):
        gutter = gutter_of(text, action)
    elif action.does("search") and text.count("\n") >= SHORTEST_RUN and _CONTEXT_LINE.search(text):
        gutter = split_gutter(text, "-")  # only context lines: that a line is a hit is part of what it says
    else:
        return None
    if gutter is None or action.gutters:
        return gutter
    return None if nature.is_diff or (not action.shows_source and nature.is_failure) else gutter


def _source(lines: list[str], gutter: Gutter | None, context: FoldContext) -> SentLines | None:
    if not context.indexes or len(lines) < SHORTEST_RUN:
        return None
    numberings = gutter.numberings if gutter else ()
    # Numbers locate nothing where they start again, as they do when one command prints two files.
    if len(numberings) > _MOST_NUMBERINGS or any(one.last >= other.first for one, other in pairwise(numberings)):
        numberings = ()
    label = result_label(context.action, context.paths, numberings)
    return label and SentLines(label, keys := keys_of(lines), keys, numberings)


def _with_lines_folded(
    folded: Folded, gutter: Gutter | None, allowed: Blocks, context: FoldContext, config: FoldConfig
) -> Folded:
    """Make the notes, and write the gutter anew."""
    if not gutter and (not context.indexes or folded.text.count("\n") < SHORTEST_RUN - 1):
        return folded
    contents = gutter.contents if gutter else folded.text.split("\n")
    folded.source = _source(contents, gutter, context)
    notes = _notes(contents, gutter, folded.source, allowed, context, config) if folded.source else []
    lines = _numbered(folded, gutter, notes, context, config) if gutter else contents
    if notes and folded.source:
        lines = _with_notes(folded, folded.source, lines, contents, notes)
    if notes or (gutter and lines):
        folded.text = "\n".join(lines)
    return folded


def _notes(
    lines: list[str],
    gutter: Gutter | None,
    own: SentLines,
    allowed: Blocks,
    context: FoldContext,
    config: FoldConfig,
) -> list[Note]:
    numberings = gutter.numberings if gutter else ()
    if not context.index or len(numberings) > _MOST_NUMBERINGS:
        return []
    shown = sum([each.end - each.start for each in numberings]) if context.action.gutters else 0
    if context.action.does("read") and (shown or len(lines)) <= _LONGEST_WHOLE_READ:
        return []
    fewest = max(config.min_reference_lines, FEWEST_HIDDEN)
    return notes_for(NewText(lines, own.keys, numberings), context.index, context.before, allowed, fewest)


def _numbered(folded: Folded, gutter: Gutter, notes: list[Note], context: FoldContext, config: FoldConfig) -> list[str]:
    spans = [(note.start, note.end) for note in notes]
    if context.thins and gutter.separator in context.action.gutters and (thin := numbers.thinned(gutter, spans)):
        folded.did("fold-numbers", thin.least_saved)
        return thin.lines
    if config.gutters and (plain := numbers.unpadded(gutter, folded.text)):
        folded.did("fold-gutter", plain.least_saved)
        return plain.lines
    return folded.text.split("\n") if notes else []


def _with_notes(folded: Folded, own: SentLines, lines: list[str], contents: list[str], notes: list[Note]) -> list[str]:
    sent: list[str] = []
    verbatim, done = bytearray(own.keys), 0
    references, excerpts = [], []
    for start, end, text, run, number in notes:
        sent += *lines[done : start + 1], text
        done = end - 1
        verbatim[(start + 1) * KEY : done * KEY] = NO_LINE * (done - start - 1)
        references.append(Reference(text, run.position, "\n".join(lines[start + 1 : done])))
        excerpts.append(Excerpt(run.position, start + run.shift, number, "\n".join(contents[start:end])))
    own.verbatim = bytes(verbatim)
    folded.did("fold-reference", LEAST_GAIN * len(notes))
    folded.hides, folded.references, folded.excerpts = True, tuple(references), tuple(excerpts)
    return sent + lines[done:]
