"""Whether this shell and Claude Code's settings point at the proxy, in a way that will work."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ....config.errors import UserError
from ....config.options import Startup, environment
from ...server.guard import KEY_HEADER
from ...server.health import RunningProxy
from ..wrap.agents.claude.settings import HEADERS, read_settings
from ..wrap.apis import ANTHROPIC, AS_ANTHROPIC, AZURE, BEDROCK, CODE_ASSIST, GEMINI, OPENAI, VERTEX, Api
from ..wrap.launch import Launch
from ..wrap.routes import Routes, same_host
from .findings import Finding


class _BaseUrl(NamedTuple):
    api: Api
    has_version: bool  # it ends in /v1
    keys: tuple[str, ...]  # the variables in which its clients take a key
    headers: str = ""  # and the one for extra headers


_OPENAI = _BaseUrl(OPENAI, True, ("OPENAI_API_KEY",))
_GEMINI_HEADERS = "GEMINI_CLI_CUSTOM_HEADERS"
_VARIABLES = {
    "OPENAI_BASE_URL": _OPENAI,
    "OPENAI_API_BASE": _OPENAI,
    "AZURE_OPENAI_ENDPOINT": _BaseUrl(AZURE, False, ("AZURE_OPENAI_API_KEY",)),
    "ANTHROPIC_BASE_URL": _BaseUrl(ANTHROPIC, False, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), HEADERS),
    "ANTHROPIC_FOUNDRY_BASE_URL": _BaseUrl(ANTHROPIC, False, ("ANTHROPIC_FOUNDRY_API_KEY",), HEADERS),
    "ANTHROPIC_BEDROCK_BASE_URL": _BaseUrl(BEDROCK, False, ("AWS_BEARER_TOKEN_BEDROCK",), HEADERS),
    "ANTHROPIC_VERTEX_BASE_URL": _BaseUrl(VERTEX, True, (), HEADERS),
    "GOOGLE_GEMINI_BASE_URL": _BaseUrl(GEMINI, False, ("GEMINI_API_KEY",), _GEMINI_HEADERS),
    "GOOGLE_VERTEX_BASE_URL": _BaseUrl(VERTEX, False, ("GOOGLE_API_KEY",), _GEMINI_HEADERS),
    "CODE_ASSIST_ENDPOINT": _BaseUrl(CODE_ASSIST, False, (), _GEMINI_HEADERS),
}


def client_findings(startup: Startup, proxy: RunningProxy, *, is_running: bool) -> Iterator[Finding]:
    env: dict[str, Any] = environment()
    try:
        settings = read_settings(Launch("claude", [], env, Routes(startup, {}, None), Path()))
        env = env | {name: value for name, value in settings.env.items() if name.startswith(("ANTHROPIC", "_CLAUDE"))}
    except UserError as error:
        yield "note", "claude", str(error)
    ours = (f"{proxy.url}/", f"http://localhost:{proxy.url.rpartition(':')[2]}/")
    names = [name for name in _VARIABLES if f"{env.get(name, '')}/".startswith(ours)]
    key = startup.options.api_key.get_secret_value() if startup.options.api_key else ""
    problems = [problem for name in names for problem in _problems(name, env, proxy, key)]
    if not names:
        yield "note", "shell", "not pointed at the proxy: use `tersely wrap`, or see `tersely setup`"
    elif problems:
        yield from problems
    elif is_running:
        yield "ok", "shell", f"{', '.join(names)} points at the proxy"
    else:
        yield "FAIL", "shell", f"{', '.join(names)} points at a proxy that is not running: start it, or unset that"


def _problems(name: str, env: Mapping[str, Any], proxy: RunningProxy, key: str) -> Iterator[Finding]:
    variable = _VARIABLES[name]
    if str(env[name]).rstrip("/").endswith("/v1") != variable.has_version:
        yield "FAIL", "shell", f"{name} must {'not ' * (not variable.has_version)}end in /v1"
    if not (upstream := proxy.upstreams.get(variable.api.field, "")) and "/c/" not in env[name]:
        yield "FAIL", "shell", f"{name} points at the proxy, which has no upstream for it: pass {variable.api.flag}"
    if proxy.needs_key and not _shows_key(variable, env, key):
        how = f"set {variable.headers}='{KEY_HEADER}: KEY'" if variable.headers else f"send the header {KEY_HEADER}"
        verdict = "FAIL" if variable.headers else "note"  # a program may set that header where we cannot see it
        yield verdict, "shell", f"clients of {name} get 401 without TERSELY_API_KEY: {how}, as `tersely setup` shows"
    if name == "ANTHROPIC_BASE_URL" and same_host(upstream, ANTHROPIC.default) and not env.get(AS_ANTHROPIC):
        verdict = "FAIL" if shutil.which("claude") or (Path.home() / ".claude").exists() else "note"
        yield verdict, "claude", f"Claude Code will not fetch your organisation's policy: set {AS_ANTHROPIC}=1"


def _shows_key(variable: _BaseUrl, env: Mapping[str, Any], key: str) -> bool:
    """Where this shell does not know the key, any value in the header counts."""
    _, header, rest = str(env.get(variable.headers, "")).casefold().partition(f"{KEY_HEADER}:")
    return bool(header and rest.lstrip().startswith(key.casefold())) or any(env.get(n, 0) == key for n in variable.keys)
