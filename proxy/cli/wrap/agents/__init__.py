"""The agents that tersely knows, by the name of their program. Each is one module, and one line below."""

import re
import sys
from pathlib import Path
from typing import Protocol

from .....config.errors import UserError
from ..lasting import Addition, Proxy
from ..launch import Launch
from ..variables import point_any
from . import aider, claude, cline, codex, copilot, gemini, mini, opencode, pi, qwen


class Agent(Protocol):
    @property
    def PACKAGE(self) -> str: ...

    def point(self, launch: Launch) -> None:
        """Change the launch so that it uses routes of its own, or raise `UserError`."""

    def set_up(self, launch: Launch, proxy: Proxy) -> list[Addition]: ...


AGENTS: dict[str, Agent] = {
    "claude": claude,
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
    "copilot": copilot,
    "cline": cline,
    "pi": pi,
    "qwen": qwen,
    "aider": aider,
    "mini": mini,
}
# These keep their providers in settings of their own, or talk to their maker's servers.
_NOT_POINTED = {
    *("amp", "auggie", "cn", "codebuddy", "crush", "cursor-agent", "devin", "droid", "goose", "hermes", "iflow"),
    *("jules", "junie", "kilo", "kilocode", "kimi", "kiro-cli", "openclaw", "openhands", "plandex", "qodercli", "vibe"),
}
_PACKAGE_RUNNERS = ("npx", "bunx", "pnpx", "uvx")
_VERSION = re.compile(r"(?<=.)(?:@|==).*")


def point(launch: Launch) -> None:
    name = Path(launch.program).stem if sys.platform == "win32" else Path(launch.program).name
    if name in _NOT_POINTED:
        raise UserError(
            f"tersely cannot point {name} at a proxy, so it would run direct. If its settings take a base URL, give "
            f"it that of `tersely serve`; if it follows the SDKs' variables, use `tersely wrap -- env {name}`"
        )
    packages = {_VERSION.sub("", word) for word in launch.options} if name in _PACKAGE_RUNNERS else ()
    if known := next((known for known, agent in AGENTS.items() if agent.PACKAGE in packages), None):
        raise UserError(f"tersely cannot point {known} through {name}; install it, and use `tersely wrap {known}`")
    (AGENTS[name].point if name in AGENTS else point_any)(launch)
