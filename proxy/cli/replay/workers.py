"""Runs tasks on several cores.

Each worker has a pipe of its own. The standard library's pools share one for all results, and wait for ever if a
worker ends while it writes, as it does at Ctrl-C or when memory runs out.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from ctypes import c_double
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Self

from ....config.errors import UserError
from ...settings.active import ActiveSettings
from ...telemetry.prices import price_data
from ..shared import in_force
from .tasks import ReplayOptions, ReplayWorker

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class WorkerPool:
    """Enter it before any thread starts: on Linux the workers are forks, which need not load everything again."""

    def __init__(self, options: ReplayOptions, active: ActiveSettings, size: int) -> None:
        self._options, self._size = options, size
        self._context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._done = self._context.RawValue(c_double) if size > 1 else c_double()
        self.own = ReplayWorker(options, active, partial(_advance, self._done))
        self._workers: dict[Connection, BaseProcess] = {}

    def __enter__(self) -> Self:
        if self._size == 1:
            return self
        price_data()
        gc.freeze()  # what is loaded stays, so no process need search it, or copy its pages to do so
        for _ in range(self._size):
            ours, theirs = self._context.Pipe()
            with theirs:
                worker = self._context.Process(target=_work, args=(theirs, self._options, self._done), daemon=True)
                worker.start()
            self._workers[ours] = worker
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that temporary files go
        return self

    def __exit__(self, *_: object) -> None:
        for pipe, worker in self._workers.items():
            worker.kill()
            pipe.close()

    @property
    def done(self) -> float:
        """Bytes read, and then also requests simulated."""
        return self._done.value

    def map[Task, Result](
        self, work: Callable[[ReplayWorker, Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """The workers begin at once. The results come in the order of the tasks."""
        if not self._workers:
            return (work(self.own, task) for task in tasks)
        waiting, busy = enumerate((work, task) for task in tasks), dict[Any, int]()
        self._hand_out(waiting, busy)
        return self._results(len(tasks), waiting, busy)

    def _hand_out(self, waiting: Iterator[tuple[int, Any]], busy: dict[Any, int]) -> None:
        for pipe, (number, job) in zip(self._workers.keys() - busy.keys(), waiting):
            busy[pipe] = number
            with suppress(OSError):  # the worker has ended, which reading its pipe will tell
                pipe.send(job)

    def _results(self, count: int, waiting: Iterator[tuple[int, Any]], busy: dict[Any, int]) -> Iterator[Any]:
        results: dict[int, Any] = {}
        for wanted in range(count):
            while wanted not in results:
                for pipe in wait(busy):
                    results[busy.pop(pipe)] = _received(pipe)
                self._hand_out(waiting, busy)
            yield results.pop(wanted)


def _received(pipe: Any) -> Any:
    try:
        return pipe.recv()
    except (EOFError, OSError) as error:
        raise UserError("a worker ended early; if memory ran out, try a smaller --jobs") from error


def _work(pipe: Connection, options: ReplayOptions, done: c_double) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.disable()  # the parent has said what is wrong with the settings
    worker = ReplayWorker(options, in_force(options.startup), partial(_advance, done))
    logging.disable(logging.NOTSET)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with suppress(EOFError, ConnectionError):  # the parent has gone
        while True:
            work, task = pipe.recv()
            pipe.send(work(worker, task))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _advance(done: c_double, amount: float) -> None:
    done.value += amount  # two workers may lose a step to each other, which a progress bar can bear
