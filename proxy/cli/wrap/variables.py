"""The variables from which the SDKs and LiteLLM take their base URLs."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ....config.errors import UserError
from .apis import ANTHROPIC, APIS, AS_ANTHROPIC, AZURE, GEMINI, OPENAI, Api
from .lasting import Proxy
from .launch import Launch
from .routes import Unclear, is_base_url, same_host
from .their_files import Mention, agreed, in_dotenvs, in_variables


class _Variables(NamedTuple):
    api: Api
    urls: tuple[str, ...]
    keys: tuple[str, ...]


OPENAI_URLS = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_SDKS = (
    _Variables(OPENAI, OPENAI_URLS, ("OPENAI_API_KEY",)),
    _Variables(ANTHROPIC, ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"), ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")),
)
_ON_REQUEST = (
    _Variables(GEMINI, ("GOOGLE_GEMINI_BASE_URL",), ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
    _Variables(AZURE, ("AZURE_OPENAI_ENDPOINT",), ("AZURE_OPENAI_API_KEY",)),
)
_OPENROUTER_URL, _OPENROUTER = "OPENROUTER_API_BASE", "https://openrouter.ai/api/v1"

Find = Callable[[Collection[str]], list[Mention]]  # every place where the program may get these variables


def point_any(launch: Launch) -> None:
    launch.env |= _sdk_variables(launch, partial(in_variables, launch.env), (*_SDKS, *_ON_REQUEST))


def litellm_variables(launch: Launch, find: Find) -> dict[str, str]:
    return _sdk_variables(launch, find, _SDKS) | _openrouter(launch, find)


def lasting_variables(proxy: Proxy) -> dict[str, str]:
    """Messages fall back on OpenAI's upstream, which a key for Anthropic must not reach."""
    anthropic = proxy.upstreams.get(ANTHROPIC.field)
    has_own = anthropic and anthropic != proxy.upstreams.get(OPENAI.field)
    variables = {"ANTHROPIC_BASE_URL": proxy.base_url(ANTHROPIC)} if has_own else {}
    if OPENAI.field in proxy.upstreams or not variables:
        variables["OPENAI_BASE_URL"] = proxy.base_url(OPENAI)
    return variables


def sdk_form(api: Api, url: str) -> str:
    """LiteLLM also takes Anthropic's base URL with the route."""
    return url.removesuffix("/v1/messages") if api is ANTHROPIC else url


def _sdk_variables(launch: Launch, find: Find, known: tuple[_Variables, ...]) -> dict[str, str]:
    routes, ours = launch.routes, {}
    for api in filter(routes.flagged, APIS):
        if not any(each.api is api for each in known):
            raise UserError(f"tersely knows no variable by which {api.flag} would reach this program")
    for sdk in [each for each in known if routes.flagged(each.api)] or _SDKS:
        route = routes.open(sdk.api, routes.choose(sdk.api, partial(_own_url, sdk, find, launch.env)))
        ours |= dict.fromkeys(sdk.urls, route.url)
        if sdk.api is ANTHROPIC and not route.key and same_host(route.upstream, ANTHROPIC.default):
            ours[AS_ANTHROPIC] = "1"  # the program may start Claude Code
        if route.key:
            ours |= {name: route.key for name in sdk.keys if name == sdk.keys[0] or launch.env.get(name)}
    return ours


def _own_url(sdk: _Variables, find: Find, env: dict[str, str]) -> str:
    url = agreed(find(sdk.urls), sdk.api.default)
    # Our variables would hide these from the program, while the key beside them would still be loaded.
    unset = [name for name in sdk.urls if not env.get(name)]
    for where, other in in_dotenvs((each / ".env" for each in (Path.cwd(), *Path.cwd().parents)), unset):
        if other.rstrip("/") != url:
            raise Unclear(f"the program may or may not load {where}")
    return sdk_form(sdk.api, url)


def _openrouter(launch: Launch, find: Find) -> dict[str, str]:
    routes = launch.routes
    if routes.flagged(OPENAI) or routes.flagged(ANTHROPIC):
        return {}
    urls = [*{url for _, url in find([_OPENROUTER_URL])}] or [_OPENROUTER]
    if len(urls) > 1 or not is_base_url(urls[0]) or routes.is_tersely(urls[0]):
        return {}
    route = routes.open(OPENAI, urls[0])
    return {_OPENROUTER_URL: route.url} | ({"OPENROUTER_API_KEY": route.key} if route.key else {})
