"""Claude on Amazon Bedrock: Messages through `invoke`, streamed as AWS events. Other routes pass untouched."""

import base64
import binascii
import re
from collections.abc import Mapping
from typing import ClassVar

from ...config.model import Json
from .decoding import Undecodable
from .document import Document, Edit
from .marks import CacheMarks
from .messages import Messages
from .protocol import Credential, Host, Protocol, Purpose
from .usage import UsageReader

_CHUNK = re.compile(rb'"bytes"\s*:\s*"([^"]*)"')
_PRELUDE, _LONGEST_EVENT = 12, 16 << 20


class Bedrock(Messages):
    name = "bedrock"
    host = Host(("bedrock_upstream",), priced_as="aws", aws_service="bedrock")
    paths = re.compile("/model/|/inference-profiles")
    routes: ClassVar[Mapping[str, Purpose]] = {"/invoke(?:-with-response-stream)?": "turn"}
    model_in_path = re.compile(r"(?<=^/model/)[^?]+(?=/[\w-]+(?:\?|$))")
    marks = CacheMarks(at_top_level=False)  # some models there refuse it
    key_header = Protocol.key_header

    def refresh(self, document: Document, path: str) -> tuple[str, list[Edit]] | None:
        return super().refresh(document, path.replace("/invoke-with-response-stream", "/invoke"))

    def credential(self, headers: Mapping[str, str], path: str) -> Credential:
        signed_by = re.search(r"Credential=([^/]+)/", headers.get("authorization", ""))
        return Credential(signed_by[1]) if signed_by else super().credential(headers, path)

    def error(self, status: int, message: str, details: Json) -> Json:
        return super().error(status, message, details) | {"message": message}

    def usage_reader(self, headers: Mapping[str, str]) -> UsageReader:
        unframe = _Events() if "eventstream" in headers.get("Content-Type", "") else None
        return UsageReader(self.usage, headers.get("Content-Encoding", ""), unframe=unframe, reads_stop_reason=True)


class _Events:
    """Gives the JSON within an event stream. Each event begins with its length, and holds its chunk in base64."""

    def __init__(self) -> None:
        self._waiting = bytearray()

    def __call__(self, data: bytes) -> bytes:
        self._waiting += data
        chunks = []
        while len(self._waiting) >= _PRELUDE:
            length = int.from_bytes(self._waiting[:4])
            if not _PRELUDE < length <= _LONGEST_EVENT:
                raise Undecodable("not an event stream")
            if len(self._waiting) < length:
                break
            chunks += _CHUNK.findall(self._waiting, _PRELUDE, length)
            del self._waiting[:length]
        try:
            return b"".join(map(base64.b64decode, chunks))
        except binascii.Error as error:
            raise Undecodable(str(error)) from error
