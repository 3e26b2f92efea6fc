"""The library call for a whole conversation, in any protocol. It is `tersely.engines.compress` to its users."""

import time
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from ...config.errors import InvalidInput
from ...config.model import Json
from ...config.settings import Settings
from ...engines.model.conversation import Entry
from ...engines.pipeline.library import library_policy, shell_call
from ...engines.pipeline.policy import Policy
from ...engines.pipeline.runner import Pipeline, PipelineResult
from ...engines.pipeline.stats import Stats, stats_of
from ...filters.selection import Catalogue
from ..protocols import protocol_of
from ..protocols.json_spans import Path
from ..protocols.protocol import Protocol
from ..protocols.texts import nested
from ..protocols.toolset import Toolset, with_program_results

_pipeline = Pipeline()


class Compressed(NamedTuple):
    messages: Any  # a list, or a whole body, as was given
    stats: Stats


def compress(
    messages: Sequence[Json] | Json,
    settings: Settings | Mapping[str, Any] | None = None,
    *,
    filters: Catalogue | None = None,
) -> Compressed:
    """Messages, or a whole body, with the texts that the proxy would send. What is given is not changed."""
    began = time.perf_counter()
    rewritten, outcome = rewrite_messages(messages, library_policy(settings, filters), _pipeline)
    return Compressed(rewritten, stats_of(outcome, (time.perf_counter() - began) * 1000))


def rewrite_messages(
    messages: Sequence[Json] | Json, policy: Policy, pipeline: Pipeline, *, assume_shell: bool = False
) -> tuple[Any, PipelineResult]:
    """With `assume_shell`, a result that lacks its call is taken as the output of an unknown command."""
    body = messages if isinstance(messages, dict) else {"messages": list(messages)}
    protocol, path, items = _conversation_in(body)
    frame = body | nested(body, *map(str, path[:-1]))
    slots = [(index, slot) for index, item in enumerate(items) for slot in protocol.slots(item)]
    toolset = Toolset(protocol.tools(frame))
    entries = with_program_results([slot.entry for _, slot in slots], toolset.for_programs)
    lead = [*toolset.entries, *protocol.instructions(frame), *(_absent_calls(entries) if assume_shell else ())]
    if protocol.may_drop_history(frame):
        policy = Policy(policy.settings, policy.catalogue, history_stays=False)
    outcome, items = pipeline.run(lead + entries, policy), items.copy()
    for position, rewrite in outcome.changed.items():
        index, slot = slots[position - len(lead)]
        items[index] = _with_value(items[index], slot.path, rewrite.text)
    return _with_value(body, path, items) if isinstance(messages, dict) else items, outcome


def _conversation_in(body: Json) -> tuple[Protocol, Path, list[Json]]:
    protocol = protocol_of(body)
    for path in (*protocol.items_paths, ("messages",), ("request", "contents")):
        items = reduce(lambda holder, key: holder.get(key) if isinstance(holder, dict) else None, path, body)
        if isinstance(items, list) and all(isinstance(item, dict) for item in items):
            return protocol, path, items
    raise InvalidInput("messages: each must be an object, in a list or in a body's `messages`, `input` or `contents`")


def _absent_calls(entries: list[Entry]) -> list[Entry]:
    absent = {entry.call_id for entry in entries if entry.role == "tool"}
    absent -= {call.id for entry in entries for call in entry.calls}
    return [Entry("assistant", calls=(shell_call(call_id, ""),)) for call_id in sorted(absent)]


def _with_value(container: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    copy = container.copy()
    copy[path[0]] = _with_value(container[path[0]], path[1:], value)
    return copy
