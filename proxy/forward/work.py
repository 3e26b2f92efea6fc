"""Where work on a request runs: small work on the event loop, large work in threads of its own."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_MOST_BYTES_ON_LOOP = 2 << 20
_THREADS = 32  # they share one core, but no request waits for another to finish
_HUGE, _THREADS_FOR_HUGE = 4 << 20, 3  # bodies of more bytes take turns, to leave the others a fair part of that core
_LULL_SECONDS, _MOST_SECONDS_WAITED = 0.05, 1


class Work:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "tersely-work")
        self._threads_for_huge = ThreadPoolExecutor(_THREADS_FOR_HUGE, "tersely-huge")
        self._running, self._ended_at = 0, 0.0

    async def sized[T](self, size: int, work: Callable[[threading.Event | None], T]) -> T:
        """For work that goes through `size` bytes quickly."""
        return work(None) if size <= _MOST_BYTES_ON_LOOP else await self.in_thread(work, size)

    async def in_thread[T](self, work: Callable[[threading.Event], T], size: int = 0) -> T:
        """`work` is given an event that is set once no one waits for it."""
        stop, threads = threading.Event(), self._threads_for_huge if size > _HUGE else self._threads
        self._running += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, work, stop)
        finally:
            stop.set()
            self._running, self._ended_at = self._running - 1, time.monotonic()

    async def lull(self) -> None:
        """Let work that no client waits for give way, for a while, to work that one does."""
        until = time.monotonic() + _MOST_SECONDS_WAITED
        while (now := time.monotonic()) < until and (self._running or now - self._ended_at < _LULL_SECONDS):
            await asyncio.sleep(_LULL_SECONDS)

    def close(self) -> None:
        for threads in (self._threads, self._threads_for_huge):
            threads.shutdown(wait=False, cancel_futures=True)
