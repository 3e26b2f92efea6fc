"""A program about to be started. An agent's set-up changes its arguments and environment."""

import contextlib
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ....config.errors import UserError
from ....config.options import Options
from ...telemetry.exchange import Exchange
from ..shared import TERSELY
from .routes import LOOPBACK, Routes

_ASK_SECONDS = 60


@dataclass
class Launch:
    program: str
    args: list[str]
    env: dict[str, str]
    routes: Routes
    scratch: Path  # owner-only, and removed afterwards
    hidden_tools: list[str] = field(default_factory=list)  # the names and globs that the proxy would leave out
    afterwards: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    observers: list[Callable[[Exchange], None]] = field(default_factory=list)  # each gets every finished request
    keeps_signatures: bool = False  # its set-up sees to it that a resume without tersely does
    resume: tuple[str, list[str]] | None = None  # why the program's own way to resume will not do, and its arguments

    @property
    def data_dir(self) -> Path:
        return self.routes.options.data_dir

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())

    @property
    def bin(self) -> Path:
        """Where the program finds `tersely`."""
        return self.scratch / "bin"

    def folder(self, variable: str, default: Path) -> Path:
        return Path(self.env.get(variable) or default).expanduser()

    @property
    def options(self) -> list[str]:
        """The arguments before `--`."""
        return self.args[: self.args.index("--")] if "--" in self.args else self.args

    def spans(self, *names: str) -> list[tuple[int, int, str]]:
        """Start, end and value of each `--name VALUE`, `--name=VALUE` and `-nVALUE`."""
        found, options = [], self.options
        for at, word in enumerate(options):
            if word in names and at + 1 < len(options):
                found.append((at, at + 2, options[at + 1]))
            elif name := next((n for n in names if word.startswith(f"{n}=" if n[1] == "-" else n)), None):
                found.append((at, at + 1, word[len(name) :].removeprefix("=")))
        return found

    def values(self, *names: str) -> list[str]:
        return [value for _, _, value in self.spans(*names)]

    def value(self, *names: str) -> str:
        return (self.values(*names) or [""])[-1]

    def remove(self, *names: str) -> None:
        for start, end, _ in reversed(self.spans(*names)):
            del self.args[start:end]

    def append(self, *words: str) -> None:
        at = len(self.options)
        self.args[at:at] = words

    def write(self, name: str, text: str) -> Path:
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def ask(
        self, *args: str, cwd: Path | None = None, env: dict[str, str] | None = None, typed: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Run one of the program's own commands that only reports."""
        try:
            return subprocess.run(
                [self.program, *args],
                env=env or self.env,
                cwd=cwd,
                input=typed,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_ASK_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise UserError(f"`{Path(self.program).name} {shlex.join(args)}` did not answer") from error


def no_proxy(*lists: str | None) -> dict[str, str]:
    """Variables that keep loopback away from an HTTP proxy. Programs differ on which spelling they read."""
    hosts = [host for each in lists for host in re.split(r"[,\s]+", each or "") if host]
    joined = "*" if "*" in hosts else ",".join(dict.fromkeys([*hosts, LOOPBACK]))
    return {"NO_PROXY": joined, "no_proxy": joined}


def offer_tersely(launch: Launch, options: Options, config: Path | None) -> None:
    """Let the agent's `tersely raw` find this store. DATA_DIR is not exported, as other programs use that name."""
    if config:
        launch.env["TERSELY_CONFIG"] = str(config.absolute())
    if sys.platform == "win32":
        return
    start = shlex.join(TERSELY)
    script = launch.write(
        "bin/tersely", f'#!/bin/sh\nDATA_DIR={shlex.quote(str(options.data_dir))} exec {start} "$@"\n'
    )
    script.chmod(0o700)
    launch.env["PATH"] = ":".join(filter(None, (str(launch.bin), launch.env.get("PATH"))))
