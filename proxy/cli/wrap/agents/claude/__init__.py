"""Claude Code."""

import time
from pathlib import Path

from ......config.errors import UserError
from ......config.model import Json
from ...apis import ANTHROPIC, AS_ANTHROPIC
from ...lasting import Addition, Proxy, as_json
from ...launch import Launch, no_proxy
from ...routes import Route, Unclear, key_among_headers, same_host
from ...their_files import read_json, table
from . import policy
from .clouds import cloud_in_use, point_at_cloud
from .resuming import SentTexts
from .settings import HEADERS, ClaudeSettings, add_settings, read_settings

PACKAGE = "@anthropic-ai/claude-code"

_BASE_URL = "ANTHROPIC_BASE_URL"
_TOKEN = "ANTHROPIC_AUTH_TOKEN"


def point(launch: Launch) -> None:
    if {"--bg", "--background"} & {*launch.options}:
        raise UserError("a background session would outlive this proxy; use `tersely service` for it")
    settings = read_settings(launch)
    cloud = cloud_in_use(settings)
    env = point_at_cloud(launch, settings, cloud) if cloud else _point_at_anthropic(launch, settings)
    env |= no_proxy(settings.env.get("NO_PROXY"), settings.env.get("no_proxy"))
    ours = {"env": env} | _denying(settings, launch.hidden_tools)
    in_file = add_settings(launch, settings, ours, secret=_TOKEN in env or HEADERS in env)
    _keep_resumable(launch, settings.folder, hint_is_wrong=in_file)


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    settings = read_settings(launch)
    cloud = cloud_in_use(settings)
    settings.check_not_managed(cloud.variable if cloud else _BASE_URL)
    if cloud:
        if cloud.api is ANTHROPIC and proxy.leads_home(ANTHROPIC):
            raise UserError(f"your key for Foundry would go to Anthropic; start the proxy with {ANTHROPIC.flag}")
        env = cloud.variables(proxy.base_url(cloud.api))
    elif proxy.leads_home(ANTHROPIC):
        if Path(launch.program).is_file():
            policy.check_it_is_fetched(launch, settings.folder)
        env = {_BASE_URL: proxy.base_url(ANTHROPIC), AS_ANTHROPIC: "1"}
    else:
        policy.check_none_is_lost(settings.folder, f"the proxy leads to {proxy.upstream(ANTHROPIC)}")
        _check_login_stays(proxy.upstream(ANTHROPIC), settings)
        env = {_BASE_URL: proxy.base_url(ANTHROPIC)}
    env |= key_among_headers(proxy.key, HEADERS, settings.env.get(HEADERS))
    return [as_json("~/.claude/settings.json", {"env": env})]


def _denying(settings: ClaudeSettings, tools: list[str]) -> Json:
    """Claude Code leaves such tools out itself, and a plain resume adds them in a way that keeps signatures."""
    denied = table(settings.given, "permissions").get("deny") or []
    return {"permissions": {"deny": [*denied, *tools]}} if tools else {}


def _point_at_anthropic(launch: Launch, settings: ClaudeSettings) -> dict[str, str]:
    routes = launch.routes
    routes.only(ANTHROPIC, "claude")
    settings.check_not_managed(_BASE_URL)
    route = routes.open(ANTHROPIC, routes.choose(ANTHROPIC, lambda: _own_upstream(launch, settings)))
    env = {_BASE_URL: route.url}
    if route.key:
        env |= {_TOKEN: route.key, "ANTHROPIC_API_KEY": ""}
    elif not same_host(route.upstream, settings.own_value(_BASE_URL) or ANTHROPIC.default):
        _check_login_stays(route.upstream, settings)
        if token := settings.env.get(_TOKEN):  # it may come from a project's file that Claude Code will not load
            env[_TOKEN] = str(token)
    return env | _keep_policy(launch, settings, route)


def _own_upstream(launch: Launch, settings: ClaudeSettings) -> str:
    url = settings.trusted(_BASE_URL)
    profiles = launch.folder("ANTHROPIC_CONFIG_DIR", launch.home / ".config/anthropic").glob("configs/*.json")
    for path in () if url else profiles:
        if not same_host(str(read_json(path).get("base_url") or ANTHROPIC.default), ANTHROPIC.default):
            raise Unclear(f"the profile {path} has a base URL of its own")
    return url or ANTHROPIC.default


def _check_login_stays(upstream: str, settings: ClaudeSettings) -> None:
    """Claude Code sends its stored login to any base URL, unless it has another credential."""
    if same_host(upstream, ANTHROPIC.default) or settings.env.get(_TOKEN) or settings.own.get("apiKeyHelper"):
        return
    # An interactive session asks before it uses ANTHROPIC_API_KEY, and otherwise keeps to the login.
    if settings.has_login or not settings.env.get("ANTHROPIC_API_KEY"):
        raise UserError(f"your Anthropic login could go to {upstream}; set ANTHROPIC_AUTH_TOKEN to that host's key")


def _keep_policy(launch: Launch, settings: ClaudeSettings, route: Route) -> dict[str, str]:
    own = settings.own_value(_BASE_URL) or ANTHROPIC.default
    to_anthropic = same_host(route.upstream, ANTHROPIC.default)
    if not to_anthropic and same_host(route.upstream, own) and not route.key:
        return {}  # Claude Code treats our URL as it treated its own
    if not to_anthropic or route.key:
        if same_host(own, ANTHROPIC.default) or settings.is_on(AS_ANTHROPIC):
            reason = "Claude Code fetches it only with its own credentials, and only when it talks to Anthropic"
            policy.check_none_is_lost(settings.folder, reason)
        # With a login, it would look the policy up with our one-time key, and switch features off when that fails.
        return {AS_ANTHROPIC: "1" if to_anthropic and not settings.has_login else ""}
    policy.check_it_is_fetched(launch, settings.folder)
    return {AS_ANTHROPIC: "1"}


def _keep_resumable(launch: Launch, folder: Path, *, hint_is_wrong: bool) -> None:
    began, sent = time.time(), SentTexts(launch.data_dir, folder)
    sent.finish_earlier_runs()
    launch.observers.append(sent.note)
    launch.keeps_signatures = True

    def finish() -> None:
        if not sent.finish():
            launch.resume = "without tersely, its reasoning would be lost", ["--resume", *_only_session(folder, began)]
        elif hint_is_wrong and (session := _only_session(folder, began)):
            launch.resume = "Claude Code's own hint names a file that is gone", ["--resume", *session]

    launch.afterwards.callback(finish)


def _only_session(folder: Path, since: float) -> list[str]:
    """The id of this run's session; none if several were written to, so that Claude Code offers its list."""
    name = "".join(c if c.isascii() and c.isalnum() else "-" for c in str(Path.cwd()))
    written = [path.stem for path in (folder / "projects" / name).glob("*.jsonl") if path.stat().st_mtime >= since]
    return written if len(written) == 1 else []
