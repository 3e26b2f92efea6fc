"""Decides what is sent for one entry, from that entry and the history before it."""

import logging
from collections.abc import Callable

from ..fold import numbers
from ..fold.engine import Folded, as_source, fold
from ..fold.labels import own_writing, result_label, user_message
from ..model.record import Record, Reference, Rewrite
from ..model.sources import one_source
from ..model.stage import StageContext
from ..model.tokens import TokenCount, count_tokens
from ..tools.actions import Action, shell_action
from ..tools.envelopes import Envelope, open_result, open_user_message
from .policy import ModeStages, Policy
from .state import ConversationState

log = logging.getLogger("tersely")

_SHORTEST = 40  # characters; nothing shorter is worth a look
_LEAST_GAIN_OF_A_LOSS = 5  # tokens


def rewrite_entry(record: Record, state: ConversationState, policy: Policy) -> None:
    """Fill in `record`, which so far holds the entry, its calls and its mode."""
    entry, course = record.entry, policy.modes[record.mode]
    if record.calls:
        record.sources = tuple(found for action in record.calls for found in own_writing(action))
    elif entry.for_program:
        record.rewrite.skipped = "for-program"
    elif entry.role == "tool":
        action = state.calls.action_for(entry.call_id)
        opened = open_result(entry.text, action, wraps=state.calls.wraps_in_json.get(action.tool))
        if opened.script and not action.command:
            action = shell_action(opened.script, action.tool or "bash")
        _result(record, opened, action, state, policy)
    elif entry.role == "user":
        fenced = state.calls.fenced_action() if state.history.in_reply else None
        if opened := open_user_message(entry.text, after_command=fenced is not None):
            _result(
                record, opened, fenced if fenced and not opened.script else shell_action(opened.script), state, policy
            )
        else:
            _said(record, course)
            record.sources = tuple(user_message(record.rewrite.text))
    elif entry.role == "assistant" and not state.history.reasoning:
        _said(record, course)


def _said(record: Record, course: ModeStages) -> None:
    rewrite = record.rewrite
    rewrite.text = _staged(record.entry.text, StageContext(record.entry.role), course, rewrite)


def guarded[T](engine: str, rewrite: Rewrite, work: Callable[[], T]) -> T | None:
    """A stage that raises is skipped and counted. The log names the fault, never the text."""
    try:
        return work()
    except Exception as error:
        log.warning("the %s stage raised %s and was skipped", engine, type(error).__name__)
        rewrite.faults += (engine,)
        return None


def _result(record: Record, opened: Envelope, action: Action, state: ConversationState, policy: Policy) -> None:
    entry, rewrite = record.entry, record.rewrite
    record.action, record.process_id, record.escaped = action, opened.process_id, opened.escaped
    record.failed = entry.failed or bool(opened.exit_code)
    record.asked_again = state.repeats.shortened_by(action)
    rewrite.skipped = _reason_to_skip(record, action, policy)
    folded = None if rewrite.skipped else _rewritten_outputs(record, opened, action, state, policy)
    if folded is not None:
        source = one_source([part.source for part in folded])
        record.excerpts = tuple(target for part in folded for target in part.targets)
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
    record: Record, opened: Envelope, action: Action, state: ConversationState, policy: Policy
) -> list[Folded] | None:
    """Set the record's rewrite. None means that the text goes out as it came."""
    rewrite, course = record.rewrite, policy.modes[record.mode]
    once_only = action.command is not None and (action.command.changes_files or not action.command.repeatable)
    repeatable = not (once_only or action.polls or opened.process_id)
    context = StageContext(record.entry.role, action, record.failed, repeatable)
    sent = state.sent if policy.refers and not state.refused.concern(action) else None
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
    if course.thins_gutters and numbers.may_thin(action) and not state.calls.edits_by_line and sent:
        text = _thinned(text, opened.close([numbers.thin_gutter(output, action) for output in outputs]), rewrite)

    size = TokenCount(text)
    if text == record.entry.text or not text.strip() or not record.size.exceeds(size.tokens):
        reason = "stage-failed" if rewrite.faults else _why_nothing(action, rewrite)
        record.rewrite = Rewrite(record.entry.text, filter_id=rewrite.filter_id, skipped=reason, faults=rewrite.faults)
        return folded if text == record.entry.text else None
    rewrite.text = text
    targets = [target for part in folded for target in part.targets]
    rewrite.references = tuple(Reference(target.note, target.position, target.hidden) for target in targets)
    rewrite.sizes = (("", record.size), *rewrite.sizes, ("fold", size))
    rewrite.techniques = tuple(dict.fromkeys([*rewrite.techniques, *techniques]))
    rewrite.shortened |= "fold-reference" in techniques
    return folded


def _staged(text: str, context: StageContext, course: ModeStages, rewrite: Rewrite) -> str:
    """Run the mode's stages, keeping each change that leaves fewer tokens."""
    for stage in course.stages:
        change = guarded(stage.engine, rewrite, lambda run=stage.run, text=text: run(text, context))
        if change is None:
            continue
        rewrite.filter_id = change.filter_id or rewrite.filter_id
        if change.text == text or not change.text.strip():
            continue
        before, after = TokenCount(text), TokenCount(change.text)
        if before.exceeds(after.tokens + (_LEAST_GAIN_OF_A_LOSS - 1) * change.lossy):
            text = change.text
            rewrite.sizes += (("fold", before), (stage.engine, after))
            rewrite.techniques += change.techniques
            rewrite.rules += change.rules
            rewrite.shortened |= stage.engine == "rtk"
            rewrite.raws += (change.raw,) if change.raw else ()
    return text


def _thinned(text: str, thinned: str, rewrite: Rewrite) -> str:
    """This comes last, since references need every line's number."""
    saved = count_tokens(text) - count_tokens(thinned) if thinned != text else 0
    if saved < _LEAST_GAIN_OF_A_LOSS:
        return text
    rewrite.techniques += ("fold-numbers",)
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
    sizes = (("", record.size), ("journal", TokenCount(text))) if changed else ()
    shortened = changed and "[tersely: " in text
    record.rewrite = Rewrite(text, sizes, skipped="" if changed else "signed-history", shortened=shortened)
    record.sources = tuple((label, None) for label, _ in record.sources)
    record.excerpts, record.frozen = (), True
