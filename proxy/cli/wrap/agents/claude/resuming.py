"""Lets a conversation go on without tersely: once Claude Code has ended, its logs get the texts that were signed.

Those texts are noted in a file as they are sent. If `wrap` is killed, a process that waits for its end finishes the
work; if the whole machine went down, the next `wrap claude` does.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ......config.errors import InvalidInput
from ......config.files import make_private_folder
from .....telemetry.exchange import Exchange
from ...process import is_running
from ...their_files import read_state
from .logs import Change, InUse, Unrecognised, bring_into_line, calls_in

_POLL_SECONDS = 0.2
_CLOCK_SLACK_SECONDS = 2  # a file's time may lag the clock
_AFTER_END_OF_INPUT = 'read -r _; test -e "$0" && exec "$@" "$0"'
_FINISH = f"import sys; from {__name__} import finish_when_free; finish_when_free(sys.argv[1])"


class SentTexts:
    """The texts of one run that went out changed."""

    def __init__(self, data_dir: Path, claude_folder: Path) -> None:
        self._heading = {"folder": str(claude_folder), "since": time.time() - _CLOCK_SLACK_SECONDS}
        self._file = data_dir / f"claude/sent-{os.getpid()}-{time.time_ns()}.jsonl"
        self._sent: dict[tuple[str, str, str], str] = {}
        self._stand_in: subprocess.Popen[bytes] | None = None
        self._complete = True
        self._hid_tools = False  # one that Claude Code sent, and would send again

    def note(self, exchange: Exchange) -> None:
        self._hid_tools |= bool(exchange.hidden_tools)
        texts = _texts_of(exchange) if exchange.billed and exchange.status == 200 else ()
        if new := [text for text in texts if self._sent.get(text[:3], text.original) != text.sent]:
            try:
                self._append(new)
                self._sent |= {text[:3]: text.sent for text in new}
                self._complete = True
            except OSError:  # they are tried again with the next request
                self._complete = False

    def finish(self) -> bool:
        """Return whether a plain `claude --resume` will keep its reasoning."""
        in_line = not self._file.exists() or _finish(self._file)
        if self._stand_in and not self._file.exists():
            self._stand_in.communicate()
        return in_line and self._complete and not self._hid_tools

    def finish_earlier_runs(self) -> None:
        for file in self._file.parent.glob("sent-*-*.jsonl"):
            if sys.platform != "win32" and not is_running(int(file.name.split("-")[1])):
                _finish(file)

    def _append(self, texts: list[Change]) -> None:
        make_private_folder(self._file.parent)
        with open(self._file, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(f"\n{json.dumps(row)}" for row in (texts if file.tell() else [self._heading, *texts]))
        if not self._stand_in and sys.platform != "win32":
            command = ["/bin/sh", "-c", _AFTER_END_OF_INPUT, self._file, sys.executable, "-P", "-c", _FINISH]
            nowhere = subprocess.DEVNULL
            self._stand_in = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
            )


def _texts_of(exchange: Exchange) -> Iterator[Change]:
    if not (outcome := exchange.outcome):
        return
    next_call = ""
    for position in reversed(range(len(outcome.records))):
        entry = outcome.records[position].entry
        if entry.calls:
            next_call = entry.calls[0].id
        elif entry.role in ("tool", "user", "assistant"):
            yield Change(entry.call_id or next_call, entry.role, entry.text, outcome.text(position))


def finish_when_free(name: str) -> None:
    file = Path(name)
    folder, _, _ = _read(file)
    while file.exists():
        sessions = _open_sessions(folder)
        _finish(file)
        while file.exists() and sessions and sessions <= _open_sessions(folder):
            time.sleep(_POLL_SECONDS)
        time.sleep(_POLL_SECONDS)


def _finish(file: Path) -> bool:
    """Return whether every log is in line. The file goes, unless a log that needs it is still in use."""
    try:
        in_line = _bring_all_into_line(*_read(file))
    except InUse:
        return False
    except OSError:
        in_line = False
    file.unlink(missing_ok=True)
    return in_line


def _read(file: Path) -> tuple[Path, float, dict[str, list[Change]]]:
    rows = []
    for line in file.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # cut short by a crash or a full disk
            rows.append(json.loads(line))
    if not rows or not isinstance(rows[0], dict):
        raise OSError(f"{file} has no heading")
    changes = defaultdict(list)
    for change in {tuple(row[:3]): Change(*row) for row in rows[1:]}.values():
        if change.sent != change.original:
            changes[change.call].append(change)
    return Path(rows[0]["folder"]), rows[0]["since"], changes


def _bring_all_into_line(folder: Path, since: float, changes: dict[str, list[Change]]) -> bool:
    """Sub-agents have logs of their own, in a folder that is named after the session."""
    written = [path for path in (folder / "projects").rglob("*.jsonl") if _is_newer(path, since)]
    ours = [path for path in written if not calls_in(path.read_bytes()).isdisjoint(changes)]
    sessions = _open_sessions(folder)
    free = [path for path in ours if sessions.isdisjoint((*path.parts, path.stem))]
    in_line = "" not in changes and bool(ours or not written or not changes)
    for path in free:
        try:
            bring_into_line(path, changes)
        except Unrecognised:
            in_line = False
    if free != ours:
        raise InUse
    return in_line


def _is_newer(path: Path, since: float) -> bool:
    try:
        return path.stat().st_mtime >= since
    except FileNotFoundError:
        return False


def _open_sessions(folder: Path) -> set[str]:
    """Each Claude Code that runs keeps a file there, and one that was killed leaves it behind."""
    sessions = set()
    for path in folder.glob("sessions/*.json"):
        with contextlib.suppress(InvalidInput, OSError):
            if path.stem.isdecimal() and is_running(int(path.stem)):
                sessions.add(str(read_state(path).get("sessionId")))
    return sessions
