"""Qwen Code. A model in `modelProviders` has its own base URL; for any other, `--openai-base-url` comes first."""

import sys
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from urllib.parse import urlsplit

from .....config.errors import UserError
from .....config.model import Json, merged
from ..apis import OPENAI
from ..lasting import Addition, Proxy, as_json
from ..launch import Launch
from ..mirror import mirror_with_url
from ..routes import Route, Unclear, same_host
from ..their_files import agreed, in_dotenvs, in_variables, read_json, table

PACKAGE = "@qwen-code/qwen-code"

_URL = "OPENAI_BASE_URL"
_SETTINGS = "settings.json"
_SYSTEM = {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}


def point(launch: Launch) -> None:
    launch.routes.only(OPENAI, "qwen")
    folder = launch.folder("QWEN_HOME", launch.home / ".qwen").absolute()
    system = Path(_SYSTEM.get(sys.platform, "/etc/qwen-code")) / _SETTINGS
    paths = [folder / _SETTINGS, Path.cwd() / ".qwen" / _SETTINGS]
    paths = [] if "--bare" in launch.options else [*paths, launch.folder("QWEN_CODE_SYSTEM_SETTINGS_PATH", system)]
    files = {path.resolve(): read_json(path) for path in paths}
    settings: Json = reduce(merged, files.values(), {})
    login = launch.value("--auth-type") or table(settings, "security", "auth").get("selectedType") or "openai"
    if not str(login).startswith("openai"):
        raise UserError(f"Qwen Code's login is {login}; pass `-- --auth-type openai`, with a key and a base URL")
    model = launch.value("-m", "--model") or table(settings, "model").get("name") or launch.env.get("OPENAI_MODEL")
    declaring = [path for path, each in files.items() if any(not model or e.get("id") == model for e in _entries(each))]
    if not declaring:
        route = launch.routes.open(OPENAI, launch.routes.choose(OPENAI, lambda: _own_url(launch, folder, settings)))
        launch.remove("--openai-base-url")
        launch.args[:0] = ["--openai-base-url", route.url]
        if route.key:
            launch.remove("--openai-api-key")
            launch.env["OPENAI_API_KEY"] = route.key
    elif declaring == [(folder / _SETTINGS).resolve()]:
        route = _point_entry(launch, folder, files[declaring[0]], model)
    else:
        raise UserError(
            f"{declaring[-1]} has modelProviders; move them to {folder / _SETTINGS}, or use `tersely serve`"
        )
    if (urlsplit(route.upstream).hostname or "").endswith(".aliyuncs.com"):
        launch.env["DASHSCOPE_PROXY_BASE_URL"] = route.url  # or it would stop marking what to cache


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    """A model in `modelProviders` takes `baseUrl` and `generationConfig` in its own entry."""
    auth = {"security": {"auth": {"selectedType": "openai", "baseUrl": proxy.base_url(OPENAI)}}}
    headers = {"model": {"generationConfig": {"customHeaders": proxy.headers}}} if proxy.key else {}
    return [as_json("~/.qwen/settings.json", auth | headers)]


def _entries(settings: Json) -> Iterator[Json]:
    for provider in table(settings, "modelProviders").values():
        models = provider.get("models") if isinstance(provider, dict) else provider
        yield from (entry for entry in (models if isinstance(models, list) else ()) if isinstance(entry, dict))


def _own_url(launch: Launch, folder: Path, settings: Json) -> str:
    if given := launch.value("--openai-base-url") or launch.env.get(_URL):
        return given
    if table(settings, "security", "folderTrust").get("enabled"):
        raise Unclear("which files Qwen Code reads depends on whether it trusts this folder")
    folders = (Path.cwd(), *Path.cwd().parents, launch.home)
    dotenvs = [path for each in folders for path in (each / ".qwen/.env", each / ".env")]
    found = [path for path in (*dotenvs, folder / ".env") if path.is_file()]
    mentions = in_dotenvs(found, [_URL]) + in_variables(table(settings, "env"), [_URL])
    if not (url := agreed(mentions + in_variables(table(settings, "security", "auth"), ["baseUrl"]), "")):
        raise Unclear("no base URL is set for Qwen Code")
    if mentions and in_dotenvs(found[:1], ["OPENAI_API_KEY"]) and not in_dotenvs(found[:1], [_URL]):
        raise Unclear(f"{found[0]} holds a key, but another file holds the base URL")
    return url


def _point_entry(launch: Launch, folder: Path, settings: Json, model: object) -> Route:
    picked = table(settings, "model").get("baseUrl")
    candidates = [entry for entry in _entries(settings) if not model or entry.get("id") == model]
    entry = next((each for each in candidates if picked and each.get("baseUrl") == picked), candidates[0])
    own = str(entry.get("baseUrl") or "")
    route = launch.routes.open(OPENAI, launch.routes.choose(OPENAI, lambda: own))
    if not (route.key or same_host(route.upstream, own) or launch.routes.is_tersely(own)):
        raise UserError(f"the key of the model {entry.get('id')} is not meant for {route.upstream}; add one for that")
    if not own:
        raise UserError(f"give the model {entry.get('id')} a baseUrl in {folder / _SETTINGS}")
    if route.key:
        entries = (each for each in _entries(settings) if each.get("baseUrl") == own)
        launch.env |= {str(each.get("envKey") or "OPENAI_API_KEY"): route.key for each in entries}
    copy = mirror_with_url(launch, folder / _SETTINGS, own, route.url)
    launch.env = {"QWEN_RUNTIME_DIR": str(folder)} | launch.env | {"QWEN_HOME": str(copy.parent)}
    return route
