"""Where work on a request runs: small work on the event loop, large work in threads of its own."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_MOST_BYTES_ON_LOOP = 2 << 20
_THREADS = 32  # they share one core, but no request waits for another to finish


class Work:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "tersely-work")

    async def sized[T](self, size: int, work: Callable[[threading.Event | None], T]) -> T:
        """For work that goes through `size` bytes quickly."""
        return work(None) if size <= _MOST_BYTES_ON_LOOP else await self.in_thread(work)

    async def in_thread[T](self, work: Callable[[threading.Event], T]) -> T:
        """`work` is given an event that is set once no one waits for it."""
        stop = threading.Event()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, stop)
        finally:
            stop.set()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
