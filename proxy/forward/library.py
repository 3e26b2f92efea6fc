"""The library call for a whole conversation. It is `tersely.engines.compress` to its users."""

import time
from collections.abc import Mapping, Sequence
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
from ..protocols.texts import chat_slots

_pipeline = Pipeline()


class Compressed(NamedTuple):
    messages: list[Json]
    stats: Stats


def compress(
    messages: Sequence[Json], settings: Settings | Mapping[str, Any] | None = None, *, filters: Catalogue | None = None
) -> Compressed:
    """The messages as the proxy would send them. Those given are not changed; unchanged ones are shared."""
    began = time.perf_counter()
    rewritten, outcome = rewrite_messages(messages, library_policy(settings, filters), _pipeline)
    return Compressed(rewritten, stats_of(outcome, (time.perf_counter() - began) * 1000))


def rewrite_messages(
    messages: Sequence[Json], policy: Policy, pipeline: Pipeline, *, assume_shell: bool = False
) -> tuple[list[Json], PipelineResult]:
    """With `assume_shell`, a tool message that lacks its call is taken as the output of an unknown command."""
    if not all(isinstance(message, dict) for message in messages):
        raise InvalidInput("messages: each must be an object")
    slots = [(index, slot) for index, message in enumerate(messages) for slot in chat_slots(message)]
    entries = [slot.entry for _, slot in slots]
    lead = []
    if assume_shell:
        absent = {entry.call_id for entry in entries if entry.role == "tool"}
        absent -= {call.id for entry in entries for call in entry.calls}
        lead = [Entry("assistant", calls=(shell_call(call_id, ""),)) for call_id in sorted(absent)]
    outcome = pipeline.run(lead + entries, policy)
    rewritten = list(messages)
    for position, rewrite in outcome.changed.items():
        index, slot = slots[position - len(lead)]
        rewritten[index] = _with_text(rewritten[index], slot.path, rewrite.text)
    return rewritten, outcome


def _with_text(container: Any, path: tuple[str | int, ...], text: str) -> Any:
    if not path:
        return text
    copy = container.copy()
    copy[path[0]] = _with_text(container[path[0]], path[1:], text)
    return copy
