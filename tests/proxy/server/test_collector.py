import asyncio
import gc
import weakref

from support.wire import until
from tersely.proxy.server import collector


class Node:
    pass


async def test_a_cycle_that_was_frozen_is_freed_once_no_stream_is_open(monkeypatch):
    monkeypatch.setattr(collector, "_LONG_PAUSE_SECONDS", -1)
    monkeypatch.setattr(collector, "_CHECK_SECONDS", 0.01)
    streams, callbacks = [1], gc.callbacks.copy()
    task = asyncio.create_task(collector.Collector().run(lambda: not streams))
    try:
        node = Node()
        node.itself, alive = node, weakref.ref(node)
        gc.collect()
        del node
        gc.collect()
        await asyncio.sleep(0.05)
        assert alive()
        streams.clear()
        await until(lambda: not alive())
    finally:
        task.cancel()
        gc.callbacks[:] = callbacks
        gc.unfreeze()
