"""Claude's cache marks: where a request has them, and how to add or lengthen one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...config.model import Json
from .document import Document, Edit
from .json_spans import Path
from .texts import THINKING_BLOCKS, as_json, nested, objects

SHORT: Json = {"type": "ephemeral"}
LONG: Json = {"type": "ephemeral", "ttl": "1h"}


class Mark(NamedTuple):
    path: Path
    control: Json

    @property
    def is_long(self) -> bool:
        return self.control.get("ttl", "5m") != "5m"


@dataclass(frozen=True)
class CacheMarks:
    """A place in a request is a number of items: 0 is the end of the tools and the system prompt."""

    model_prefix: str = ""  # where an API serves many makers, how it names Claude
    at_top_level: bool = True  # whether a mark on the request itself stands for one on its last block

    def found(self, document: Document) -> list[Mark]:
        frame = document.frame
        marks = [Mark(("cache_control",), nested(frame, "cache_control"))] if frame.get("cache_control") else []
        for key in ("tools", "system"):
            if document.has((key,)) and document.members[key,][0].may_be_marked:
                marks += _within(frame.get(key), (key,))
        for index, item in enumerate(document.items):
            if item.may_be_marked:
                marks += _of(item.parsed(), (*document.items_path, index))
        return marks

    def lengthened(self, document: Document, marks: list[Mark]) -> list[Edit]:
        return [document.replaced(mark.path, mark.control | LONG) for mark in marks if not mark.is_long]

    def added(self, document: Document, place: int, control: Json, *, reshape: bool) -> list[Edit]:
        """A text that is a bare string can bear a mark only as a list of one block, which needs `reshape`."""
        if place:
            content, path = (
                document.items[place - 1].parsed().get("content"),
                (*document.items_path, place - 1, "content"),
            )
        else:
            key = "system" if document.frame.get("system") else "tools"
            content, path = document.frame.get(key), (key,)
        for at, block in reversed(objects(content)):
            if _can_bear_mark(block):
                return [document.with_member((*path, at), "cache_control", control)]
        if place == len(document.items) and self.at_top_level and not document.has(("cache_control",)):
            return [document.with_member((), "cache_control", control)]
        if not (reshape and isinstance(content, str) and content.strip()):
            return []
        start, end = document.span(path)
        closing = f',"cache_control":{as_json(control)}}}]'.encode()
        return [Edit(start, start, b'[{"type":"text","text":'), Edit(end, end, closing)]


def _can_bear_mark(block: Json) -> bool:
    is_free = bool(block) and "cache_control" not in block and not block.get("defer_loading")
    return is_free and block.get("type") not in THINKING_BLOCKS and block.get("text") != ""


def _within(blocks: Any, path: Path) -> Iterator[Mark]:
    for at, block in objects(blocks):
        yield from _of(block, (*path, at))


def _of(holder: Json, path: Path) -> Iterator[Mark]:
    """Only where the API looks for marks: a tool's input or schema may have a key of that name."""
    if control := nested(holder, "cache_control"):
        yield Mark((*path, "cache_control"), control)
    for key in ("content", "tool_calls"):
        yield from _within(holder.get(key), (*path, key))
