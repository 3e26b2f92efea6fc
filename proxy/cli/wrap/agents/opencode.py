"""OpenCode. It is asked for its merged settings, and OPENCODE_CONFIG_CONTENT lies on top of them."""

import json
import re
from pathlib import Path

from .....config.errors import UserError
from .....config.model import Json, merged
from ..apis import ANTHROPIC, GEMINI, OPENAI
from ..lasting import Addition, Proxy, as_json
from ..launch import Launch
from ..providers import DEFAULT_URLS, Provider, lasting_urls, point_providers
from ..their_files import parse_json, parse_state, read_state, table

PACKAGE = "opencode-ai"

_CONTENT = "OPENCODE_CONFIG_CONTENT"
_BUILT_IN = {OPENAI: "openai", ANTHROPIC: "anthropic", GEMINI: "google"}
_SDKS = {
    "@ai-sdk/openai": OPENAI,
    "@ai-sdk/openai-compatible": OPENAI,
    "@openrouter/ai-sdk-provider": OPENAI,
    "@ai-sdk/anthropic": ANTHROPIC,
    "@ai-sdk/google": GEMINI,
}
# Where a provider has no URL, its SDK takes this variable, or else this default.
_SDK_URLS = {
    "@ai-sdk/openai": ("OPENAI_BASE_URL", DEFAULT_URLS[OPENAI]),
    "@ai-sdk/anthropic": ("ANTHROPIC_BASE_URL", DEFAULT_URLS[ANTHROPIC]),
    "@ai-sdk/google": ("", DEFAULT_URLS[GEMINI]),
}


def point(launch: Launch) -> None:
    if launch.args[:1] in (["serve"], ["web"], ["attach"]) or launch.values("--attach"):
        raise UserError("OpenCode's server may open projects that have other providers; use `tersely serve` for it")
    config, models = _ask(launch)
    providers = _providers(launch, config, models)
    selected = (launch.value("-m", "--model") or str(config.get("model", ""))).partition("/")[0]
    if selected and selected not in providers:
        raise UserError(
            f"the provider {selected} is not set up, has a subscription login, or speaks an API that tersely does not; "
            "pass `-m PROVIDER/MODEL` with one that has an API key and a base URL"
        )
    in_use = [selected] if selected else [name for name in _BUILT_IN.values() if name in providers]
    ours = {
        name: {"options": {"baseURL": pointed.url} | ({"apiKey": pointed.key} if pointed.key else {})}
        for name, pointed in point_providers(launch.routes, providers, in_use).items()
    }
    launch.env[_CONTENT] = json.dumps(merged(parse_json(launch.env.get(_CONTENT, ""), _CONTENT), {"provider": ours}))


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    headers = {"headers": proxy.headers} if proxy.key else {}
    providers = {name: {"options": {"baseURL": url} | headers} for name, url in lasting_urls(proxy, _BUILT_IN).items()}
    return [as_json("~/.config/opencode/opencode.json", {"provider": providers})]


def _project(launch: Launch) -> Path | None:
    """`run` takes its folder as --dir, the terminal interface as a word of its own."""
    values = launch.values("--agent", "--prompt", "--model", "--session", "-m", "-s")
    words = launch.values("--dir") if "run" in launch.options else [w for w in launch.options if w not in values]
    return next((Path(word) for word in words if not word.startswith("-") and Path(word).is_dir()), None)


def _ask(launch: Launch) -> tuple[Json, list[Json]]:
    cwd = _project(launch)
    pure = ["--pure"] if "--pure" in launch.options else []
    config = launch.ask("debug", "config", *pure, cwd=cwd)
    models = launch.ask("models", "--verbose", *pure, cwd=cwd)
    if config.returncode or models.returncode:
        raise UserError(f"OpenCode could not list its settings: {(config.stderr or models.stderr).strip()[-500:]}")
    listed = re.findall(r"(?ms)^\{$.*?^\}$", models.stdout)
    return parse_state(config.stdout, "opencode debug config"), [
        parse_state(each, "opencode models") for each in listed
    ]


def _providers(launch: Launch, config: Json, models: list[Json]) -> dict[str, Provider]:
    """Those that can go through tersely. The others keep their own way."""
    logins = read_state(launch.folder("XDG_DATA_HOME", launch.home / ".local/share") / "opencode/auth.json")
    logins |= parse_json(launch.env.get("OPENCODE_AUTH_CONTENT", ""), "OPENCODE_AUTH_CONTENT")
    endpoints: dict[str, set[tuple[str, str]]] = {}
    for model in models:
        name, sdk = model.get("providerID", ""), table(model, "api").get("npm", "")
        variable, default = _SDK_URLS.get(sdk, ("", ""))
        url = table(config, "provider", name, "options").get("baseURL") or table(model, "api").get("url")
        endpoints.setdefault(name, set()).add((sdk, str(url or launch.env.get(variable) or default).rstrip("/")))
    providers = {}
    for name, found in endpoints.items():
        apis, urls = {_SDKS.get(sdk) for sdk, _ in found}, [*{url for _, url in found}]
        stored = name in logins or "apiKey" in table(config, "provider", name, "options")
        provider = Provider(next((api for api in _BUILT_IN if apis == {api}), OPENAI), urls[0], stored)
        with_key = table(logins, name).get("type", "api") == "api"
        if with_key and len(urls) == 1 and apis != {None} and provider.can_be_pointed:
            providers[name] = provider
    return providers
