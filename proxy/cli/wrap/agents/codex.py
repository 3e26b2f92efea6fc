"""Codex. `-c` beats its config files, and it ignores providers in a project's file."""

import json
import shlex
import tomllib
from functools import reduce
from pathlib import Path

from .....config.errors import UserError
from .....config.model import Json, merged
from ..apis import OPENAI
from ..lasting import Addition, Proxy
from ..launch import Launch
from ..routes import Route, Unclear, same_host
from ..their_files import in_dotenvs, read_toml, table

PACKAGE = "@openai/codex"

_CHATGPT = "https://chatgpt.com/backend-api/codex"
_OVERRIDE = ("-c", "--config")
_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_URL = "OPENAI_BASE_URL"
_OUR_KEY = "TERSELY_WRAP_KEY"
_OUR_PROVIDER = "tersely-wrap"


def point(launch: Launch) -> None:
    routes = launch.routes
    routes.only(OPENAI, "codex")
    _keep_tersely_on_path(launch)
    config = _config(launch)
    name = "" if "--oss" in launch.options else str(config.get("model_provider", "openai"))
    provider = table(config, "model_providers", name) if name != "openai" else {}
    if provider and "aws" not in provider and name != "amazon-bedrock":
        _point_custom(launch, name, provider)
    elif name == "openai":
        _point_built_in(launch, config)
    elif name and (flagged := routes.flagged(OPENAI)):
        _use_new_provider(launch, routes.open(OPENAI, flagged))
    else:
        raise UserError(f"tersely cannot tell where {name or '--oss'} leads; leave it out, and pass --upstream URL")


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    with_login = same_host(proxy.upstream(OPENAI), _CHATGPT)
    lines = [
        'model_provider = "tersely"  # above the first [table]',
        "",
        "[model_providers.tersely]",
        'name = "tersely"',
        f"base_url = {json.dumps(proxy.base_url(OPENAI))}",
        "requires_openai_auth = true" if with_login else 'env_key = "OPENAI_API_KEY"',
        *(f"http_headers.{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in proxy.headers.items()),
    ]
    return [Addition("~/.codex/config.toml", "\n".join(lines))]


def _keep_tersely_on_path(launch: Launch) -> None:
    """Codex runs commands in login shells, whose profile may set PATH anew. Bash reads BASH_ENV after that."""
    script = f'PATH={shlex.quote(str(launch.bin))}:"$PATH"\n'
    launch.env.setdefault("BASH_ENV", str(launch.write("bash-env", script)))


def _folder(launch: Launch) -> Path:
    return launch.folder("CODEX_HOME", launch.home / ".codex")


def _config(launch: Launch) -> Json:
    folder, profile = _folder(launch), launch.value("-p", "--profile")
    own = [folder / "config.toml", *([folder / f"{profile}.config.toml"] if profile else [])]
    paths = [Path("/etc/codex/config.toml"), *([] if "--ignore-user-config" in launch.options else own)]
    config = reduce(merged, [*map(read_toml, paths), *map(_override, launch.values(*_OVERRIDE))])
    return merged(config, table(config, "profiles", profile or str(config.get("profile"))))


def _override(setting: str) -> Json:
    key, _, text = setting.partition("=")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip().strip("\"'")
    *outer, last = key.strip().split(".")
    return reduce(lambda inner, part: {part: inner}, reversed(outer), {last: value})


def _set(launch: Launch, settings: dict[str, str]) -> None:
    """Right after the user's last `-c`: before and after a subcommand, one list may replace the other."""
    at = max((end for _, end, _ in launch.spans(*_OVERRIDE)), default=0)
    launch.args[at:at] = [word for key, value in settings.items() for word in ("-c", f"{key}={json.dumps(value)}")]


def _point_custom(launch: Launch, name: str, provider: Json) -> None:
    def own() -> str:
        if not provider.get("base_url") or "." in name:
            raise Unclear(f"the provider {name} has no base_url that tersely can replace")
        return provider["base_url"]

    route = launch.routes.open(OPENAI, launch.routes.choose(OPENAI, own))
    moved = not same_host(route.upstream, str(provider.get("base_url")))
    if route.key or "." in name or (moved and not _leaves_tersely(launch, provider)):
        _use_new_provider(launch, route)  # this provider's credentials are for another host
    else:
        _set(launch, {f"model_providers.{name}.base_url": route.url})


def _leaves_tersely(launch: Launch, provider: Json) -> bool:
    """Whether the provider was set up for `tersely serve`, with a key for the host behind that."""
    return not provider.get("requires_openai_auth") and launch.routes.is_tersely(str(provider.get("base_url")))


def _point_built_in(launch: Launch, config: Json) -> None:
    env, configured = launch.env, config.get("openai_base_url")
    login = _login(launch)
    from_variables = not login and not env.get("CODEX_API_KEY") and bool(env.get("OPENAI_API_KEY") or env.get(_URL))

    def own() -> str:
        if configured:
            return configured
        if mentions := in_dotenvs([_folder(launch) / ".env"], [_URL]):
            raise Unclear(f"Codex may or may not follow {mentions[0][0]}")
        if from_variables:
            return env.get(_URL) or OPENAI.default
        if env.get(_URL, "").rstrip("/") not in ("", OPENAI.default):
            raise Unclear(f"{_URL} is set, but Codex's login may be meant for OpenAI")
        if "ChatGPT" in login and not env.get("CODEX_API_KEY"):
            return _CHATGPT
        if "API key" in login or (not login and env.get("CODEX_API_KEY")):
            return OPENAI.default
        raise Unclear("tersely cannot tell which login Codex will use" if login else "Codex is not logged in")

    route = launch.routes.open(OPENAI, launch.routes.choose(OPENAI, own))
    at_home = any(same_host(route.upstream, str(url)) for url in (OPENAI.default, _CHATGPT, configured))
    if at_home and not (route.key or from_variables):
        _set(launch, {"openai_base_url": route.url})
    else:
        _use_new_provider(launch, route)


def _login(launch: Launch) -> str:
    """Codex is asked, since its login may be in the system's keyring."""
    answer = launch.ask("login", "status")
    return answer.stdout + answer.stderr if answer.returncode == 0 else ""


def _use_new_provider(launch: Launch, route: Route) -> None:
    """Such a provider is sent the key in its variable, and never the stored login."""
    provider = {"name": "tersely", "base_url": route.url, "wire_api": "responses"}
    if route.key:
        launch.env[_OUR_KEY] = route.key
    if variable := _OUR_KEY if route.key else next((name for name in _KEYS if launch.env.get(name)), None):
        provider["env_key"] = variable
    settings = {f"model_providers.{_OUR_PROVIDER}.{key}": value for key, value in provider.items()}
    _set(launch, settings | {"model_provider": _OUR_PROVIDER})
