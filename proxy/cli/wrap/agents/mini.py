"""mini-swe-agent. The environment beats its dotenv file, and `api_base` in its config beats both."""

import json
import shlex
from collections.abc import Collection
from pathlib import Path

import platformdirs

from ..apis import ANTHROPIC, OPENAI
from ..lasting import Addition, Proxy
from ..launch import Launch
from ..their_files import Mention, agreed, assignments, in_dotenvs, in_variables, read_yaml, table
from ..variables import lasting_variables, litellm_variables, sdk_form

PACKAGE = "mini-swe-agent"

_CONFIG = ("-c", "--config")


def point(launch: Launch) -> None:
    dotenv = _dotenv(launch)

    def find(names: Collection[str]) -> list[Mention]:
        unset = [name for name in names if not launch.env.get(name)]
        return in_variables(launch.env, names) + in_dotenvs([dotenv], unset)

    specs = launch.values(*_CONFIG) or [value for _, value in find(["MSWEA_MINI_CONFIG_PATH"])]
    folders = [Path(), *(Path(folder) for _, folder in find(["MSWEA_CONFIG_DIR"]))]
    if not (fixed := _configured(specs, folders, "model.model_kwargs.api_base")):
        launch.env |= litellm_variables(launch, find)
        return
    models = [value for _, value in find(["MSWEA_MODEL_NAME"]) + _configured(specs, folders, "model.model_name")]
    model = launch.value("-m", "--model") or "".join(models[-1:])
    api = ANTHROPIC if model.startswith(("anthropic/", "claude")) else OPENAI
    launch.routes.only(api, f"the model {model}")
    route = launch.routes.open(api, launch.routes.choose(api, lambda: sdk_form(api, agreed(fixed, ""))))
    ours = {"api_base": route.url} | ({"api_key": route.key} if route.key else {})
    kept = [] if launch.values(*_CONFIG) else specs  # any -c displaces the default
    launch.append(*(f"--config={spec}" for spec in (*kept, *(f"model.model_kwargs.{k}={v}" for k, v in ours.items()))))


def set_up(launch: Launch, proxy: Proxy) -> list[Addition]:
    variables = "\n".join(f"{name}={url}" for name, url in lasting_variables(proxy).items())
    options = ["-c", "mini.yaml", "-c", f"model.model_kwargs.extra_headers={json.dumps(proxy.headers)}"]
    with_key = [Addition("its command line", shlex.join(options))] if proxy.key else []
    return [Addition(str(_dotenv(launch)), variables), *with_key]


def _dotenv(launch: Launch) -> Path:
    return launch.folder("MSWEA_GLOBAL_CONFIG_DIR", platformdirs.user_config_path("mini-swe-agent")) / ".env"


def _configured(specs: list[str], folders: list[Path], key: str) -> list[Mention]:
    """A spec is a file, or one dotted key with its value."""
    *outer, name = key.split(".")
    paths = [each / Path(spec).with_suffix(".yaml") for spec in specs if spec and "=" not in spec for each in folders]
    mentions = [mention for path in paths for mention in in_variables(table(read_yaml(path), *outer), [name], path)]
    return mentions + [(where, value.strip('"')) for where, value in in_variables(assignments(specs), [key], "-c")]
