"""OpenAI's APIs on Azure, by deployment or under /openai/v1."""

import re

from ...config.model import Json
from .chat import Chat
from .protocol import Host
from .responses import Responses
from .texts import string

_HOST = Host(("azure_upstream",), priced_as="azure")


class AzureChat(Chat):
    name = "azure-chat"
    host = _HOST
    paths = re.compile("/openai/")
    model_in_path = re.compile(r"(?<=/deployments/)[^/?]+")
    marks = None

    def model(self, frame: Json, path: str) -> str:
        """A deployment may have any name, so the body's is the better guide to a price."""
        return string(frame.get("model")) or super().model(frame, path)

    def key_header(self, key: str) -> tuple[str, str]:
        return "api-key", key


class AzureResponses(Responses):
    name = "azure-responses"
    host = _HOST
    paths = re.compile(r"/openai/(?:v1/|deployments/[^/]+/)?responses")
    key_header = AzureChat.key_header  # type: ignore[assignment]
