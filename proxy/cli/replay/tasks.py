"""The work of a replay, cut into tasks. What a task returns does not depend on the process that ran it."""

import os
from collections.abc import Callable, Mapping
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from ....config.options import Startup
from ....config.settings import Settings
from ...settings.active import ActiveSettings
from .files import HistoryFile
from .invoice import ReplaySums
from .measuring import FileFindings, FileMeasurer, FileShare
from .simulation import Simulation
from .timeline import requests_in_order

_BYTES_WORTH_A_WORKER = 2 << 20
_MOST_SHARES = 8  # each share of a file parses all of it
_PROGRESS_STEP = 500  # requests


class ReplayOptions(NamedTuple):
    startup: Startup
    settings: Settings
    modes: Mapping[str, Settings]
    is_login: bool | None
    diffs: bool


class ReplayWorker:
    """Its methods are the tasks."""

    def __init__(self, options: ReplayOptions, active: ActiveSettings, advance: Callable[[float], None]) -> None:
        self._options, self._active, self._advance = options, active, advance
        limit = options.startup.options.max_body_bytes
        self._measurer = FileMeasurer(active, options.modes, limit, diffs=options.diffs)

    def measure(self, part: FileShare) -> FileFindings:
        return self._measurer.measure(part, self._advance)

    def simulate(self, task: tuple[Path, int]) -> ReplaySums:
        """Of the timeline at a path, in a mode; the first is none at all."""
        timeline, mode = task
        settings = [self._options.settings, *self._options.modes.values()][mode]
        is_off = self._active.policy(settings).is_off
        simulation = Simulation(mode, settings.cache_config, self._options.is_login, is_off=is_off)
        for batch in batched(requests_in_order(timeline), _PROGRESS_STEP):
            for request, followers in batch:
                simulation.add(request, followers)
            self._advance(len(batch))
        return simulation.finish()


def workers_for(files: list[HistoryFile], most: int | None) -> int:
    if any(file.is_named and not file.path.is_file() for file in files):  # a pipe, which one process must read
        return 1
    return most or min(os.process_cpu_count() or 1, sum(file.text_size for file in files) // _BYTES_WORTH_A_WORKER + 1)


def shares_of(files: list[HistoryFile], workers: int) -> list[FileShare]:
    """Large files come first, so that none is left for the end. The rest stay together with their neighbours."""
    fair = max(sum(file.text_size for file in files) // workers, 1)
    parts = []
    for number, file in enumerate(files):
        shares = min(max(round(file.text_size / fair), 1), _MOST_SHARES)
        parts += [FileShare(file, number, share, shares) for share in range(shares)]
    return sorted(parts, key=lambda part: -(part.file.text_size * 8 // fair))
