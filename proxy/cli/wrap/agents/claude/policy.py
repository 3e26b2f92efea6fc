"""Keeps an organisation's policy in force.

Behind a custom base URL, Claude Code fetches neither managed settings nor policy limits, and gives up the global
cache scope. An internal variable makes it treat the URL as Anthropic's. Any release may drop that, so each is asked.
"""

import socket
from pathlib import Path

from ......config.errors import UserError
from ......config.files import write_atomically
from ...apis import AS_ANTHROPIC
from ...launch import Launch, no_proxy
from ...routes import LOOPBACK
from ...their_files import read_state, table, text_of

_POLICY_LINES = ("Managed settings", "Organization policy")
_CREDENTIALS = ("ANTHROPIC_", "CLAUDE_CODE_OAUTH_")


def stored_policy(folder: Path) -> Path | None:
    """Claude Code's copy of what the organisation has set, if it has set anything."""
    settings, limits = folder / "remote-settings.json", folder / "policy-limits.json"
    return settings if read_state(settings) else limits if table(read_state(limits), "restrictions") else None


def check_none_is_lost(folder: Path, reason: str) -> None:
    if path := stored_policy(folder):
        raise UserError(f"your organisation's policy ({path}) would not be in force, since {reason}")


def check_it_is_fetched(launch: Launch, folder: Path) -> None:
    version = launch.ask("--version").stdout.strip()
    known = launch.data_dir / "claude/fetches-policy"
    if version and text_of(known) == version:
        return
    if _fetches_behind_a_proxy(launch):
        write_atomically(known, version.encode())
        return
    launch.ask("doctor", cwd=launch.scratch)  # as it is without us, so that its copy of the policy is current
    check_none_is_lost(folder, f"Claude Code {version} does not fetch it behind a proxy; run it without tersely")


def _fetches_behind_a_proxy(launch: Launch) -> bool:
    """With no credentials and a port that refuses, `doctor` sends nothing and says what keeps it from fetching."""
    env = {name: value for name, value in launch.env.items() if not name.startswith(_CREDENTIALS)} | no_proxy()
    with socket.socket() as refusing:
        refusing.bind((LOOPBACK, 0))
        env |= {
            "ANTHROPIC_BASE_URL": f"http://{LOOPBACK}:{refusing.getsockname()[1]}",
            AS_ANTHROPIC: "1",
            "ANTHROPIC_CONFIG_DIR": str(launch.scratch / "no-profiles"),
            "CLAUDE_CONFIG_DIR": str(launch.scratch / "no-login"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        report = launch.ask("doctor", cwd=launch.scratch, env=env).stdout
    lines = [line for line in report.splitlines() if line.startswith(_POLICY_LINES)]
    return bool(lines) and not any("ANTHROPIC_BASE_URL" in line for line in lines)
