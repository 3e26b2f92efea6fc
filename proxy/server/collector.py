"""Keeps the garbage collector's pauses short. A full collection stops every stream while it walks the memo."""

import asyncio
import gc
import time
from collections.abc import Callable

_LONG_PAUSE_SECONDS = 0.02
_MOST_SECONDS_FROZEN = 900
_CHECK_SECONDS = 60


class Collector:
    """What survives a slow collection is frozen: still freed when unused, but not searched for cycles."""

    def __init__(self) -> None:
        self._began = 0.0
        self._frozen_at: float | None = None
        gc.freeze()  # what was loaded stays
        gc.callbacks.append(self._watch)

    def _watch(self, phase: str, info: dict[str, int]) -> None:
        if info["generation"] < 2:
            return
        if phase == "start":
            self._began = time.thread_time()
        elif time.thread_time() - self._began > _LONG_PAUSE_SECONDS:
            gc.freeze()
            self._frozen_at = self._frozen_at or time.monotonic()

    async def run(self, is_idle: Callable[[], bool]) -> None:
        """Search what was frozen too: when no stream would notice, or when that has waited too long."""
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if self._frozen_at and (is_idle() or time.monotonic() - self._frozen_at > _MOST_SECONDS_FROZEN):
                gc.unfreeze()
                gc.collect()
                gc.freeze()
                self._frozen_at = None
