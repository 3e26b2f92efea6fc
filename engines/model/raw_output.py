"""The original of a shortened result, ready to be stored."""

from dataclasses import dataclass

from ...config.model import Json


@dataclass(frozen=True, slots=True)
class RawOutput:
    content: bytes
    sha256: str
    redacted: bool
    whole: bool

    @property
    def id(self) -> str:
        return self.sha256[:24]

    def pointer(self) -> Json:
        return {"id": self.id, "bytes": len(self.content), "sha256": self.sha256, "redacted": self.redacted}
