"""Spreads the work over the cores. What each task returns does not depend on which process ran it."""

import gc
import logging
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from ....config.errors import UserError
from ....config.options import Startup
from ....config.settings import Settings
from ...settings.active import ActiveSettings
from ...telemetry.prices import price_data
from ..shared import in_force
from .files import HistoryFile
from .invoice import ReplaySums
from .measuring import FileFindings, FileMeasurer, FileShare
from .simulation import Simulation
from .timeline import requests_in_order

_BYTES_WORTH_A_WORKER = 2 << 20
_MOST_SHARES = 8  # each share of a file parses all of it
_TASKS_AHEAD = 32  # for each worker
_PROGRESS_STEP = 500  # requests
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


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


class WorkerPool:
    def __init__(self, options: ReplayOptions, active: ActiveSettings, workers: int) -> None:
        """Make it before any thread starts: on Linux the workers are forks, which need not load everything again."""
        self._workers = workers
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._done = context.RawValue("d", 0)
        self._own = ReplayWorker(options, active, partial(_advance, self._done))
        self._executor = None
        if workers > 1:
            price_data()
            self._executor = ProcessPoolExecutor(workers, context, _start, (options, self._done))
            self._executor.submit(int)  # which starts them

    @property
    def done(self) -> float:
        """Bytes read, and then also requests simulated."""
        return self._done.value

    def map[Task, Result](
        self, work: Callable[[ReplayWorker, Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        if self._executor is None:
            return map(partial(work, self._own), tasks)
        return self._executor.map(partial(_run, work), tasks, buffersize=_TASKS_AHEAD * self._workers)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with _rare_collections():
                yield
        except BrokenExecutor as error:
            raise UserError("a worker was killed, perhaps for lack of memory; try a smaller --jobs") from error
        finally:
            if self._executor:
                self._executor.terminate_workers()


@contextmanager
def _rare_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


_worker: ReplayWorker  # in a worker's process


def _start(options: ReplayOptions, done: Any) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.disable()  # the parent has said what is wrong with the settings
    _worker = ReplayWorker(options, in_force(options.startup), partial(_advance, done))
    logging.disable(logging.NOTSET)
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        multiprocessing.connection.wait([parent.sentinel])
        os._exit(1)


def _run[Task, Result](work: Callable[[ReplayWorker, Task], Result], task: Task) -> Result:
    return work(_worker, task)


def _advance(done: Any, amount: float) -> None:
    done.value += amount  # two workers may lose a step to each other, which a progress bar can bear
