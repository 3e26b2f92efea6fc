"""Start-up options: defaults, then the TOML file, then the environment, then flags."""

import ipaddress
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import orjson
import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator
from pydantic.alias_generators import to_camel, to_snake

from .combos import Combo
from .errors import InvalidInput
from .model import Json, Model, merged
from .settings import Settings

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_TRUST_VARIABLES = ("TERSELY_RTK_TRUST_PROJECT_FILTERS", "OMNIROUTE_RTK_TRUST_PROJECT_FILTERS")
_FILE_ONLY = ("upstreams", "combos")
_POSTGRES = ("postgresql://", "postgres://")


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// URL")
    if parts.query or parts.fragment or parts.username:
        raise ValueError("must hold no query and no credentials")
    return url.rstrip("/")


def _stripped(value: object) -> object:
    """An env file saved on Windows leaves a carriage return on each value."""
    return value.strip() if isinstance(value, str) else value


def _absolute(path: Path) -> Path:
    try:
        return path.expanduser().absolute()
    except RuntimeError as error:
        raise ValueError(str(error)) from error


Folder = Annotated[Path, Field(strict=False), AfterValidator(_absolute)]
Secret = Annotated[SecretStr, Field(strict=False, min_length=1), BeforeValidator(_stripped)]
Whole = Annotated[int, Field(strict=False)]
Seconds = Annotated[float, Field(strict=False, gt=0)]


class Upstream(Model):
    url: Annotated[str, AfterValidator(_base_url)] = Field(description="The base URL, with its path, such as `/v1`.")
    api_key_env: str | None = Field(default=None, description="The variable that holds this upstream's key.")


class Options(Model):
    host: str = Field(default="127.0.0.1", min_length=1, description="The address to listen on.")
    port: Whole = Field(default=8177, ge=0, le=65535, description="The port to listen on; 0 picks a free one.")
    upstream: str | None = Field(default=None, description="The client's former base URL, or an upstream's name.")
    anthropic_upstream: str | None = Field(
        default=None,
        description="For Messages, at Anthropic or on Foundry: a URL without `/v1`, or an upstream's name.",
    )
    gemini_upstream: str | None = Field(default=None, description="For Gemini: an origin, or an upstream's name.")
    code_assist_upstream: str | None = Field(
        default=None, description="The same for Gemini CLI with a Google login; by default `geminiUpstream`."
    )
    vertex_upstream: str | None = Field(default=None, description="The same for Claude and Gemini on Vertex AI.")
    bedrock_upstream: str | None = Field(default=None, description="The same for Bedrock.")
    azure_upstream: str | None = Field(default=None, description="The same for OpenAI on Azure.")
    bedrock_sign: bool = Field(
        default=False, strict=False, description="Sign Bedrock's requests with this machine's AWS credentials."
    )
    project: Folder | None = Field(default=None, description="The folder whose `.rtk/` holds project filters.")
    data_dir: Folder = Field(
        default_factory=lambda: platformdirs.user_data_path("tersely", appauthor=False),
        description="The state folder; by default the platform's user data folder.",
    )
    database_url: Secret | None = Field(default=None, description="A `postgresql://` URL; without it, SQLite.")
    admin_key: Secret | None = Field(default=None, description="Guards `/api` and `/metrics`; by default generated.")
    api_key: Secret | None = Field(default=None, description="Guards `/v1`; needed off loopback or with held keys.")
    workers: Whole = Field(default=1, ge=1, le=256, description="Processes that share the port.")
    log_format: Literal["text", "json"] = Field(default="text", description="The form of log lines.")
    max_body_bytes: Whole = Field(default=64 << 20, ge=1, description="The largest conversation, decoded.")
    connect_seconds: Seconds = Field(default=30, description="How long to wait for a connection to an upstream.")
    idle_seconds: Seconds = Field(default=3900, description="How long an upstream may stay silent.")
    drain_seconds: Seconds = Field(default=600, description="How long SIGTERM waits for open streams.")
    memo_megabytes: Whole = Field(default=160, ge=1, description="Conversation text that each worker remembers.")
    journal_days: Whole = Field(default=90, ge=1, le=36500, description="Purge journal entries unused for this long.")
    journal_megabytes: Whole = Field(default=1024, ge=1, description="Purge the oldest journal entries past this.")
    compression: Json = Field(default={}, description="Any part of the compression settings; JSON in a variable.")
    upstreams: dict[str, Upstream] = Field(default={}, description="Named upstreams, for combos.")
    combos: list[Combo] = Field(default=[], description="Combos.")

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def local_url(self) -> str:
        """Where a program on this machine reaches the proxy."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    def check_combo(self, combo: Combo) -> None:
        for position, target in enumerate(combo.routing.targets if combo.routing else ()):
            if target.upstream is not None and target.upstream not in self.upstreams:
                raise InvalidInput(f"routing.targets.{position}.upstream: no upstream is named {target.upstream!r}")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for field in UPSTREAM_OPTIONS:
            try:
                if (value := getattr(self, field)) is not None and value not in self.upstreams:
                    _base_url(value)
            except ValueError as error:
                raise ValueError(f"{to_camel(field)}: {error}") from error
        try:
            Settings.parse(self.compression)
        except InvalidInput as error:
            raise ValueError(f"compression.{error}") from error
        if self.database_url and not self.database_url.get_secret_value().startswith(_POSTGRES):
            raise ValueError("databaseUrl: must be a postgresql:// URL")
        for position, combo in enumerate(self.combos):
            if any(combo.combo == earlier.combo for earlier in self.combos[:position]):
                raise ValueError(f"combos.{position}.combo: {combo.combo} is there twice")
            try:
                self.check_combo(combo)
            except InvalidInput as error:
                raise ValueError(f"combos.{position}.{error}") from error
        return self


UPSTREAM_OPTIONS = tuple(field for field in Options.model_fields if field.endswith("upstream"))


@dataclass(frozen=True)
class Startup:
    """The options, and what else the environment says."""

    options: Options
    sources: dict[str, str]  # for each dotted key that was set: file, environment or flag
    upstream_keys: dict[str, SecretStr]  # empty where the variable is not set
    trusts_project: bool
    ca_files: tuple[str, ...]


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def environment() -> dict[str, str]:
    return dict(os.environ)


def variable_of(field: str) -> str | None:
    if field in _FILE_ONLY:
        return None
    return "DATA_DIR" if field == "data_dir" else f"TERSELY_{field.upper()}"


def load(config: Path | None = None, env: Mapping[str, str] | None = None, **flags: Any) -> Startup:
    """`flags` are named as the fields of `Options`; None means not given."""
    env = environment() if env is None else env
    config = config or (Path(env["TERSELY_CONFIG"]) if env.get("TERSELY_CONFIG") else None)
    layers = {
        "file": _read_file(config) if config else {},
        "environment": _read_variables(env),
        "flag": {to_camel(name): value for name, value in flags.items() if value is not None},
    }
    values: Json = {}
    sources: dict[str, str] = {}
    for source, layer in layers.items():
        values = merged(values, layer)
        sources |= {key: source for key, _ in flattened(layer)}
    options = _parsed(values, sources, config)
    _check_database_is_named(options, env)
    return Startup(
        options,
        sources,
        {name: SecretStr(env.get(u.api_key_env, "").strip()) for name, u in options.upstreams.items() if u.api_key_env},
        trusts_project=any(env.get(name) == "1" for name in _TRUST_VARIABLES),
        ca_files=tuple(dict.fromkeys(env[name] for name in _CA_VARIABLES if env.get(name))),
    )


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def unknown_variables(env: Mapping[str, str]) -> list[str]:
    known = {*map(variable_of, Options.model_fields), *_TRUST_VARIABLES, "TERSELY_CONFIG"}
    return sorted(name for name in env if name.startswith("TERSELY_") and name not in known)


def _check_database_is_named(options: Options, env: Mapping[str, str]) -> None:
    """Release 0.1 also took DATABASE_URL, and left a token for each database that it used in the data folder."""
    tokens = options.data_dir / "databases"
    if not options.database_url and os.path.isdir(tokens):  # noqa: PTH112  (false in a folder that we may not enter)
        how = '"$DATABASE_URL"' if env.get("DATABASE_URL", "").startswith(_POSTGRES) else "postgresql://…"
        raise InvalidInput(
            f"the state of {options.data_dir} is in PostgreSQL, and tersely no longer reads DATABASE_URL: "
            f"set TERSELY_DATABASE_URL={how}. To go on with SQLite instead, delete {tokens}"
        )


def _parsed(values: Json, sources: dict[str, str], config: Path | None) -> Options:
    """An error says where its value came from."""
    try:
        return Options.parse(values)
    except InvalidInput as error:
        field = str(error).partition(":")[0]
        top = field.partition(".")[0]
        source = sources.get(field) or next((sources[key] for key in sources if key.partition(".")[0] == top), "")
        place = {"file": config, "environment": variable_of(to_snake(top))}.get(source)
        raise InvalidInput(f"{place}: {error}" if place else str(error)) from error


def _read_file(path: Path) -> Json:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{path}: the file is not UTF-8") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InvalidInput(f"{path}: {error}") from error
    for key in ("project", "dataDir"):  # the same file means the same folders, wherever a command runs
        if values.get(key) == "":
            raise InvalidInput(f'{path}: {key}: is empty; leave it out, or write "." for the folder of this file')
        if isinstance(values.get(key), str) and not values[key].startswith("~"):
            values[key] = path.parent / values[key]
    return values


def _read_variables(env: Mapping[str, str]) -> Json:
    values: Json = {
        to_camel(field): env[name] for field in Options.model_fields if (name := variable_of(field)) and env.get(name)
    }
    if "compression" in values:
        try:
            values["compression"] = orjson.loads(values["compression"])
        except orjson.JSONDecodeError as error:
            raise InvalidInput(f"TERSELY_COMPRESSION: invalid JSON: {error}") from error
    return values
