"""No client holds up another, and nothing piles up behind the requests."""

import asyncio
import threading

from support.wire import CHAT, READ, until
from tersely.engines.pipeline import runner
from tersely.proxy.forward import recorder
from tersely.proxy.forward.work import Work


async def test_work_stops_when_its_client_leaves(proxy, upstream, monkeypatch):
    decide, decided, may_go_on = runner._decided, [], threading.Event()
    monkeypatch.setattr(runner, "_decided", lambda *given: (decided.append(1), may_go_on.wait(9), decide(*given))[-1])
    finished = []
    proxy.services.recorder.observers.append(finished.append)
    asking = asyncio.create_task(proxy.post(CHAT.path, CHAT.body([READ] * 200)))
    await until(lambda: decided)
    asking.cancel()
    await until(lambda: finished)
    may_go_on.set()
    await asyncio.sleep(0.2)
    assert (len(decided), upstream.received, finished[0].problem) == (1, [], "the client left")


async def test_small_work_waits_for_no_number_of_huge_bodies():
    work = Work()
    huge = [asyncio.create_task(work.in_thread(lambda stop: stop.wait(30), 8 << 20)) for _ in range(100)]
    await asyncio.sleep(0)
    assert await asyncio.wait_for(work.in_thread(lambda _: "done", 200_000), 10) == "done"
    for task in huge:
        task.cancel()
    await asyncio.wait(huge)
    work.close()


async def test_requests_that_outrun_the_stats_wait_and_lose_no_row(proxy, monkeypatch):
    monkeypatch.setattr(recorder, "_FAR_BEHIND", 10)
    monkeypatch.setattr(recorder, "_MOST_SECONDS_HELD_UP", 30)
    unbooked, services = [], proxy.services
    services.recorder.observers.append(lambda _: unbooked.append(len(services.recorder._finished)))

    async def ask(client):
        for number in range(20):
            await proxy.post(CHAT.path, {"messages": [{"role": "user", "content": f"{client} {number}"}]})

    await asyncio.gather(*map(ask, range(4)))
    await services.recorder.flush()
    assert max(unbooked) < 10 + 4
    assert await services.database.fetch("SELECT COUNT(*) FROM requests") == [(80,)]
