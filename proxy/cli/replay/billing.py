"""Adds up tokens and cache use. One run of the pipeline gives every request of a conversation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ....config.settings import AgingConfig, Settings
from ....engines.model.record import Record, Rewrite
from ....engines.model.tokens import count_tokens
from ....engines.pipeline.runner import Pipeline
from ...settings.active import ActiveSettings
from .recording import Recording
from .requests import Request, Sightings

_FRAMING = 4  # tokens that a provider puts around each text; without them, savings come out too high
_tool_tokens = lru_cache(maxsize=8)(count_tokens)


@dataclass(slots=True)
class Totals:
    tokens: int = 0
    cached: int = 0

    def bill(self, prices: AgingConfig) -> float:
        """In tokens at list price."""
        return self.cached * prices.cache_read_price + (self.tokens - self.cached) * prices.cache_write_price


@dataclass(slots=True)
class Trial:
    """One set of settings, and what was sent under them."""

    name: str
    settings: Settings
    totals: Totals = field(default_factory=Totals)
    pipeline: Pipeline = field(default_factory=Pipeline)


class Change(NamedTuple):
    record: Record
    rewrite: Rewrite


class Replay:
    def __init__(self, active: ActiveSettings, trials: list[Trial]) -> None:
        self.trials = trials
        self.original = Totals()
        self.requests = 0
        self.sightings = Sightings()
        self._active = active

    def add(self, recording: Recording) -> list[Change]:
        """Count the requests that are new, and return what the first trial changes in them."""
        if not (requests := self.sightings.new_requests(recording)):
            return []
        entries = recording.entries[: requests[-1].length]
        runs = [
            trial.pipeline.run(entries, self._active.policy(trial.settings, history_stays=recording.history_stays))
            for trial in self.trials
        ]
        sizes = [record.tokens + _FRAMING for record in runs[0].records]
        unlogged = recording.reported_tokens - sum(sizes[: recording.requests[0]])
        fixed = max(_tool_tokens(recording.tools), unlogged)
        _charge(self.original, requests, fixed, sizes, [])
        for trial, outcome in zip(self.trials, runs):
            _charge(trial.totals, requests, fixed, sizes, outcome.records)
        self.requests += len(requests)
        return list(_changes(runs[0].records, requests))


def _charge(totals: Totals, requests: list[Request], fixed: int, sizes: list[int], records: list[Record]) -> None:
    """`fixed` tokens stand before the entries, whose original sizes are `sizes`."""
    sent = sizes.copy()
    tokens, done = fixed, 0
    for request in requests:
        tokens += sum(sizes[done : request.length])
        intact = request.cached
        for at, position, rewrite in _rewrites(records, done, request.length):
            size = sizes[position] - sum(rewrite.saved.values())
            tokens += size - sent[position]
            sent[position] = size
            if at >= request.cached:  # the cached request did not hold this change
                intact = min(intact, position)
        totals.tokens += tokens
        totals.cached += tokens - sum(sent[intact : request.length]) if request.cached else 0
        done = request.length


def _rewrites(records: list[Record], start: int, end: int) -> Iterator[tuple[int, int, Rewrite]]:
    """The entry that brings a change, the entry that is changed, and how. They differ at a checkpoint."""
    for at, record in enumerate(records[start:end], start):
        if record.checkpoint:
            yield from ((at, position, outline) for position, outline in record.checkpoint.items())
        if record.rewrite.saved:
            yield at, at, record.rewrite


def _changes(records: list[Record], requests: list[Request]) -> Iterator[Change]:
    for request in requests:
        for _, position, rewrite in _rewrites(records, request.first_new, request.length):
            yield Change(records[position], rewrite)
