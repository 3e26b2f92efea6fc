"""aider. Its dotenv files beat the environment, so ours is given as the last of them."""

import json
from collections.abc import Collection
from pathlib import Path

from .....config.model import Json
from ..lasting import Addition, Proxy
from ..launch import Launch, no_proxy
from ..routes import is_base_url
from ..their_files import Mention, assignments, in_dotenvs, in_variables, project_folders, read_yaml, text_of
from ..variables import OPENAI_URLS, lasting_variables, litellm_variables

PACKAGE = "aider-chat"

_OPTION = "openai-api-base"


def point(launch: Launch) -> None:
    folders = [launch.home, *project_folders(Path.cwd())[-1:], Path.cwd()]
    paths = [*(each / ".aider.conf.yml" for each in folders), *map(Path, launch.values("-c", "--config"))]
    configs = {path: {str(key).lstrip("-"): value for key, value in read_yaml(path).items()} for path in paths}
    named = [*(each.get("env-file") for each in configs.values()), launch.env.get("AIDER_ENV_FILE")]
    own_dotenv = [Path(str(name)) for name in (*named, *launch.values("--env-file")) if name][-1:]
    dotenvs = [*(each / ".env" for each in folders), *own_dotenv]

    ours = litellm_variables(launch, lambda names: _mentions(launch, dotenvs, configs, names))
    ours |= no_proxy(*(hosts for _, hosts in in_dotenvs(dotenvs, ["NO_PROXY", "no_proxy"])), launch.env.get("NO_PROXY"))
    lines = [*map(text_of, own_dotenv), *(f"{name}={value}" for name, value in ours.items())]
    launch.env |= ours
    launch.remove("--env-file")
    launch.append("--env-file", str(launch.write("aider.env", "\n".join(lines) + "\n")))
    if launch.values("--set-env"):  # otherwise this would displace the list in its config file
        launch.append(*(f"--set-env={name}={url}" for name, url in ours.items() if is_base_url(url)))


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    listed = "".join(f"\n  - {name}={url}" for name, url in lasting_variables(proxy).items())
    headers = f"- name: aider/extra_params\n  extra_params:\n    extra_headers: {json.dumps(proxy.headers)}"
    with_key = [Addition("~/.aider.model.settings.yml", headers)] if proxy.key else []
    return [Addition("~/.aider.conf.yml", f"set-env:{listed}"), *with_key]


def _mentions(launch: Launch, dotenvs: list[Path], configs: dict[Path, Json], names: Collection[str]) -> list[Mention]:
    options, variables = ([_OPTION], [*names, "AIDER_OPENAI_API_BASE"]) if names == OPENAI_URLS else ([], names)
    given = [(f"--{option}", url) for option in options for url in launch.values(f"--{option}")]
    if given := given + in_variables(assignments(launch.values("--set-env")), names, "--set-env"):
        return given
    mentions = in_variables(launch.env, variables) + in_dotenvs(dotenvs, variables)
    for path, config in configs.items():
        listed = config.get("set-env") or []
        mentions += in_variables(assignments(listed if isinstance(listed, list) else [listed]), names, path)
        mentions += in_variables(config, options, path)
    return mentions
