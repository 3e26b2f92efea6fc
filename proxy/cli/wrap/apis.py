"""The APIs that an agent may speak, each with the option that names its upstream."""

from collections.abc import Callable
from typing import Any, NamedTuple

import click

# Makes Claude Code treat a base URL as Anthropic's own, so that it still fetches its organisation's policy.
AS_ANTHROPIC = "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"


class Api(NamedTuple):
    field: str  # of `Options`
    meaning: str
    default: str = ""
    added: str = ""  # what its clients put between the base URL and the route
    prefix: str = ""  # the start of a path that the upstream's URL stands for

    @property
    def flag(self) -> str:
        return "--" + self.field.replace("_", "-")

    def base_url(self, proxy: str) -> str:
        """What its clients are given, for a proxy at this URL."""
        return (proxy + self.prefix).removesuffix(self.added)


APIS = (
    OPENAI := Api("upstream", "The base URL for OpenAI's APIs.", "https://api.openai.com/v1", prefix="/v1"),
    ANTHROPIC := Api(
        "anthropic_upstream",
        "For Anthropic or Foundry, without /v1.",
        "https://api.anthropic.com",
        added="/v1",
        prefix="/v1",
    ),
    GEMINI := Api("gemini_upstream", "The origin for Gemini.", "https://generativelanguage.googleapis.com"),
    CODE_ASSIST := Api("code_assist_upstream", "For Gemini CLI's Google login.", "https://cloudcode-pa.googleapis.com"),
    VERTEX := Api("vertex_upstream", "The origin for Vertex AI."),
    BEDROCK := Api("bedrock_upstream", "The origin for Bedrock."),
    AZURE := Api("azure_upstream", "The origin for OpenAI on Azure."),
)


def upstream_options[F: Callable[..., Any]](command: F) -> F:
    for api in reversed(APIS):
        command = click.option(api.flag, metavar="URL", help=api.meaning)(command)
    return command


def vertex_origin(region: str) -> str:
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    return f"https://{'' if region == 'global' else f'{region}-'}aiplatform.googleapis.com"
