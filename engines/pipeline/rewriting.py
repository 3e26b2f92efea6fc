"""Decides what is sent for one entry, from that entry and what came before it."""

from dataclasses import replace

from ...filters.lines import NOTE_START
from ..fold.labels import own_writing, user_message
from ..model.record import Record, Rewrite
from ..model.stage import StageContext
from ..model.tokens import TokenCount
from ..tools.actions import Action, shell_action
from ..tools.envelopes import UNCOUNTABLE, open_result, open_user_message
from .results import rewrite_result
from .staging import staged
from .state import ConversationState

# A larger text passes untouched. No context has room for many such, and each line takes memory while it is worked on.
MOST_CHARACTERS = 2 << 20
MOST_LINES = 50_000


def rewrite_entry(record: Record, state: ConversationState) -> bool:
    """Fill in `record`, which so far holds the entry, its calls and its mode."""
    entry = record.entry
    if entry.calls:
        _calls(record, state)
    elif entry.role == "tool":
        _tool_result(record, state)
    elif entry.role == "user" and not _is_too_large(entry.text):
        _user_message(record, state)
    elif entry.role == "assistant" and not state.history.reasoning and not _is_too_large(entry.text):
        _said(record, state)
    return True


def _is_too_large(text: str) -> bool:
    if len(text) <= MOST_LINES:
        return False
    return len(text) > MOST_CHARACTERS or text.count("\n") + text.count("\r") + text.count("\\n") > MOST_LINES


def _calls(record: Record, state: ConversationState) -> None:
    if not state.policy.refers or state.index.is_full:
        return
    paths = state.calls.precedents.paths
    for call, action in zip(record.entry.calls, record.calls):
        if action.files_written and not _is_too_large(call.arguments):
            state.calls.note_paths(action)
            record.sources += tuple(own_writing(action, paths))


def _tool_result(record: Record, state: ConversationState) -> None:
    entry, calls = record.entry, state.calls
    action, begins = calls.action_for(entry.call_id), calls.start_result(entry, len(state.entries))
    if reason := _reason_not_to_open(record, state):
        record.action, record.rewrite.skipped, record.printed = action, reason, UNCOUNTABLE
        return
    opened = open_result(entry.text, action, calls.precedents)
    if opened.script and not action.command:
        action = shell_action(opened.script, action.tool or "bash")
    rewrite_result(record, opened, action, state, begins)


def _reason_not_to_open(record: Record, state: ConversationState) -> str:
    if state.policy.is_off:
        return "mode-off"
    if record.entry.for_program:
        return "for-program"
    return "too-large" if _is_too_large(record.entry.text) else ""


def _user_message(record: Record, state: ConversationState) -> None:
    if state.policy.is_off or record.entry.for_program:
        return
    fenced = state.calls.fenced_action() if state.history.in_reply else None
    if opened := open_user_message(record.entry.text, after_command=fenced is not None):
        action: Action = fenced if fenced and not opened.script else shell_action(opened.script)
        rewrite_result(record, opened, action, state, len(state.entries))
        return
    _said(record, state)
    if state.policy.refers and not state.index.is_full:
        record.sources = tuple(user_message(record.rewrite.text))


def _said(record: Record, state: ConversationState) -> None:
    context = StageContext(record.entry.role, beside_call=record.beside_call)
    record.rewrite.text = staged(record.entry.text, context, state.policy.modes[record.mode].stages, record.rewrite)


def freeze(record: Record, text: str) -> None:
    """Send `text` whatever the stages gave. Nothing may point into it, since we do not know its lines."""
    if text == record.rewrite.text:
        return
    changed, action = text != record.entry.text, record.action
    sizes = (("", record.size), ("journal", TokenCount(text))) if changed else ()
    record.rewrite = Rewrite(text, sizes, skipped="" if changed else "signed-history")
    record.shortened = (action, *action.batch) if action and changed and NOTE_START in text else ()
    record.sources = tuple([replace(source, verbatim=b"") for source in record.sources])
    record.excerpts, record.frozen = (), True
