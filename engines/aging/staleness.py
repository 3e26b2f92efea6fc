"""Which results an agent has probably finished with.

Logs and searches go stale within a few turns. A file is different: agents read first and edit much later,
so a read stays until the user asks for something else, and for as long as the file is being edited.
"""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from ...config.settings import AgingConfig
from ..model.history import History
from ..model.record import Record
from ..tools.actions import Action
from ..tools.paths import file_name

_INSTRUCTION_FILE = re.compile(
    r"(?:^|/)(?:SKILL|AGENTS|CLAUDE|GEMINI|QWEN|copilot-instructions)\.md$|\.cursorrules$|/skills/.*\.md$",
    re.IGNORECASE,
)
_UNTOUCHABLE = ("mode-off", "excluded", "instructions", "raw-requested", "for-program", "too-large")
_SUPERSEDED_AFTER_TURNS = 2
_IN_USE_TURNS = 25
_LINES_OF_A_STUB = 3


@dataclass
class _Since:
    """What has happened after the result in question."""

    user_spoke: bool = False
    failure: bool = False
    asked: set[str] = field(default_factory=set)
    rewritten: set[str] = field(default_factory=set)
    in_use: set[str] = field(default_factory=set)


def stale_positions(history: History, config: AgingConfig, frozen: Container[int]) -> Iterator[int]:
    """Newest first. Text that a reference points at is the caller's to keep."""
    records, turn, since = history.records, len(history.turn_starts), _Since()
    for position in range(len(records) - 1, history.signed_until, -1):
        record = records[position]
        age = turn - bisect_right(history.turn_starts, position)
        if not (action := record.action):
            # The first turns after a request show whether it concerns the same files.
            since.user_spoke |= age >= config.keep_turns and _is_request(record)
            continue
        if position not in frozen and _is_stale(record, action, age, since, config) and _can_come_back(record, action):
            yield position
        since.failure = since.failure or record.reports_failure
        if action.replaces_file and not record.failed:
            since.rewritten.update(action.files_written)
        # "Unchanged since the last read", or an error: the earlier copy is the one in use.
        is_stub = action.kind == "read" and record.entry.text.count("\n") < _LINES_OF_A_STUB
        if age < _IN_USE_TURNS:
            since.in_use.update(map(file_name, action.files_read if is_stub else action.files_written))
        if not is_stub and (not record.entry.call_id or records[position - 1].entry.call_id != record.entry.call_id):
            since.asked.add(action.identity)  # not before all parts of this result have been seen


def _is_request(record: Record) -> bool:
    """Clients put reminders and notices in user messages too, in tags."""
    return record.entry.role == "user" and not record.entry.text.lstrip().startswith("<")


def _is_stale(record: Record, action: Action, age: int, since: _Since, config: AgingConfig) -> bool:
    if action.identity in since.asked or (action.files_read and since.rewritten.issuperset(action.files_read)):
        return age >= min(_SUPERSEDED_AFTER_TURNS, config.keep_turns)
    if age < config.keep_turns or (not since.failure and record.reports_failure):
        return False
    if not action.shows_source or action.only("diff") or action.reads_only_logs:
        return True
    if not since.in_use.isdisjoint(map(file_name, action.files_read + action.files_written)):
        return False
    return age >= (min(2 * config.keep_turns, config.keep_read_turns) if since.user_spoke else config.keep_read_turns)


def _can_come_back(record: Record, action: Action) -> bool:
    """Whether asking again is safe and cheap. Instructions stay too: an agent would not know that it lacks them."""
    if record.rewrite.skipped in _UNTOUCHABLE or record.process_id or action.polls or not action.identity:
        return False
    if any(map(_INSTRUCTION_FILE.search, action.files_read)):
        return False
    return action.command.repeatable if action.command else action.kind in ("read", "edit", "search", "listing")
