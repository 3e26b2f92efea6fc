"""Claude Code. Its settings files beat the environment, and `--settings` beats all but the managed ones."""

import json
import sys
import time
from pathlib import Path

from ....config.errors import UserError
from ....config.model import Json, merged
from .launch import Launch, no_proxy
from .routes import ANTHROPIC, Unclear, same_host
from .their_files import parse_json, project_folders, read_json, table

_BASE_URL = "ANTHROPIC_BASE_URL"
_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "GATEWAY")
_OTHER_TRANSPORTS = (*(f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS), "ANTHROPIC_UNIX_SOCKET")
_MANAGED = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}


def point(launch: Launch) -> None:
    routes = launch.routes
    routes.only(ANTHROPIC, "claude")
    if {"--bg", "--background"} & {*launch.options}:
        raise UserError("a background session would outlive this proxy; use `tersely serve` for it")
    folder = launch.folder("CLAUDE_CONFIG_DIR", launch.home / ".claude")
    state = read_json(launch.folder("CLAUDE_CONFIG_DIR", launch.home) / ".claude.json")
    given = _given_settings(launch)
    user, project = _settings_files(launch, folder)
    own = merged(merged({"env": launch.env | table(state, "env")}, user), given)
    env = table(own, "env")
    for settings in project.values():
        env = env | table(settings, "env")
    env |= table(given, "env")
    _check_reachable(env, folder)

    upstream = routes.choose(ANTHROPIC, lambda: _own_upstream(launch, table(own, "env"), env, project))
    route = routes.open(ANTHROPIC, upstream)
    ours = {_BASE_URL: route.url} | no_proxy(env.get("NO_PROXY"), env.get("no_proxy"))
    if route.key:
        ours |= {_TOKEN: route.key, "ANTHROPIC_API_KEY": ""}
    elif not same_host(route.upstream, str(table(own, "env").get(_BASE_URL) or ANTHROPIC.default)):
        _check_login_stays(route.upstream, own | {"env": env}, state, folder)
        if env.get(_TOKEN):  # it may come from a project's file that Claude Code will not load
            ours[_TOKEN] = str(env[_TOKEN])
    launch.env |= ours
    launch.remove("--settings")  # only the last one would count
    launch.args[:0] = ["--settings", str(launch.write("settings.json", json.dumps(merged(given, {"env": ours}))))]
    began = time.time()
    launch.resume_args = lambda: ["--resume", *_only_session(folder, began)]


def _given_settings(launch: Launch) -> Json:
    given = launch.value("--settings").strip()
    if not given or given.startswith("{"):
        return parse_json(given, "--settings")
    return parse_json(Path(given).read_text("utf-8-sig", "replace"), given)


def _settings_files(launch: Launch, folder: Path) -> tuple[Json, dict[Path, Json]]:
    sources = (launch.values("--setting-sources") or ["user,project,local"])[-1]
    sources = "" if "--restricted" in launch.options else sources
    names = [name for s, name in (("project", "settings.json"), ("local", "settings.local.json")) if s in sources]
    paths = [each / ".claude" / name for name in names for each in reversed(project_folders(Path.cwd()))]
    user_file = folder / "settings.json"
    project = {path: read_json(path) for path in paths if path != user_file.resolve()}
    return read_json(user_file) if "user" in sources else {}, project


def _check_reachable(env: Json, folder: Path) -> None:
    managed = Path(_MANAGED.get(sys.platform, "/etc/claude-code"))
    drop_ins = sorted(managed.glob("managed-settings.d/*.json"))
    for path in (managed / "managed-settings.json", *drop_ins, folder / "remote-settings.json"):
        fixed = table(read_json(path), "env")
        if fixed.get(_BASE_URL):
            raise UserError(f"{path} fixes {_BASE_URL}, which only its administrator can point at tersely")
        env = env | fixed
    for name in _OTHER_TRANSPORTS:
        if str(env.get(name, "")).lower() not in ("", "0", "false", "no", "off"):
            raise UserError(
                f"{name} is set, and tersely relays only the Messages API; to use a gateway that speaks it, "
                f"unset that and pass {ANTHROPIC.flag}"
            )


def _own_upstream(launch: Launch, own_env: Json, env: Json, project: dict[Path, Json]) -> str:
    url = own_env.get(_BASE_URL) or ""
    if (env.get(_BASE_URL) or "") != url:  # Claude Code asks before it trusts a folder, and we run before that
        path = next(path for path in reversed(project) if _BASE_URL in table(project[path], "env"))
        raise Unclear(f"{path} sets {_BASE_URL}, and a project's file is not trusted with your key")
    profiles = launch.folder("ANTHROPIC_CONFIG_DIR", launch.home / ".config/anthropic").glob("configs/*.json")
    for path in () if url else profiles:
        if not same_host(str(read_json(path).get("base_url") or ANTHROPIC.default), ANTHROPIC.default):
            raise Unclear(f"the profile {path} has a base URL of its own")
    return url or ANTHROPIC.default


def _check_login_stays(upstream: str, settings: Json, state: Json, folder: Path) -> None:
    """Claude Code sends its stored login to any base URL, unless it has another credential."""
    env = settings["env"]
    if same_host(upstream, ANTHROPIC.default) or env.get(_TOKEN) or settings.get("apiKeyHelper"):
        return
    stored = state.get("oauthAccount") or state.get("primaryApiKey") or (folder / ".credentials.json").exists()
    # An interactive session asks before it uses ANTHROPIC_API_KEY, and otherwise keeps to the login.
    if stored or env.get("CLAUDE_CODE_OAUTH_TOKEN") or not env.get("ANTHROPIC_API_KEY"):
        raise UserError(f"your Anthropic login could go to {upstream}; set ANTHROPIC_AUTH_TOKEN to that host's key")


def _only_session(folder: Path, since: float) -> list[str]:
    """The id of this run's session; none if several were written to, so that Claude Code offers its list."""
    name = "".join(c if c.isascii() and c.isalnum() else "-" for c in str(Path.cwd()))
    written = [path.stem for path in (folder / "projects" / name).glob("*.jsonl") if path.stat().st_mtime >= since]
    return written if len(written) == 1 else []
