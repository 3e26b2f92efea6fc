"""OpenCode. It is asked for its merged settings, and OPENCODE_CONFIG_CONTENT lies on top of them."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from .....config.errors import UserError
from .....config.model import Json, merged
from ..launch import Launch
from ..routes import ANTHROPIC, OPENAI, Api, Route, is_base_url, same_host
from ..their_files import parse_json, parse_state, read_state, table

_CONTENT = "OPENCODE_CONFIG_CONTENT"
_ANTHROPIC_SDK = "@ai-sdk/anthropic"
_SDKS = ("@ai-sdk/openai", "@ai-sdk/openai-compatible", "@openrouter/ai-sdk-provider", _ANTHROPIC_SDK)
# Where a provider has no URL, its SDK takes this variable, or else this default.
_SDK_URLS = {
    "@ai-sdk/openai": ("OPENAI_BASE_URL", OPENAI.default),
    _ANTHROPIC_SDK: ("ANTHROPIC_BASE_URL", ANTHROPIC.default + ANTHROPIC.added),
}


class _Provider(NamedTuple):
    api: Api
    url: str
    has_stored_key: bool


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
    mains = [selected] if selected else [name for name in ("openai", "anthropic") if name in providers]
    for api in (OPENAI, ANTHROPIC):
        if launch.routes.flagged(api) and not any(providers[name].api is api for name in mains):
            raise UserError(f"{api.flag} does not fit the provider in use; pass `-m PROVIDER/MODEL` with one that does")
    ours: Json = {}
    for name, provider in providers.items():
        if name in mains:
            route = _open_main(launch, name, provider)
        elif launch.routes.is_tersely(provider.url):
            continue
        else:
            route = launch.routes.open(OPENAI, provider.url)
        ours[name] = {"options": {"baseURL": route.url} | ({"apiKey": route.key} if route.key else {})}
    launch.env[_CONTENT] = json.dumps(merged(parse_json(launch.env.get(_CONTENT, ""), _CONTENT), {"provider": ours}))


def _open_main(launch: Launch, name: str, provider: _Provider) -> Route:
    routes, api = launch.routes, provider.api
    own = provider.url.removesuffix(api.added)
    upstream = routes.choose(api, lambda: own)
    # OpenCode's base URLs hold the /v1 for Anthropic too.
    whole = provider.url if upstream == own else routes.base(api, upstream)
    route = routes.open(OPENAI, upstream if "://" not in upstream else whole)
    moved = not (route.key or same_host(route.upstream, provider.url))
    if moved and provider.has_stored_key and not routes.is_tersely(provider.url):
        raise UserError(f"the key that OpenCode keeps for {name} is not meant for {whole}; give it a provider for that")
    return route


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


def _providers(launch: Launch, config: Json, models: list[Json]) -> dict[str, _Provider]:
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
        sdks, urls = {sdk for sdk, _ in found}, [*{url for _, url in found}]
        with_key = table(logins, name).get("type", "api") == "api"
        if with_key and len(urls) == 1 and is_base_url(urls[0]) and sdks & {*_SDKS}:
            stored = name in logins or "apiKey" in table(config, "provider", name, "options")
            providers[name] = _Provider(ANTHROPIC if sdks == {_ANTHROPIC_SDK} else OPENAI, urls[0], stored)
    return providers
