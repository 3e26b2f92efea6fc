"""Cline's CLI. It takes a base URL only from its list of providers, which it also saves."""

import copy
import json
from pathlib import Path

from .....config.errors import UserError
from .....config.model import Json, merged
from ..apis import ANTHROPIC, GEMINI, OPENAI
from ..lasting import Addition, Proxy, as_json
from ..launch import Launch
from ..mirror import mirror
from ..providers import DEFAULT_URLS, Provider, lasting_urls, point_providers
from ..their_files import parse_json, read_json, table

PACKAGE = "cline"

_PROVIDERS = {
    "anthropic": (ANTHROPIC, DEFAULT_URLS[ANTHROPIC]),
    "gemini": (GEMINI, DEFAULT_URLS[GEMINI]),
    "openai-native": (OPENAI, OPENAI.default),
    "openai-compatible": (OPENAI, OPENAI.default),
    "openrouter": (OPENAI, "https://openrouter.ai/api/v1"),
    "deepseek": (OPENAI, "https://api.deepseek.com/v1"),
    "litellm": (OPENAI, ""),
    "lmstudio": (OPENAI, "http://localhost:1234/v1"),
}
_ELSEWHERE = {"-z", "--zen", "--kanban", "hub", "kanban", "connect", "schedule"}


def point(launch: Launch) -> None:
    if _ELSEWHERE & {*launch.options}:
        raise UserError("Cline's hub would outlive this proxy; use `tersely service` and `tersely setup cline` for it")
    if launch.values("--data-dir") or launch.env.get("CLINE_SANDBOX"):
        raise UserError("Cline would ignore our list of providers; set CLINE_DATA_DIR in place of --data-dir")
    listed = read_json(file := _file(launch))
    name = launch.value("-P", "--provider") or str(listed.get("lastUsedProvider") or "cline")
    own = _settings(listed, name)
    api, default = _PROVIDERS.get(name, (OPENAI, ""))
    provider = Provider(api, str(own.get("baseUrl") or default).rstrip("/"), "apiKey" in own)
    if name not in _PROVIDERS or not provider.can_be_pointed or own.get("azure"):
        raise UserError(
            f"tersely cannot point Cline's provider {name}; pass `-- -P` with one of {', '.join(_PROVIDERS)}"
        )
    pointed = point_providers(launch.routes, {name: provider}, [name])[name]
    ours = {"baseUrl": pointed.url} | ({"apiKey": pointed.key} if pointed.key else {})
    entry = {"settings": {"provider": name}, "updatedAt": "1970-01-01T00:00:00.000Z", "tokenSource": "manual"}
    whole = merged(
        merged({"version": 1, "providers": {name: entry}}, listed), {"providers": {name: {"settings": ours}}}
    )

    def restored(text: str) -> str:
        saved = parse_json(text, file)
        return json.dumps(listed if saved == whole else _without(saved, name, ours, own), indent=2)

    launch.env["CLINE_PROVIDER_SETTINGS_PATH"] = str(mirror(launch, file, json.dumps(whole), restored))
    launch.env["CLINE_SESSION_BACKEND_MODE"] = "local"  # its hub is another process, with the user's own list


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    urls = lasting_urls(proxy, {OPENAI: "openai-native", ANTHROPIC: "anthropic", GEMINI: "gemini"})
    headers = {"headers": proxy.headers} if proxy.key else {}
    providers = {name: {"settings": {"baseUrl": url} | headers} for name, url in urls.items()}
    return [as_json("the providers that you have in ~/.cline/data/settings/providers.json", {"providers": providers})]


def _file(launch: Launch) -> Path:
    folder = Path(launch.value("--config") or launch.folder("CLINE_DIR", launch.home / ".cline"))
    data = launch.folder("CLINE_DATA_DIR", folder / "data")
    return launch.folder("CLINE_PROVIDER_SETTINGS_PATH", data / "settings/providers.json").absolute()


def _settings(listed: Json, name: str) -> Json:
    return table(listed, "providers", name, "settings")


def _without(saved: Json, name: str, ours: Json, own: Json) -> Json:
    settings = _settings(saved := copy.deepcopy(saved), name)
    for key in [key for key, value in ours.items() if settings.get(key) == value]:
        if key in own:
            settings[key] = own[key]
        else:
            del settings[key]
    return saved
