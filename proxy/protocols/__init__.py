"""The APIs that tersely speaks. Each is one object, in one file, and one line below."""

from collections.abc import Mapping

from ...config.model import Json
from .azure import AzureChat, AzureResponses
from .bedrock import Bedrock
from .chat import Chat
from .gemini import CodeAssist, Gemini
from .messages import AnthropicChat, Messages
from .protocol import Protocol
from .responses import Responses
from .vertex import VertexClaude, VertexGemini

# The first that claims a request has it.
PROTOCOLS: tuple[Protocol, ...] = (
    Bedrock(),
    VertexClaude(),
    VertexGemini(),
    CodeAssist(),
    GEMINI := Gemini(),
    AzureResponses(),
    AzureChat(),
    AnthropicChat(),
    MESSAGES := Messages(),
    RESPONSES := Responses(),
    CHAT := Chat(),
)


def protocol_for(path: str, headers: Mapping[str, str]) -> Protocol | None:
    return next((protocol for protocol in PROTOCOLS if protocol.claims(path, headers)), None)


def protocol_of(body: Json) -> Protocol:
    """For a body that came without its route. Where two fit, they read it alike."""
    return next((protocol for protocol in (GEMINI, RESPONSES, MESSAGES) if protocol.recognises(body)), CHAT)
