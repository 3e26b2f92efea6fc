"""Runs the pipeline over the conversations of one file, in each mode."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from ....config.regex import encoded
from ....config.settings import Settings
from ....engines.model.record import Record
from ....engines.model.tokens import count_tokens
from ....engines.pipeline.policy import CachePrices
from ....engines.pipeline.runner import Pipeline
from ...cache.policy import SHORT
from ...protocols.toolset import Toolset
from ...settings.active import ActiveSettings
from ...telemetry.prices import prices_of
from .diffs import diff_lines
from .files import FileReader, HistoryFile, SkippedPath
from .recording import Recording
from .requests import ModeResult, RecordedRequests
from .sizes import rewrites
from .timeline import TimelineRow, row_of

_tool_tokens = lru_cache(maxsize=1024)(count_tokens)


class FileShare(NamedTuple):
    """The conversations of a file that fall to one worker. A large file is read by several."""

    file: HistoryFile
    number: int  # of the file
    share: int = 0
    shares: int = 1


@dataclass(slots=True)
class FileFindings:
    rows: list[TimelineRow] = field(default_factory=list)
    tool_tokens: dict[tuple[str, int], dict[str, int]] = field(default_factory=dict)  # by agent and checksum
    called_tools: set[tuple[str, str]] = field(default_factory=set)  # each with its agent
    diffs: list[tuple[int, list[str]]] = field(default_factory=list)  # each with its turn
    skipped: list[SkippedPath] = field(default_factory=list)


class FileMeasurer:
    def __init__(self, active: ActiveSettings, modes: Mapping[str, Settings], limit: int, *, diffs: bool) -> None:
        self._active, self._limit, self._diffs = active, limit, diffs
        self._modes = [(settings, Pipeline()) for settings in modes.values()]

    def measure(self, part: FileShare, advance: Callable[[float], None]) -> FileFindings:
        reader = FileReader(part.file, self._limit, lambda size: advance(size / part.shares))
        findings, known, position = FileFindings(), set[int](), part.number << 32
        for agent, recording in reader.recordings():
            if part.shares == 1 or _opening(recording) % part.shares == part.share:
                requests = RecordedRequests(agent, recording)
                likenesses = list(map(requests.likeness, range(len(requests.logged))))
                if new := [number for number, likeness in enumerate(likenesses) if likeness not in known]:
                    known.update(likenesses)
                    self._add(findings, requests, new, position, str(part.file.path))
            position += len(recording.requests)
        findings.skipped = [] if part.share else reader.skipped()
        return findings

    def _add(
        self, findings: FileFindings, requests: RecordedRequests, new: list[int], position: int, path: str
    ) -> None:
        results = [self._result(requests, settings, pipeline) for settings, pipeline in self._modes]
        findings.rows += map(row_of, requests.measured(new, results, position))
        findings.called_tools |= {(requests.agent, name) for name in requests.called_tools}
        for start in {request.prompt_and_tools for request in requests.logged}:
            if start and (key := (requests.agent, start.toolset.checksum)) not in findings.tool_tokens:
                findings.tool_tokens[key] = _tokens_by_tool(start.toolset)
        if self._diffs:
            findings.diffs += _diffs(requests, new, results[0].records, path)

    def _result(self, requests: RecordedRequests, settings: Settings, pipeline: Pipeline) -> ModeResult:
        stays, cold = requests.recording.history_stays, frozenset[int]()
        policy = self._active.policy(settings, history_stays=stays)
        if policy.ages and settings.cache_config.aging:
            policy = self._active.policy(settings, history_stays=stays, prices=_cache_prices(requests, settings))
            cold = requests.cold_turns()
        hidden = 0 if policy.is_off else _hidden_tokens(requests, settings.tools_config.hide)
        return ModeResult(pipeline.run(requests.entries, policy, cold=cold).records, hidden)


def _opening(recording: Recording) -> int:
    """The same for the bodies and branches of a conversation, so that one worker does their common part once."""
    first = next((entry for entry in recording.entries if entry.calls or entry.role == "assistant"), None)
    asked = next((entry.text for entry in recording.entries if entry.role == "user"), "")
    return zlib.crc32(encoded(f"{asked}{first}"))


def _cache_prices(requests: RecordedRequests, settings: Settings) -> CachePrices | None:
    last = requests.logged[-1]
    if not ((prices := prices_of(last.model, settings.cache_config, at=last.at or None)) and prices.input):
        return None
    write = prices.cache_write_long if requests.lifetimes[-1] > SHORT else prices.cache_write
    return CachePrices(round(prices.cache_read / prices.input, 3), round(write / prices.input, 3))


def _tokens_by_tool(toolset: Toolset) -> dict[str, int]:
    return {tool.name: _tool_tokens(tool.text) for tool in toolset.loaded if tool.name}


def _hidden_tokens(requests: RecordedRequests, globs: list[str]) -> int:
    """A tool that the conversation called could not have been hidden."""
    tools = _tokens_by_tool(requests.start.toolset) if globs else {}
    unused = tools.keys() - requests.called_tools
    return sum(tools[name] for name in unused if any(fnmatchcase(name, glob) for glob in globs))


def _diffs(
    requests: RecordedRequests, numbers: list[int], records: list[Record], path: str
) -> Iterator[tuple[int, list[str]]]:
    for number in numbers:
        changes = rewrites(records, requests.lengths[number - 1] if number else 0, requests.lengths[number])
        if lines := [line for at, rewrite in changes for line in (*diff_lines(path, records[at], rewrite), "")]:
            yield requests.ids[number].turn, lines[:-1]
