"""What a tool's name says: its MCP server, and the globs that stand for it and its neighbours."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import translate
from glob import escape
from typing import NamedTuple

_MARKED = re.compile(r"(?:mcp__)?(.+?)__(?=.)")
# These agents join server and tool with one underscore, as they do the words of their own tools.
_UNMARKED_AGENTS = ("opencode", "gemini-cli")
_UNMARKED = re.compile(
    r"(?!(?:activate|apply|ask|codebase|complete|enter|exit|get|google_web|grep|invoke|list|plan|read|run|save|search"
    r"|tool|update|web|write)_)(?:mcp_)?([^_]+)_(?=.)"
)
_WORD_END = re.compile(r"[_-]+")


class Server(NamedTuple):
    name: str = ""  # empty for an agent's own tool
    prefix: str = ""  # what its tools' names begin with


def server_of(tool: str, agent: str) -> Server:
    found = _MARKED.match(tool) or (agent in _UNMARKED_AGENTS and _UNMARKED.match(tool))
    return Server(found[1], found[0]) if found else Server()


def matcher(globs: Iterable[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(translate, globs)) or "(?!)").match


def fewest_globs(tools: Mapping[str, Server], spared: Iterable[str]) -> dict[str, list[str]]:
    """Globs for these tools, each with the names that it stands for. None matches a spared name.

    A glob ends at a word's end and stays within one server, so that it hides no server that is added later.
    """
    taken = {start for name in spared for start in _starts(name)}
    groups: dict[str, list[str]] = defaultdict(list)
    for name, server in sorted(tools.items()):
        free = (start for start in _starts(name) if len(start) >= len(server.prefix) and start not in taken)
        start = next(free, "") if server.prefix else ""
        groups[f"{escape(start)}*" if start else escape(name)].append(name)
    return {glob if len(names) > 1 else escape(names[0]): names for glob, names in groups.items()}


def _starts(name: str) -> Iterator[str]:
    return (name[:end] for gap in _WORD_END.finditer(name) for end in range(gap.start() + 1, gap.end() + 1))
