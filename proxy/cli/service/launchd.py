"""A launchd agent."""

import os
import plistlib
import shlex
import time
from pathlib import Path

from ....config.files import make_private_folder, write_atomically
from .manager import Job, run, succeeds

_LABEL = "tersely"
_POLL_SECONDS = 0.2


class Launchd:
    def __init__(self) -> None:
        self.file = Path.home() / f"Library/LaunchAgents/{_LABEL}.plist"
        self._log = Path.home() / "Library/Logs/tersely.log"
        self.logs = f"tail {shlex.quote(str(self._log))}"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{_LABEL}"

    def install(self, job: Job) -> None:
        self._unload()
        agent = {
            "Label": _LABEL,
            "ProgramArguments": job.command,
            "EnvironmentVariables": dict(job.env),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": job.stop_seconds,
            "ProcessType": "Interactive",  # otherwise its CPU and I/O are throttled
            "StandardOutPath": str(self._log),
            "StandardErrorPath": str(self._log),
        }
        make_private_folder(self._log.parent)
        write_atomically(self.file, plistlib.dumps(agent))
        run("launchctl", "bootstrap", self._domain, str(self.file))

    def is_active(self) -> bool:
        return self._is_loaded() and "state = running" in run("launchctl", "print", self._target)

    def uninstall(self) -> None:
        self._unload()
        self.file.unlink()

    def _is_loaded(self) -> bool:
        return succeeds("launchctl", "print", self._target)

    def _unload(self) -> None:
        """`bootout` may return while open streams still drain, and launchd ends those in time."""
        if self._is_loaded():
            run("launchctl", "bootout", self._target)
        while self._is_loaded():
            time.sleep(_POLL_SECONDS)
