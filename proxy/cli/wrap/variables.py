"""Programs that take their base URLs from variables: aider and mini-swe-agent (through LiteLLM), and any command."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import platformdirs

from .launch import Launch, no_proxy
from .routes import ANTHROPIC, OPENAI, Api, Unclear, is_base_url
from .their_files import Mention, agreed, in_files, in_text, in_variables, project_folders, text_of


class _Provider(NamedTuple):
    api: Api
    urls: tuple[str, ...]
    keys: tuple[str, ...]


_OPENAI = _Provider(OPENAI, ("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY",))
_ANTHROPIC = _Provider(
    ANTHROPIC, ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"), ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
)
_OPENROUTER_URL, _OPENROUTER = "OPENROUTER_API_BASE", "https://openrouter.ai/api/v1"
_MINI_CONFIG = ("-c", "--config")

Find = Callable[[Iterable[str]], list[Mention]]


def point_any(launch: Launch) -> None:
    launch.env |= _variables(launch, partial(in_variables, launch.env))


def point_aider(launch: Launch) -> None:
    """Its dotenv files beat the environment, so ours is given as the last of them."""
    folders = [launch.home, *project_folders(Path.cwd())[-1:], Path.cwd()]
    configs = [*(each / ".aider.conf.yml" for each in folders), *map(Path, launch.values("-c", "--config"))]
    named = [value for _, value in in_files(configs, ["env-file"]) + in_variables(launch.env, ["AIDER_ENV_FILE"])]
    own_dotenv = [Path(path) for path in (named + launch.values("--env-file"))[-1:]]
    dotenvs = [*(each / ".env" for each in folders), *own_dotenv]

    def find(names: Iterable[str]) -> list[Mention]:
        names = [*names, *(("AIDER_OPENAI_API_BASE", "openai-api-base") if names == _OPENAI.urls else ())]
        given = [("--openai-api-base", url) for url in launch.values("--openai-api-base") if "openai-api-base" in names]
        given += in_text("\n".join(launch.values("--set-env")), "--set-env", names)
        return given or in_variables(launch.env, names) + in_files(dotenvs + configs, names)

    ours = _variables(launch, find) | _openrouter(launch, find)
    ours |= no_proxy(*(hosts for _, hosts in in_files(dotenvs, ["NO_PROXY", "no_proxy"])), launch.env.get("NO_PROXY"))
    lines = [*map(text_of, own_dotenv), *(f"{name}={value}" for name, value in ours.items())]
    launch.env |= ours
    launch.remove("--env-file")
    launch.append("--env-file", str(launch.write("aider.env", "\n".join(lines) + "\n")))
    if launch.values("--set-env"):  # otherwise this would displace the list in its config file
        launch.append(*(f"--set-env={name}={url}" for name, url in ours.items() if is_base_url(url)))


def point_mini(launch: Launch) -> None:
    """The environment beats its dotenv file, and `api_base` in its config beats both."""
    default_folder = platformdirs.user_config_path("mini-swe-agent")
    dotenv = launch.folder("MSWEA_GLOBAL_CONFIG_DIR", default_folder) / ".env"

    def find(names: Iterable[str]) -> list[Mention]:
        unset = [name for name in names if not launch.env.get(name)]
        return in_variables(launch.env, names) + in_files([dotenv], unset)

    specs = launch.values(*_MINI_CONFIG) or [value for _, value in find(["MSWEA_MINI_CONFIG_PATH"])]
    paths = [Path(spec).with_suffix(".yaml") for spec in specs if spec and "=" not in spec]
    paths += [Path(folder) / path for _, folder in find(["MSWEA_CONFIG_DIR"]) for path in paths]

    def configured(name: str) -> list[Mention]:
        return in_files(paths, [name]) + in_text("\n".join(specs), "-c", [name])

    if not (fixed := configured("api_base")):
        launch.env |= _variables(launch, find) | _openrouter(launch, find)
        return
    models = [value for _, value in find(["MSWEA_MODEL_NAME"]) + configured("model_name")]
    model = launch.value("-m", "--model") or "".join(models[-1:])
    api = ANTHROPIC if model.startswith(("anthropic/", "claude")) else OPENAI
    launch.routes.only(api, f"the model {model}")
    route = launch.routes.open(api, launch.routes.choose(api, lambda: _sdk_form(api, agreed(fixed, ""))))
    ours = {"api_base": route.url} | ({"api_key": route.key} if route.key else {})
    kept = [] if launch.values(*_MINI_CONFIG) else specs  # any -c displaces the default
    launch.append(*(f"--config={spec}" for spec in (*kept, *(f"model.model_kwargs.{k}={v}" for k, v in ours.items()))))


def _variables(launch: Launch, find: Find) -> dict[str, str]:
    routes, ours = launch.routes, {}
    providers = [each for each in (_OPENAI, _ANTHROPIC) if routes.flagged(each.api)] or [_OPENAI, _ANTHROPIC]
    for provider in providers:
        route = routes.open(provider.api, routes.choose(provider.api, partial(_own_url, provider, find, launch.env)))
        ours |= dict.fromkeys(provider.urls, route.url)
        if route.key:
            ours |= {name: route.key for name in provider.keys if name == provider.keys[0] or launch.env.get(name)}
    return ours


def _own_url(provider: _Provider, find: Find, env: dict[str, str]) -> str:
    url = agreed(find(provider.urls), provider.api.default)
    # Our variables would hide these from the program, while the key beside them would still be loaded.
    unset = [name for name in provider.urls if not env.get(name)]
    for where, other in in_files((each / ".env" for each in (Path.cwd(), *Path.cwd().parents)), unset):
        if other.rstrip("/") != url:
            raise Unclear(f"the program may or may not load {where}")
    return _sdk_form(provider.api, url)


def _sdk_form(api: Api, url: str) -> str:
    """LiteLLM also takes Anthropic's base URL with the route."""
    return url.removesuffix("/v1/messages") if api is ANTHROPIC else url


def _openrouter(launch: Launch, find: Find) -> dict[str, str]:
    routes = launch.routes
    if routes.flagged(OPENAI) or routes.flagged(ANTHROPIC):
        return {}
    urls = [*{url for _, url in find([_OPENROUTER_URL])}] or [_OPENROUTER]
    if len(urls) > 1 or not is_base_url(urls[0]) or routes.is_tersely(urls[0]):
        return {}
    route = routes.open(OPENAI, urls[0])
    return {_OPENROUTER_URL: route.url} | ({"OPENROUTER_API_KEY": route.key} if route.key else {})
