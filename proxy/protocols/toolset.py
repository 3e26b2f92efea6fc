"""The tool definitions of a request. Turns that send the same bytes share one of these."""

import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ...config.model import Json
from ...config.regex import encoded
from ...engines.model.conversation import Entry
from ...engines.model.tokens import count_tokens
from .json_spans import Path
from .texts import as_json


class Tool(NamedTuple):
    name: str  # empty for a provider's own tool that has only a type
    path: Path  # within the frame
    definition: Json
    has_output_schema: bool = False

    @property
    def deferred(self) -> bool:
        """The provider loads it only when the model searches for it, so carrying it costs nothing."""
        return self.definition.get("defer_loading") is True

    @property
    def text(self) -> str:
        return as_json({key: value for key, value in self.definition.items() if key != "cache_control"})


class Toolset:
    def __init__(self, tools: Iterable[Tool]) -> None:
        self.tools = list(tools)
        self.loaded = [tool for tool in self.tools if not tool.deferred]
        self.for_programs = frozenset(tool.name for tool in self.tools if tool.has_output_schema)
        self.entries = [Entry("tools", "\n".join([tool.text for tool in self.loaded]))] if self.loaded else []

    @cached_property
    def tokens(self) -> dict[str, int]:
        """By name, for those that are loaded."""
        return {tool.name: count_tokens(tool.text) for tool in self.loaded if tool.name}

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32(encoded(self.entries[0].text)) if self.entries else 0


def with_program_results(entries: list[Entry], tools_for_programs: frozenset[str]) -> list[Entry]:
    """Flag each result whose call a script made, or whose tool promises a schema."""
    flagged, for_program = [], {}
    for entry in entries:
        for_program |= {call.id: call.by_program or call.name in tools_for_programs for call in entry.calls}
        is_flagged = entry.role == "tool" and for_program.get(entry.call_id)
        flagged.append(entry._replace(for_program=True) if is_flagged else entry)
    return flagged
