"""Several processes on one listening socket. They share nothing but the store."""

import asyncio
import logging
import multiprocessing
import multiprocessing.connection
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from ...config.keys import admin_key
from ...config.options import Startup
from ..store import open_database
from ..telemetry.logs import set_up_logging
from .guard import check_exposure
from .serving import listen, run, serve_until_signalled

log = logging.getLogger("tersely")
_RESTART_PAUSE_SECONDS = 0.5
_CHECK_SECONDS = 0.1


def supervise(startup: Startup, on_ready: Callable[[str], None]) -> None:
    """Keep the workers running; at a signal let them drain, and at a second kill them."""
    options = startup.options
    check_exposure(startup)
    asyncio.run(_prepare_store(startup))
    listener = listen(options)
    workers: list[BaseProcess] = []
    stopping = False

    def start() -> None:
        worker = multiprocessing.get_context("spawn").Process(target=_work, args=(startup, listener))
        worker.start()
        workers.append(worker)
        if stopping:  # the signal came while it started
            worker.terminate()

    def stop(_number: int, _frame: object) -> None:
        nonlocal stopping
        end, stopping = BaseProcess.kill if stopping else BaseProcess.terminate, True
        for worker in workers:
            end(worker)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    for _ in range(options.workers):
        start()
    on_ready(options.model_copy(update={"port": listener.getsockname()[1]}).local_url)
    while workers:
        multiprocessing.connection.wait([worker.sentinel for worker in workers], _CHECK_SECONDS)
        if stopping:
            listener.close()  # here, since a worker that is starting needs it
        for ended in [worker for worker in workers if not worker.is_alive()]:
            workers.remove(ended)
            if not stopping:
                log.warning("a worker ended with code %s; starting another", ended.exitcode)
                time.sleep(_RESTART_PAUSE_SECONDS)
                start()


async def _prepare_store(startup: Startup) -> None:
    async with open_database(startup.options):
        admin_key(startup.options)


def _work(startup: Startup, listener: socket.socket) -> None:
    set_up_logging(startup.options.log_format)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    run(serve_until_signalled(startup, listener, lambda url: None))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
