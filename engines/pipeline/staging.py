"""Runs a mode's stages on one text, and keeps each change that is worth its price."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...filters.selection import FALLBACK
from ..fold import display
from ..model.record import Rewrite
from ..model.stage import Stage, StageContext, StageResult
from ..model.tokens import TokenCount

log = logging.getLogger("tersely")

_LEAST_GAIN_OF_A_LOSS = 5  # tokens


def guarded[T, *Arguments](
    engine: str, rewrite: Rewrite, work: Callable[[*Arguments], T], *arguments: *Arguments
) -> T | None:
    """A stage that raises is skipped and counted. The log names the fault, never the text."""
    try:
        return work(*arguments)
    except Exception as error:
        log.warning("the %s stage raised %s and was skipped", engine, type(error).__name__)
        rewrite.faults += (engine,)
        return None


def staged(text: str, context: StageContext, stages: Sequence[Stage], rewrite: Rewrite) -> str:
    """The text that the stages leave. The account of it is added to `rewrite`."""
    for stage in stages:
        change = guarded(stage.engine, rewrite, stage.run, text, context)
        if change is None:
            continue
        rewrite.filter_id = change.filter_id or rewrite.filter_id
        change = _with_display_marked(text, change, context)
        if change.text == text or not change.text.strip():
            continue
        before, after = TokenCount(text), TokenCount(change.text)
        if before.exceeds(after.tokens + (_LEAST_GAIN_OF_A_LOSS - 1) * change.lossy):
            text = change.text
            rewrite.sizes += (("fold", before), (stage.engine, after))
            rewrite.techniques += change.techniques
            rewrite.rules += change.rules
            rewrite.raws += (change.raw,) if change.raw else ()
    return text


def _with_display_marked(text: str, change: StageResult, context: StageContext) -> StageResult:
    """A change that has no note of its own may have taken colours or redrawn lines with it."""
    if change.lossy or change.text == text or not ("\x1b" in text or "\r" in text):
        return change
    if display.needs_colour(text, repeatable=context.repeatable, recognised=is_recognised(change.filter_id)):
        return StageResult(text)
    return replace(change, text=display.marked(change.text, text, repeatable=context.repeatable))


def is_recognised(filter_id: str) -> bool:
    return filter_id not in ("", FALLBACK)
