"""Claude Code on Bedrock, Vertex AI and Foundry."""

import configparser
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ......config.errors import InvalidInput, UserError
from ...apis import ANTHROPIC, BEDROCK, VERTEX, Api, vertex_origin
from ...launch import Launch
from ...routes import Unclear, host_label, key_among_headers
from ...their_files import text_of
from .settings import HEADERS, ClaudeSettings

_UNKNOWN = ("MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "GATEWAY")
_OTHER_TRANSPORTS = (*(f"CLAUDE_CODE_USE_{cloud}" for cloud in _UNKNOWN), "ANTHROPIC_UNIX_SOCKET")
_RESOURCE = "ANTHROPIC_FOUNDRY_RESOURCE"


class Cloud(NamedTuple):
    name: str
    api: Api
    default_url: Callable[[Launch, ClaudeSettings], str]
    version: str = ""  # what its base URL has after the upstream's

    @property
    def variable(self) -> str:
        return f"ANTHROPIC_{self.name}_BASE_URL"

    def variables(self, base_url: str) -> dict[str, str]:
        """On Foundry, Claude Code refuses a resource beside a base URL."""
        return {self.variable: base_url + self.version} | ({_RESOURCE: ""} if self.api is ANTHROPIC else {})


def cloud_in_use(settings: ClaudeSettings) -> Cloud | None:
    if other := next(filter(settings.is_on, _OTHER_TRANSPORTS), None):
        raise UserError(
            f"{other} is set, and tersely does not relay that; to use a gateway that speaks Messages, "
            f"unset it and pass {ANTHROPIC.flag}"
        )
    return next((cloud for cloud in _CLOUDS if settings.is_on(f"CLAUDE_CODE_USE_{cloud.name}")), None)


def point_at_cloud(launch: Launch, settings: ClaudeSettings, cloud: Cloud) -> dict[str, str]:
    routes = launch.routes
    routes.only(cloud.api, f"claude on {cloud.name.title()}")
    settings.check_not_managed(cloud.variable)

    def own() -> str:
        url = settings.trusted(cloud.variable).rstrip("/")
        if url and not url.endswith(cloud.version):
            raise Unclear(f"{cloud.variable} does not end in {cloud.version}")
        return url.removesuffix(cloud.version) or cloud.default_url(launch, settings)

    upstream = routes.choose(cloud.api, own)
    has_token = settings.env.get("AWS_BEARER_TOKEN_BEDROCK") or settings.is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH")
    if signs := cloud.api is BEDROCK and not has_token and not routes.holds_key(upstream):
        _share_aws_settings(settings)
    route = routes.open(cloud.api, upstream, signs=signs)
    return cloud.variables(route.url) | key_among_headers(route.key, HEADERS, settings.env.get(HEADERS))


def _share_aws_settings(settings: ClaudeSettings) -> None:
    """A signature covers the body, so the proxy signs anew, and must find the credentials that Claude Code finds."""
    if any(each.get("awsCredentialExport") for each in settings.layers):
        raise UserError("awsCredentialExport gives its keys to Claude Code alone; use a profile's credential_process")
    names = [name for name in settings.env if name.startswith("AWS_")]
    os.environ.update({name: value for name in names if (value := settings.trusted(name))})


def _bedrock_url(launch: Launch, settings: ClaudeSettings) -> str:
    if endpoint := next(filter(settings.env.get, ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL")), None):
        raise Unclear(f"Claude Code may or may not follow {endpoint}")
    region = settings.trusted("AWS_REGION") or settings.trusted("AWS_DEFAULT_REGION") or _aws_region(launch, settings)
    _check_one_region(settings, "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION", region)
    return f"https://bedrock-runtime.{host_label(region, 'the AWS region')}.amazonaws.com"


def _aws_region(launch: Launch, settings: ClaudeSettings) -> str:
    profile, profiles = settings.trusted("AWS_PROFILE") or "default", configparser.RawConfigParser(strict=False)
    path = Path(settings.trusted("AWS_CONFIG_FILE") or launch.home / ".aws/config").expanduser()
    try:
        profiles.read_string(text_of(path))
    except configparser.Error as error:  # its message quotes the file, which may hold keys
        raise InvalidInput(f"{path}: it is no valid INI file") from error
    regions = (profiles.get(section, "region", fallback="") for section in (f"profile {profile}", profile))
    return next(filter(None, regions), "us-east-1")


def _vertex_url(launch: Launch, settings: ClaudeSettings) -> str:
    region = settings.trusted("CLOUD_ML_REGION") or "us-east5"
    _check_one_region(settings, "VERTEX_REGION_", region)
    return vertex_origin(host_label(region, "CLOUD_ML_REGION"))


def _check_one_region(settings: ClaudeSettings, prefix: str, region: str) -> None:
    for name, other in settings.env.items():
        if name.startswith(prefix) and other and other != region:
            raise UserError(f"{name} names a second region, and one base URL leads to one host; unset it")


def _foundry_url(launch: Launch, settings: ClaudeSettings) -> str:
    return f"https://{host_label(settings.trusted(_RESOURCE), _RESOURCE)}.services.ai.azure.com/anthropic"


_CLOUDS = (
    Cloud("BEDROCK", BEDROCK, _bedrock_url),
    Cloud("FOUNDRY", ANTHROPIC, _foundry_url),
    Cloud("VERTEX", VERTEX, _vertex_url, "/v1"),
)
