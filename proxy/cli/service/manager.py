"""What every service manager does for us."""

import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from ....config.errors import UserError


class Job(NamedTuple):
    command: list[str]
    env: Mapping[str, str]  # it may hold keys
    stop_seconds: int


class Manager(Protocol):
    @property
    def file(self) -> Path:
        """It exists while the service is installed."""
        ...

    @property
    def logs(self) -> str:
        """The command that shows them."""
        ...

    def install(self, job: Job) -> None:
        """Also start it, in place of one that runs."""

    def is_active(self) -> bool: ...

    def uninstall(self) -> None: ...


def succeeds(*command: str) -> bool:
    return _finished(command).returncode == 0


def run(*command: str) -> str:
    if (done := _finished(command)).returncode:
        raise UserError(f"`{shlex.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def _finished(command: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except FileNotFoundError as error:
        raise UserError(f"{command[0]} is not on PATH; start `tersely serve` some other way") from error
