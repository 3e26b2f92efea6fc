"""Decides what is sent for one entry, from that entry and the history before it."""

import logging
from collections.abc import Callable

from ..fold.engine import Folded, as_source, fold
from ..fold.labels import own_writing, result_label, user_message
from ..fold.sources import one_source
from ..model.history import History
from ..model.record import Record, Reference, Rewrite
from ..model.stage import StageContext
from ..model.tokens import count_tokens, tokens_saved_in_head
from ..rtk import gutter
from ..tools.actions import Action, shell_action
from ..tools.envelopes import Envelope, open_result, open_user_message
from .policy import ModeStages, Policy

log = logging.getLogger("tersely")

_SHORTEST = 40  # characters; nothing shorter is worth a look
_LEAST_GAIN_OF_A_LOSS = 5  # tokens


def rewrite_entry(record: Record, history: History, policy: Policy) -> None:
    """Fill in `record`, which so far holds the entry, its calls and its mode."""
    entry, course = record.entry, policy.courses[record.mode]
    if record.calls:
        record.sources = tuple(found for action in record.calls for found in own_writing(action))
    elif entry.for_program:
        record.rewrite.skipped = "for-program"
    elif entry.role == "tool":
        action = history.action_for(entry.call_id)
        opened = open_result(entry.text, action, wraps=history.wraps_in_json.get(action.tool))
        if opened.script and not action.command:
            action = shell_action(opened.script, action.tool or "bash")
        _result(record, opened, action, history, policy)
    elif entry.role == "user":
        fenced = history.fenced_action()
        if opened := open_user_message(entry.text, after_command=fenced is not None):
            _result(
                record, opened, fenced if fenced and not opened.script else shell_action(opened.script), history, policy
            )
        else:
            record.rewrite.text = _staged(entry.text, StageContext("user"), course, record.rewrite)
            record.sources = tuple(user_message(record.rewrite.text))
    elif entry.role == "assistant" and not history.reasoning:
        record.rewrite.text = _staged(entry.text, StageContext("assistant"), course, record.rewrite)


def guarded[T](engine: str, rewrite: Rewrite, work: Callable[[], T]) -> T | None:
    """A stage that raises is skipped and counted. The log names the fault, never the text."""
    try:
        return work()
    except Exception as error:
        log.warning("the %s stage raised %s and was skipped", engine, type(error).__name__)
        rewrite.faults += (engine,)
        return None


def _result(record: Record, opened: Envelope, action: Action, history: History, policy: Policy) -> None:
    entry, rewrite = record.entry, record.rewrite
    record.action, record.process_id, record.escaped = action, opened.process_id, opened.escaped
    record.failed = entry.failed or bool(opened.exit_code)
    record.asked_again = history.repeats_shortened(action)
    rewrite.skipped = _reason_to_skip(record, action, policy)
    folded = None if rewrite.skipped else _rewritten_outputs(record, opened, action, history, policy)
    if folded is not None:
        source = one_source([part.source for part in folded])
        record.targets = tuple(target for part in folded for target in part.targets)
    else:
        verbatim = () if opened.escaped or not policy.refers else opened.outputs
        source = one_source([as_source(output, action) for output in verbatim])
    if label := result_label(action):
        record.sources = ((label, source),)


def _reason_to_skip(record: Record, action: Action, policy: Policy) -> str:
    if record.mode == "off":
        return "mode-off"
    if policy.excludes(action):
        return "excluded"
    if action.command and action.command.wants_raw:
        return "raw-requested"
    if record.asked_again:
        return "asked-again"
    if action.kind == "instructions":
        return "instructions"
    return "too-short" if len(record.entry.text) < _SHORTEST else ""


def _rewritten_outputs(
    record: Record, opened: Envelope, action: Action, history: History, policy: Policy
) -> list[Folded] | None:
    """Set the record's rewrite. None means that the text goes out as it came."""
    rewrite, course = record.rewrite, policy.courses[record.mode]
    once_only = action.command is not None and (action.command.changes_files or not action.command.repeatable)
    repeatable = not (once_only or action.polls or opened.process_id)
    context = StageContext(record.entry.role, action, record.failed, repeatable)
    sent = history.sent if policy.refers and not history.follows_failed_edit(action) else None
    folded = []
    for output in opened.outputs:
        text = _staged(output, context, course, rewrite)
        part = guarded(
            "fold",
            rewrite,
            lambda text=text: fold(text, action, policy.settings.fold_config, sent, failed=record.failed),
        )
        folded.append(part or Folded(text))
    outputs = [part.text for part in folded]
    text = opened.close(outputs)
    techniques = [technique for part in folded for technique in part.techniques]
    if opened.close(opened.outputs) != record.entry.text:
        techniques.append("fold-envelope")
    if course.thins_gutters and gutter.may_thin(action) and not history.edits_by_line and sent:
        text = _thinned(text, opened.close([gutter.thin_gutter(output, action) for output in outputs]), rewrite)

    saved = _tokens_saved(record, text) if text != record.entry.text and text.strip() else 0
    if saved <= 0:
        reason = "stage-failed" if rewrite.faults else _why_nothing(action, rewrite)
        record.rewrite = Rewrite(record.entry.text, filter_id=rewrite.filter_id, skipped=reason, faults=rewrite.faults)
        return folded if text == record.entry.text else None
    rewrite.text = text
    targets = [target for part in folded for target in part.targets]
    rewrite.references = tuple(Reference(target.note, target.position, target.hidden) for target in targets)
    if by_fold := saved - rewrite.tokens_saved:
        rewrite.saved["fold"] = by_fold
    rewrite.techniques = tuple(dict.fromkeys([*rewrite.techniques, *techniques]))
    rewrite.shortened |= "fold-reference" in techniques
    return folded


def _tokens_saved(record: Record, text: str) -> int:
    in_head = tokens_saved_in_head(record.entry.text, text)  # often only the envelope has changed
    return record.tokens - count_tokens(text) if in_head is None else in_head


def _staged(text: str, context: StageContext, course: ModeStages, rewrite: Rewrite) -> str:
    """Run the mode's stages, keeping each change that leaves fewer tokens."""
    for stage in course.stages:
        change = guarded(stage.engine, rewrite, lambda run=stage.run, text=text: run(text, context))
        if change is None:
            continue
        rewrite.filter_id = change.filter_id or rewrite.filter_id
        if change.text == text or not change.text.strip():
            continue
        saved = count_tokens(text) - count_tokens(change.text)
        if saved >= (_LEAST_GAIN_OF_A_LOSS if change.lossy else 1):
            text = change.text
            rewrite.saved[stage.engine] = rewrite.saved.get(stage.engine, 0) + saved
            rewrite.techniques += change.techniques
            rewrite.rules += change.rules
            rewrite.shortened |= stage.engine == "rtk"
            rewrite.raws += (change.raw,) if change.raw else ()
    return text


def _thinned(text: str, thinned: str, rewrite: Rewrite) -> str:
    """This rtk filter comes after `fold`, whose references need every line's number."""
    saved = count_tokens(text) - count_tokens(thinned) if thinned != text else 0
    if saved < _LEAST_GAIN_OF_A_LOSS:
        return text
    rewrite.saved["rtk"] = rewrite.saved.get("rtk", 0) + saved
    rewrite.techniques += ("rtk-gutter",)
    rewrite.filter_id = gutter.FILTER_ID
    return thinned


def _why_nothing(action: Action, rewrite: Rewrite) -> str:
    if action.shows_source:
        return "source-kept-exact"
    return (
        "no-gain"
        if rewrite.filter_id not in ("", "generic-output") or action.only("search", "listing")
        else "unrecognised"
    )


def freeze(record: Record, text: str) -> None:
    """Send `text` whatever the stages gave. Nothing may point into it, since we do not know its lines."""
    if text == record.rewrite.text:
        return
    changed = text != record.entry.text
    saved = {"journal": record.tokens - count_tokens(text)} if changed else {}
    shortened = changed and "[tersely: " in text
    record.rewrite = Rewrite(text, saved, skipped="" if changed else "signed-history", shortened=shortened)
    record.sources = tuple((label, None) for label, _ in record.sources)
    record.targets, record.frozen = (), True
