"""Decides what is sent for one result: opens its envelope, runs the stages and `fold` on each output, and closes it."""

from ..fold.engine import FoldContext, Folded, as_source, fold
from ..model.record import Record, Rewrite
from ..model.stage import StageContext
from ..model.tokens import TokenCount, cost_of_parting
from ..tools.actions import Action
from ..tools.envelopes import Envelope, Output
from .staging import guarded, is_recognised, staged
from .state import ConversationState

_SHORTEST = 40  # characters; nothing shorter is worth a look


def rewrite_result(record: Record, opened: Envelope, action: Action, state: ConversationState, begins: int) -> None:
    """`begins` is the position of the result's first part."""
    entry, outputs = record.entry, opened.outputs
    record.action, record.process_id = action, opened.process_id
    record.escaped, record.printed = opened.escaped, opened.printed
    record.failed = entry.failed or any(output.exit_code for output in outputs)
    actions = [output.action or action for output in outputs]
    record.asked_again = next(filter(None, map(state.repeats.shortened_by, actions)), "")
    record.rewrite.skipped = _reason_to_skip(record, action, actions, state)
    contexts = [_context(output, each, record, state, begins) for output, each in zip(outputs, actions)]
    if not record.rewrite.skipped and _rewritten(record, opened, contexts, state):
        return
    if not opened.escaped:  # the model reads JSON's escapes there, and not the lines
        sources = (as_source(output.text, context) for output, context in zip(outputs, contexts) if context.indexes)
        record.sources = tuple(filter(None, sources))


def _reason_to_skip(record: Record, action: Action, actions: list[Action], state: ConversationState) -> str:
    if record.mode == "off":
        return "mode-off"
    if state.policy.excludes(action):
        return "excluded"
    if any(each.command and each.command.wants_raw for each in actions):
        return "raw-requested"
    if record.asked_again:
        return "asked-again"
    if action.kind == "instructions":
        return "instructions"
    return "too-short" if len(record.entry.text) < _SHORTEST else ""


def _context(output: Output, action: Action, record: Record, state: ConversationState, begins: int) -> FoldContext:
    command, policy = action.command, state.policy
    once_only = command is not None and (command.changes_files or not command.repeatable)
    indexes = policy.refers and not state.index.is_full
    exact = state.refused.concern(action)
    return FoldContext(
        action,
        state.calls.precedents.paths,
        failed=record.entry.failed or bool(output.exit_code),
        repeatable=not (once_only or action.polls or record.process_id),
        indexes=indexes,
        index=state.index if indexes and not exact else None,
        before=begins,
        thins=policy.thins and bool(action.gutters) and not exact and not state.calls.edits_by_line,
    )


def _rewritten(record: Record, opened: Envelope, contexts: list[FoldContext], state: ConversationState) -> bool:
    """Fill in the record. False means that the text goes out as it came, and that its sources are still to find."""
    rewrite, original, outputs = record.rewrite, record.entry.text, opened.outputs
    parts = [_folded(output.text, context, record, state) for output, context in zip(outputs, contexts)]
    text = opened.close([part.text for part in parts])
    size = TokenCount(text)
    shorter = (
        text != original and bool(text.strip()) and (_surely_saves(opened, parts) or record.size.exceeds(size.tokens))
    )
    if shorter or text == original:
        record.sources = tuple([part.source for part in parts if part.source])
    if not shorter:
        reason = "stage-failed" if rewrite.faults else _why_nothing(contexts, rewrite)
        record.rewrite = Rewrite(original, filter_id=rewrite.filter_id, skipped=reason, faults=rewrite.faults)
        return text == original
    techniques = [*rewrite.techniques, *[technique for part in parts for technique in part.techniques]]
    rewrite.text, rewrite.sizes = text, (("", record.size), *rewrite.sizes, ("fold", size))
    rewrite.techniques = tuple(dict.fromkeys(techniques + ["fold-envelope"] * (opened.least_saved != 0)))
    rewrite.references = tuple([reference for part in parts for reference in part.references])
    record.excerpts = tuple([excerpt for part in parts for excerpt in part.excerpts])
    record.shortened = tuple([context.action for context, part in zip(contexts, parts) if part.hides])
    return True


def _folded(output: str, context: FoldContext, record: Record, state: ConversationState) -> Folded:
    rewrite, policy = record.rewrite, state.policy
    place = StageContext(record.entry.role, context.action, context.failed, context.repeatable)
    text = staged(output, place, policy.modes[record.mode].stages, rewrite)
    context.recognised = is_recognised(rewrite.filter_id)
    folded = guarded("fold", rewrite, fold, text, context, policy.settings.fold_config) or Folded(text)
    if text is not output:
        folded.hides = True
        folded.least_saved = None if folded.least_saved is None else folded.least_saved + 1
    return folded


def _surely_saves(opened: Envelope, parts: list[Folded]) -> bool:
    """Most steps know a number of tokens that they save at least, so the request need not wait for a count."""
    bounds = [opened.least_saved, *[part.least_saved for part in parts]]
    if None in bounds:
        return False
    risk = sum([cost_of_parting(output.text, "\\n") for output in opened.outputs]) if opened.escaped else 0
    return sum(filter(None, bounds)) > risk


def _why_nothing(contexts: list[FoldContext], rewrite: Rewrite) -> str:
    if any(context.action.shows_source for context in contexts):
        return "source-kept-exact"
    known = is_recognised(rewrite.filter_id) or all(each.action.only("search", "listing") for each in contexts)
    return "no-gain" if known else "unrecognised"
