"""Claude Code's settings. Its files beat the environment, and `--settings` beats all but the managed ones."""

import json
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ......config.errors import UserError
from ......config.model import Json, merged
from ...launch import Launch
from ...routes import Unclear
from ...their_files import parse_json, project_folders, read_json, read_state, table

HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_MANAGED = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}


@dataclass(frozen=True)
class ClaudeSettings:
    folder: Path
    state: Json  # ~/.claude.json
    given: Json  # with --settings
    own: Json  # all that the user set, with the environment as its `env`
    project: dict[Path, Json]
    managed: dict[Path, Json]

    @property
    def layers(self) -> tuple[Json, ...]:
        """Each beats those before it, if Claude Code trusts this folder."""
        return self.own, *self.project.values(), self.given, *self.managed.values()

    @cached_property
    def env(self) -> Json:
        return {name: value for layer in self.layers for name, value in table(layer, "env").items()}

    @property
    def has_login(self) -> bool:
        stored = self.state.get("oauthAccount") or self.state.get("primaryApiKey")
        return bool(stored or (self.folder / ".credentials.json").exists() or self.env.get("CLAUDE_CODE_OAUTH_TOKEN"))

    def is_on(self, name: str) -> bool:
        return str(self.env.get(name, "")).lower() not in ("", "0", "false", "no", "off")

    def own_value(self, name: str) -> str:
        return str(table(self.own, "env").get(name) or "")

    def trusted(self, name: str) -> str:
        """A variable that picks a host. Claude Code asks before it trusts a folder, and we run before that."""
        for settings in reversed(self.managed.values()):
            if value := table(settings, "env").get(name):
                return str(value)
        if str(self.env.get(name) or "") != self.own_value(name):
            path = next(path for path in reversed(self.project) if name in table(self.project[path], "env"))
            raise Unclear(f"{path} sets {name}, and a project's file is not trusted with your key")
        return self.own_value(name)

    def check_not_managed(self, name: str) -> None:
        for path, settings in self.managed.items():
            if table(settings, "env").get(name):
                raise UserError(f"{path} fixes {name}, which only its administrator can point at tersely")


def read_settings(launch: Launch) -> ClaudeSettings:
    folder = launch.folder("CLAUDE_CONFIG_DIR", launch.home / ".claude").absolute()
    state = read_state(launch.folder("CLAUDE_CONFIG_DIR", launch.home) / ".claude.json")
    given = _given(launch)
    user, project = _files(launch, folder)
    own = merged(merged({"env": launch.env | table(state, "env")}, user), given)
    system = Path(_MANAGED.get(sys.platform, "/etc/claude-code"))
    drop_ins = sorted(system.glob("managed-settings.d/*.json"))
    managed = (system / "managed-settings.json", *drop_ins, folder / "remote-settings.json")
    return ClaudeSettings(folder, state, given, own, project, {path: read_json(path) for path in managed})


def add_settings(launch: Launch, settings: ClaudeSettings, ours: Json, *, secret: bool) -> bool:
    """Return whether they went into a file, which Claude Code then names in its hint on how to resume."""
    launch.env |= ours["env"]
    launch.remove("--settings")  # only the last one would count
    text = json.dumps(merged(settings.given, ours))
    in_file = secret or bool(settings.given) or sys.platform == "win32"  # other users can read a command line
    launch.args[:0] = ["--settings", str(launch.write("settings.json", text)) if in_file else text]
    return in_file


def _given(launch: Launch) -> Json:
    given = launch.value("--settings").strip()
    if not given or given.startswith("{"):
        return parse_json(given, "--settings")
    if not Path(given).is_file():
        raise UserError(f"--settings: {given} is no file")
    return read_json(Path(given))


def _files(launch: Launch, folder: Path) -> tuple[Json, dict[Path, Json]]:
    sources = (launch.values("--setting-sources") or ["user,project,local"])[-1]
    sources = "" if "--restricted" in launch.options else sources
    names = [name for s, name in (("project", "settings.json"), ("local", "settings.local.json")) if s in sources]
    paths = [each / ".claude" / name for name in names for each in reversed(project_folders(Path.cwd()))]
    user_file = folder / "settings.json"
    project = {path: read_json(path) for path in paths if path != user_file.resolve()}
    return read_json(user_file) if "user" in sources else {}, project
