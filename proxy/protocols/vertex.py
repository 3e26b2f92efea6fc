"""Google's Vertex AI, which serves Claude in the form of Messages, and Gemini."""

import re
from collections.abc import Mapping
from typing import ClassVar

from ...config.model import Json
from .document import Document, Edit
from .gemini import Gemini, google_error
from .marks import CacheMarks
from .messages import Messages
from .protocol import Credential, Host, Protocol, Purpose

_HOST = Host(("vertex_upstream",), priced_as="google")
_VERSION = r"/v1(?:beta1)?"


def _project(path: str) -> Credential | None:
    """Access tokens last an hour, and the project pays."""
    found = re.match(rf"{_VERSION}/(projects/[^/]+)", path)
    return Credential(found[1]) if found else None


class VertexClaude(Messages):
    name = "vertex-claude"
    host = _HOST
    paths = re.compile(rf"{_VERSION}/projects/[^/]+/locations/[^/]+/publishers/anthropic/")
    routes: ClassVar[Mapping[str, Purpose]] = {"/count-tokens:rawPredict": "count", ":(?:r|streamR)awPredict": "turn"}
    model_in_path = re.compile(r"(?<=/models/)(?!count-tokens)[^/?]+?(?=(?::|%3[Aa])\w+(?:\?|$))")
    marks = CacheMarks(at_top_level=False)
    key_header = Protocol.key_header

    def refresh(self, document: Document, path: str) -> tuple[str, list[Edit]] | None:
        return super().refresh(document, path.replace("streamRawPredict", "rawPredict"))

    def credential(self, headers: Mapping[str, str], path: str) -> Credential:
        return _project(path) or super().credential(headers, path)

    def error(self, status: int, message: str, details: Json) -> Json:
        return super().error(status, message, details) if details else google_error(status, message)


class VertexGemini(Gemini):
    name = "vertex-gemini"
    host = _HOST
    paths = re.compile(rf"{_VERSION}/(?:projects|publishers)/")

    def credential(self, headers: Mapping[str, str], path: str) -> Credential:
        return _project(path) or super().credential(headers, path)
