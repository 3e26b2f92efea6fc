"""What carrying each tool's definition costs, and which ones go uncalled."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from glob import escape
from typing import NamedTuple

from pydantic import Field

from ...config.model import Json, Report
from ...config.tools import ToolsConfig
from ..store.database import Database
from ..store.expiry import DAY
from .tool_names import Server, fewest_globs, matcher, server_of
from .totals import UNITS_A_DOLLAR

IDLE_CONVERSATIONS, IDLE_DAYS = 20, 7
_DAYS_A_CALL_COUNTS = 30  # whatever the thresholds
_DAYS_UNTIL_GONE = 7  # a tool that no request has held for so long was removed from the agent
_LONGEST_GLOB = 190
# An agent needs these to reach its deferred tools, to leave a mode or to answer, however seldom.
_ESSENTIAL = re.compile(r"tool_?search|exit_?plan_?mode|plan_exit|structured_?output|complete_task", re.IGNORECASE)
_DEFERRAL = {
    "claude-code": "Claude Code can defer MCP tools itself. If some are listed here, set ENABLE_TOOL_SEARCH=true.",
    "codex": "Codex defers MCP tools by itself.",
}


class StoredTool(NamedTuple):
    """A row of `tools`. The `idle_` columns count from the last call."""

    agent: str
    name: str
    tokens: int
    left_out: int
    requests: int
    cost: int
    calls: int
    called_at: int
    idle_since: int
    idle_conversations: int
    idle_cost: int
    used_at: int

    @property
    def server(self) -> Server:
        return server_of(self.name, self.agent)

    @property
    def is_current(self) -> bool:
        return self.used_at > time.time() - _DAYS_UNTIL_GONE * DAY


class Thresholds(NamedTuple):
    conversations: int = IDLE_CONVERSATIONS
    days: int = IDLE_DAYS


class Carried(Report):
    agent: str
    tokens: int = Field(description="In each request.")
    cost: float = Field(description="US dollars, for carrying it so far.")
    calls: int
    called_at: int | None


class ToolCost(Carried):
    name: str
    server: str = Field(description="Empty for the agent's own tools.")
    requests: int
    hidden: bool
    glob: str = Field(description="What to hide or show, for this tool alone.")


class ServerCost(Carried):
    server: str
    tools: int
    hidden_tools: int
    glob: str


class AgentCost(Carried):
    tools: int
    hidden_tokens: int = Field(description="The part of `tokens` that new conversations leave out.")
    deferral: str = Field(description="The agent's own way to load tools on demand, if it has one.")


class Suggestion(Report):
    glob: str
    tools: list[str]
    agents: list[str]
    tokens: int
    cost: float = Field(description="US dollars, for carrying them since they were last called.")
    conversations: int
    days: int


class Tools(Report):
    agents: list[AgentCost]
    servers: list[ServerCost]
    tools: list[ToolCost]
    suggestions: list[Suggestion]
    hide: list[str] = Field(description="`toolsConfig.hide`, as it is in force.")


async def stored_tools(database: Database) -> list[StoredTool]:
    rows = await database.fetch(
        f"SELECT {', '.join(StoredTool._fields)} FROM tools ORDER BY cost DESC, tokens DESC, 1, 2"
    )
    return await asyncio.to_thread(lambda: [StoredTool(*row) for row in rows])


async def tool_report(database: Database, config: ToolsConfig, idle: Thresholds) -> Tools:
    return await asyncio.to_thread(_report, await stored_tools(database), config.hide, idle)


def _report(stored: list[StoredTool], hide: list[str], idle: Thresholds) -> Tools:
    """It lists what agents still send. Older rows only keep a suggestion from hiding what was called."""
    is_hidden, current = matcher(hide), [tool for tool in stored if tool.is_current]
    hidden = {tool.name for tool in current if is_hidden(tool.name)}
    agents = _grouped(current, lambda tool: tool.agent)
    servers = _grouped(current, lambda tool: (tool.agent, tool.server))
    return Tools(
        agents=_dearest_first(_agent_cost(tools, hidden) for tools in agents.values()),
        servers=_dearest_first(_server_cost(tools, hidden) for (_, server), tools in servers.items() if server.name),
        tools=[_tool_cost(tool, hidden) for tool in current],
        suggestions=suggestions(stored, hide, idle),
        hide=hide,
    )


def suggestions(stored: Sequence[StoredTool], hide: Sequence[str], idle: Thresholds) -> list[Suggestion]:
    """A name is hidden from every agent, so the use that all of them make of it counts."""
    is_hidden = matcher(hide)
    by_name = _grouped((tool for tool in stored if not is_hidden(tool.name)), lambda tool: tool.name)
    unused = {name: uses[0].server for name, uses in by_name.items() if _is_unused(uses, idle)}
    globs = fewest_globs(unused, by_name.keys() - unused)
    found = (_suggestion(glob, {name: by_name[name] for name in names}) for glob, names in globs.items())
    return _dearest_first(each for each in found if len(each.glob) <= _LONGEST_GLOB)


def _is_unused(uses: list[StoredTool], idle: Thresholds) -> bool:
    return (
        any(use.is_current and not use.left_out for use in uses)
        and not _ESSENTIAL.search(uses[0].name)
        and max(use.called_at for use in uses) < time.time() - max(idle.days, _DAYS_A_CALL_COUNTS) * DAY
        and _idle_conversations(uses) >= idle.conversations
        and _idle_days(uses) >= idle.days
    )


def _idle_conversations(uses: list[StoredTool]) -> int:
    return sum(use.idle_conversations for use in uses)


def _idle_days(uses: list[StoredTool]) -> int:
    return max(use.used_at - use.idle_since for use in uses) // DAY


def _suggestion(glob: str, by_name: dict[str, list[StoredTool]]) -> Suggestion:
    every = [use for uses in by_name.values() for use in uses]
    return Suggestion(
        glob=glob,
        tools=[*by_name],
        agents=sorted({use.agent for use in every if use.is_current}),
        tokens=sum(max(use.tokens for use in uses) for uses in by_name.values()),
        cost=sum(use.idle_cost for use in every) / UNITS_A_DOLLAR,
        conversations=min(map(_idle_conversations, by_name.values())),
        days=min(map(_idle_days, by_name.values())),
    )


def _carried(tools: list[StoredTool]) -> Json:
    return {
        "agent": tools[0].agent,
        "tokens": sum(tool.tokens for tool in tools),
        "cost": sum(tool.cost for tool in tools) / UNITS_A_DOLLAR,
        "calls": sum(tool.calls for tool in tools),
        "called_at": max(tool.called_at for tool in tools) or None,
    }


def _tool_cost(tool: StoredTool, hidden: set[str]) -> ToolCost:
    return ToolCost(
        **_carried([tool]),
        name=tool.name,
        server=tool.server.name,
        requests=tool.requests,
        hidden=tool.name in hidden,
        glob=escape(tool.name),
    )


def _server_cost(tools: list[StoredTool], hidden: set[str]) -> ServerCost:
    server, count = tools[0].server, sum(tool.name in hidden for tool in tools)
    glob = f"{escape(server.prefix)}*"
    return ServerCost(**_carried(tools), server=server.name, tools=len(tools), hidden_tools=count, glob=glob)


def _agent_cost(tools: list[StoredTool], hidden: set[str]) -> AgentCost:
    tokens = sum(tool.tokens for tool in tools if tool.name in hidden)
    deferral = _DEFERRAL.get(tools[0].agent, "")
    return AgentCost(**_carried(tools), tools=len(tools), hidden_tokens=tokens, deferral=deferral)


def _grouped[Key](tools: Iterable[StoredTool], key: Callable[[StoredTool], Key]) -> dict[Key, list[StoredTool]]:
    groups: dict[Key, list[StoredTool]] = defaultdict(list)
    for tool in tools:
        groups[key(tool)].append(tool)
    return groups


def _dearest_first[Item: (AgentCost, ServerCost, Suggestion)](items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=lambda item: (-item.cost, -item.tokens))
