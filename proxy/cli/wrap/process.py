"""Runs the program as if the shell had: same terminal, same process group, same end."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

_FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGTSTP")
_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", *_FROM_KEYBOARD)


async def run_to_end(command: list[str], env: dict[str, str]) -> int:
    """The exit code, or minus the signal that ended it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        if child is None:
            early.append(number)
        elif child.returncode is None and not (signal.Signals(number).name in _FROM_KEYBOARD and _in_foreground()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(child.pid, number)

    for name in _PASSED_ON:
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup, which the program inherits
            signal.signal(number, pass_on)
    child = subprocess.Popen(command, env=env, close_fds=False)  # ours are not inheritable; the shell's stay open
    for number in early:
        child.send_signal(number)
    child.returncode = await asyncio.to_thread(_wait, child)
    return child.returncode


def _in_foreground() -> bool:
    """Whether the terminal sends what is typed to our whole group, so that the program has its signal already."""
    if sys.platform == "win32":
        return True
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _wait(child: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return child.wait()
    while os.WIFSTOPPED(status := os.waitpid(child.pid, os.WUNTRACED)[1]):
        if _in_foreground():  # Ctrl-Z: the shell takes the terminal back only once we stop too
            os.kill(os.getpid(), signal.SIGSTOP)
    return os.waitstatus_to_exitcode(status)


def end_like(code: int) -> NoReturn:
    """A shell's loop stops on Ctrl-C only if its command died of that signal."""
    if code < 0 and -code in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    raise SystemExit(128 - code if code < 0 else code)


def is_running(pid: int) -> bool:
    """Never on Windows, where asking would signal it, and where a file that is in use cannot be replaced anyway."""
    if sys.platform == "win32":
        return False
    try:
        os.kill(pid, 0)
    except OSError, OverflowError:  # gone, or another user's
        return False
    with contextlib.suppress(OSError):  # in a container, often nobody collects a process that has ended
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z"
    return True
