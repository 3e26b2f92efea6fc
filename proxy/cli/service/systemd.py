"""A systemd user unit. Its variables are in a file of their own, since `systemctl show` prints those in a unit."""

import json
import re

import platformdirs

from ....config.files import write_atomically
from .manager import Job, run, succeeds

_UNIT = "tersely.service"
_SYSTEMCTL = ("systemctl", "--user")
_TEXT = """[Unit]
Description=tersely, a proxy for coding agents

[Service]
ExecStart={command}
EnvironmentFile=%E/systemd/user/tersely.env
Restart=on-failure
RestartSec=2
TimeoutStopSec={stop_seconds}
KillMode=mixed

[Install]
WantedBy=default.target
"""


class Systemd:
    logs = f"journalctl --user -u {_UNIT}"

    def __init__(self) -> None:
        self.file = platformdirs.user_config_path("systemd") / "user" / _UNIT
        self._variables = self.file.with_suffix(".env")

    def install(self, job: Job) -> None:
        run(*_SYSTEMCTL, "daemon-reload")  # where there is no user session, this fails before anything is written
        lines = (f'{name}="{re.sub(r'["\\`$]', r"\\\g<0>", value)}"\n' for name, value in job.env.items())
        write_atomically(self._variables, "".join(lines).encode())
        program, *arguments = job.command
        command = " ".join(map(_quoted, [program, *(word.replace("$", "$$") for word in arguments)]))
        write_atomically(self.file, _TEXT.format(command=command, stop_seconds=job.stop_seconds).encode())
        self.file.chmod(0o644)
        run(*_SYSTEMCTL, "daemon-reload")
        run(*_SYSTEMCTL, "enable", _UNIT)
        run(*_SYSTEMCTL, "restart", _UNIT)

    def is_active(self) -> bool:
        return succeeds(*_SYSTEMCTL, "is-active", "--quiet", _UNIT)

    def uninstall(self) -> None:
        run(*_SYSTEMCTL, "disable", "--now", _UNIT)
        self._variables.unlink(missing_ok=True)
        self.file.unlink()
        run(*_SYSTEMCTL, "daemon-reload")


def _quoted(word: str) -> str:
    """systemd reads JSON's escapes."""
    return json.dumps(word.replace("%", "%%"), ensure_ascii=False)
