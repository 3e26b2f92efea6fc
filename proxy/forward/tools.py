"""The stage that leaves out the tools which the user has hidden, and defers others to the provider's tool search.

A conversation keeps the choice of its first request, since signatures and the cache are bound to its tools.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence

from ..conversations.conversation import ToolChoice
from ..conversations.tracker import Tracker
from ..journal.retry import rejects_signature
from ..protocols.document import Document, Edit
from ..protocols.json_spans import Path
from ..protocols.marks import LONG
from ..protocols.texts import as_json, nested
from ..protocols.toolset import Tool
from ..store import key_value
from ..store.database import Database, StoreError
from ..telemetry.tool_names import matcher
from ..upstream.routing import Destination
from .turn import RequestStage, Turn

log = logging.getLogger("tersely")

_IN_USE = "toolChoices"
_LEAST_DEFERRED = 30_000  # characters; for less, a search costs more than it saves
# Clients that were seen to send the blocks of a tool search back whole. Agents with a search of their own use that.
_ECHOING_CLIENTS = ("anthropic", "asyncanthropic", "openai", "asyncopenai")
_ECHOING_LANGUAGE = "python"


class ToolStage(RequestStage):
    def __init__(self, database: Database, tracker: Tracker) -> None:
        self._database, self._tracker = database, tracker
        self._in_use = False  # some conversation has a choice, whatever the settings say now

    async def reload(self) -> None:
        self._in_use = self._in_use or _IN_USE in await key_value.read(self._database, key_value.INTERNAL)

    def needs_conversation(self, turn: Turn) -> bool:
        config, document = turn.settings.tools_config, turn.exchange.document
        return bool(document and document.toolset.tools and (self._in_use or config.hide or config.defer))

    async def decide(self, turn: Turn, destination: Destination) -> None:
        exchange = turn.exchange
        document, conversation = exchange.document, exchange.conversation
        if not (document and document.toolset.tools and conversation):
            return
        if conversation.tools is None:  # signatures from before we joined are bound to all tools
            conversation.tools = ToolChoice() if turn.is_off or turn.is_signed else _chosen(turn, document)
            if exchange.billed and conversation.tools != ToolChoice() and not await self._saved():
                conversation.tools = ToolChoice()
        choice = turn.other_tools or conversation.tools
        if turn.is_off and not turn.is_signed:
            choice = ToolChoice()
        turn.hidden, turn.deferred = _apply(choice, turn, document)
        exchange.hidden_tools = frozenset(tool.name for tool in turn.hidden)

    def edits(self, turn: Turn) -> Sequence[Edit]:
        if not ((turn.hidden or turn.deferred) and (document := turn.exchange.document)):
            return ()
        edits = [document.with_member(document.in_frame(tool.path), "defer_loading", True) for tool in turn.deferred]
        edits += [document.with_element(document.in_frame(("tools",)), turn.protocol.tool_search)] * bool(turn.deferred)
        for path, tools in _by_list(turn.hidden).items():
            edits += document.without_elements(document.in_frame(path), {int(tool.path[-1]) for tool in tools})
        return edits + _moved_marks(turn, document)

    def withdraws(self, turn: Turn, error: bytes) -> bool:
        """Tool search may be unknown upstream. And where a choice was lost with the store, the settings may tell it."""
        document, conversation = turn.exchange.document, turn.exchange.conversation
        if not (document and conversation and conversation.tools):
            return False
        if turn.deferred and (b"defer" in error or b"tool_search" in error):
            turn.other_tools = ToolChoice(conversation.tools.hide, conversation.tools.spared)
        elif rejects_signature(error) and conversation.cache.previous is None and conversation.tools == ToolChoice():
            turn.other_tools = chosen if (chosen := _chosen(turn, document)) != ToolChoice() else None
        return turn.other_tools is not None

    async def accepted(self, turn: Turn) -> None:
        if turn.other_tools and (conversation := turn.exchange.conversation):
            conversation.tools = turn.other_tools
            self._tracker.changed(conversation)
            await self._saved()

    async def _saved(self) -> bool:
        try:
            if not self._in_use:
                await key_value.put(self._database, key_value.INTERNAL, {_IN_USE: True})
                self._in_use = True
            await self._tracker.save(durable=True)
        except StoreError as error:
            log.warning("the choice of tools cannot be stored, so this conversation keeps all: %s", error)
            return False
        return True


def _chosen(turn: Turn, document: Document) -> ToolChoice:
    config, tools = turn.settings.tools_config, document.toolset.tools
    defers = (
        config.defer
        and turn.protocol.tool_search is not None
        and turn.exchange.client.agent in _ECHOING_CLIENTS
        and turn.headers.get("x-stainless-lang", "") == _ECHOING_LANGUAGE
        and len(tools) == len(document.toolset.loaded)
        and not any("tool_search" in str(tool.definition.get("type")) for tool in tools)
        and len(document.toolset.entries[0].text) >= _LEAST_DEFERRED
    )
    return (
        ToolChoice(list(config.hide), sorted(_needed(turn, document)), defers)
        if config.hide or defers
        else ToolChoice()
    )


def _needed(turn: Turn, document: Document) -> set[str]:
    """The tools that the history has called, and those that the request forces."""
    return {call.name for entry in document.entries for call in entry.calls} | _forced(turn, document)


def _forced(turn: Turn, document: Document) -> set[str]:
    choice = turn.protocol.tool_choice(document.frame)
    return set(re.findall(r'"([^"]+)"', as_json(choice))) if isinstance(choice, dict) else set()


def _apply(choice: ToolChoice, turn: Turn, document: Document) -> tuple[list[Tool], list[Tool]]:
    if not (choice.hide or choice.defers):
        return [], []
    matches, tools = matcher(choice.hide), document.toolset.loaded
    # Once history is signed, a call to a tool that the model was never shown cannot bring it back.
    needed = _forced(turn, document) if turn.is_signed else _needed(turn, document)
    choice.spared = sorted({*choice.spared, *filter(matches, needed)})
    free = [tool for tool in tools if tool.name and tool.name not in choice.spared]
    hidden = [tool for tool in free if matches(tool.name)]
    for path, group in _by_list(hidden).items():  # APIs refuse an empty list
        if len(group) == len(_by_list(tools)[path]):
            hidden.remove(group[0])
    staying = [tool for tool in free if not matches(tool.name) and _can_wait(tool)] if choice.defers else []
    of_servers = [tool for tool in staying if tool.name.startswith("mcp_")]
    return hidden, of_servers if 0 < len(of_servers) < len(staying) else staying[1:]


def _can_wait(tool: Tool) -> bool:
    is_plain = tool.definition.get("type") in (None, "custom", "function") and len(tool.path) == 2
    return is_plain and "cache_control" not in tool.definition and "defer_loading" not in tool.definition


def _by_list(tools: list[Tool]) -> dict[Path, list[Tool]]:
    lists: dict[Path, list[Tool]] = defaultdict(list)
    for tool in tools:
        lists[tool.path[:-1]].append(tool)
    return lists


def _moved_marks(turn: Turn, document: Document) -> list[Edit]:
    """A hidden tool's mark goes to the nearest tool before it that stays, or else to the first that does."""
    gone = {tool.path for tool in (*turn.hidden, *turn.deferred)}
    staying = [tool for tool in document.toolset.loaded if tool.path not in gone]
    moved = {}
    for tool in turn.hidden:
        if (control := nested(tool.definition, "cache_control")) and staying:
            heir = next((each for each in reversed(staying) if each.path < tool.path), staying[0])
            if "cache_control" not in heir.definition:
                moved.setdefault(heir.path, control | LONG if turn.mark_plan.feature == "lifetime" else control)
    return [document.with_member(document.in_frame(path), "cache_control", control) for path, control in moved.items()]
