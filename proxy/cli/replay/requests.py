"""Turns the requests of a recording into numbers: all that the simulation needs, and no text."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ....engines.model.record import Record
from ....engines.pipeline.runner import ColdTurns
from ...cache.policy import LONG, SHORT, Waiting
from ...conversations.conversation import Kind
from ...protocols import MESSAGES
from ...protocols.usage import Usage
from ...telemetry.prices import is_claude
from .identity import RequestId, logged_id, request_ids
from .recording import LoggedRequest, PromptAndTools, Recording
from .sizes import OriginalSizes, RequestSize

_NOTHING_LOGGED = PromptAndTools(MESSAGES, {})
# These think only with a fixed budget, and a request that has one cannot be repeated without output.
_BUDGETED_THINKING = re.compile(r"claude-3|-4(?:[-.][015])?(?:-\d{8}|[@\[]|$)")
_REPLYING = ("assistant", "reasoning")


class MeasuredRequest(NamedTuple):
    id: RequestId
    previous: RequestId  # the request that it goes on from, or that a compaction before it summarised
    agent: str
    kind: Kind
    model: str
    at: float  # 0 without usage
    usage: Usage | None
    is_login: bool | None
    suggests_login: bool
    lifetime: int  # of the client's own cache marks
    takes_marks: bool  # it is to Claude, and has none
    can_refresh: bool
    begins_conversation: bool
    follows_compaction: bool
    has_called_tools: bool
    waiting: Waiting
    tools_checksum: int
    prompt_checksum: int
    reply_tokens: int
    scale: float  # the provider's tokens for one of ours
    sizes: tuple[RequestSize, ...]  # as recorded, then in each mode
    is_edited: bool = False  # the client changed what the request before it held
    is_estimate: bool = False  # `usage` is ours


class FoundRequest(NamedTuple):
    """One place where a request stands. There may be others."""

    request: MeasuredRequest
    is_inferred: bool
    length: int  # in entries of its messages
    position: int  # among all that were read


class ModeResult(NamedTuple):
    records: list[Record]
    hidden_tool_tokens: int


class RecordedRequests:
    """The first prompt and tools of a recording stand for any later ones, in all but their checksums."""

    def __init__(self, agent: str, recording: Recording) -> None:
        self.agent, self.recording = agent, recording
        self.logged = [request for _, request in recording.requests]
        self.start = next(filter(None, (request.prompt_and_tools for request in self.logged)), _NOTHING_LOGGED)
        self.entries = self.start.entries + recording.entries
        self.lengths = [len(self.start.entries) + length for length, _ in recording.requests]
        self.ids = request_ids(agent, recording, self.start.entries)
        self._times = _times(self.logged)

    @cached_property
    def lifetimes(self) -> list[int]:
        """Of the client's cache marks to Claude. A request that wrote nothing shows none, and keeps the last."""
        if self.recording.lifetime is not None:
            return [self.recording.lifetime] * len(self.logged)
        if not any(each.usage and each.usage.cached_tokens and is_claude(each.model) for each in self.logged):
            return [0] * len(self.logged)
        last = next(filter(None, map(_written_for, self.logged)), SHORT)
        return [(last := _written_for(each) or last) if is_claude(each.model) else 0 for each in self.logged]

    @cached_property
    def called_tools(self) -> set[str]:
        return {call.name for entry in self.recording.entries for call in entry.calls}

    def likeness(self, number: int) -> int:
        """Within one process: two requests that have the same add nothing to each other."""
        request, reply = self.logged[number], self._reply(number)
        facts = self.ids[number], self.recording.requests[number][0], self._times[number]
        return hash((*facts, request.usage, request.is_inferred, *self.entries[reply.start : reply.stop]))

    def cold_turns(self) -> ColdTurns:
        """Those after a pause that no lifetime outlasts. Whether refreshes will is not known yet."""
        pauses = zip(self.lengths[1:], self.lifetimes, self._times, self._times[1:])
        return frozenset(length for length, lifetime, before, at in pauses if lifetime and 0 < before < at - LONG)

    def measured(self, numbers: list[int], results: list[ModeResult], position: int) -> Iterator[FoundRequest]:
        recording, entries, logged = self.recording, self.entries, self.logged
        lacks_start = recording.lacks_start or recording.kind == "side"
        usages = [request.usage for request in logged]
        original = OriginalSizes(results[0].records, self.lengths, usages, lacks_start=lacks_start)
        has_marks = is_claude(logged[-1].model)
        sizes = [original.of_requests([]), *(original.of_requests(*each, has_marks=has_marks) for each in results)]
        first_call = next((at for at, entry in enumerate(entries) if entry.calls), len(entries))
        first_reply = next((at for at, entry in enumerate(entries) if entry.role in _REPLYING), len(entries))
        thinks, links = any(entry.signature for entry in entries), self._links()
        for number in numbers:
            request, length, reply = logged[number], self.lengths[number], self._reply(number)
            start, to_claude = request.prompt_and_tools or self.start, is_claude(request.model)
            calls = any(entries[at].calls for at in reply)
            measured = MeasuredRequest(
                id=self.ids[number],
                previous=links[number],
                agent=self.agent,
                kind=recording.kind,
                model=request.model,
                at=self._times[number],
                usage=request.usage,
                is_login=request.is_login,
                suggests_login=request.suggests_login,
                lifetime=self.lifetimes[number],
                takes_marks=recording.lifetime == 0 or bool(to_claude and request.usage and not self.lifetimes[number]),
                can_refresh=to_claude and not (thinks and _BUDGETED_THINKING.search(request.model)),
                begins_conversation=not number and recording.kind != "side",
                follows_compaction=not number and (recording.kind == "compacted" or bool(recording.summarises)),
                has_called_tools=first_call < length,
                waiting="tool" if calls else "user" if first_reply < length else "first",
                tools_checksum=start.toolset.checksum,
                prompt_checksum=start.prompt_checksum,
                reply_tokens=sum(original.entries[reply.start : reply.stop]),
                scale=original.scale,
                sizes=tuple([each[number] for each in sizes]),
            )
            yield FoundRequest(measured, request.is_inferred, recording.requests[number][0], position + number)

    def _reply(self, number: int) -> range:
        start = end = self.lengths[number]
        limit = self.lengths[number + 1] if number + 1 < len(self.lengths) else len(self.entries)
        while end < limit and self.entries[end].role in _REPLYING:
            end += 1
        return range(start, end)

    def _links(self) -> list[RequestId]:
        """A request with usage goes on from the last that has it, since an estimate is no fit comparison."""
        summarised = self.recording.summarises
        last = {True: logged_id(self.agent, summarised.id)} if summarised and summarised.usage else {}
        links = []
        for ids, request in zip(self.ids, self.logged):
            links.append(last.get(bool(request.usage), RequestId()))
            last[bool(request.usage)] = ids
        return links


def _times(requests: list[LoggedRequest]) -> list[float]:
    """They never run backwards, and a request whose time is missing takes its neighbour's."""
    latest = next((request.at for request in requests if request.at), 0)
    return [(latest := max(latest, request.at)) if request.usage else 0 for request in requests]


def _written_for(request: LoggedRequest) -> int:
    usage = request.usage
    if not (usage and usage.cache_write_tokens):
        return 0
    return LONG if usage.long_write_tokens >= usage.cache_write_tokens else SHORT
