"""Times the reports on a store at its limits, and on a tenth of that: `python tests/benchmark_reports.py [URL]`.

With the URL of an empty PostgreSQL database it uses that, and drops the schema `tersely` there between the two.
The longest stall is that of a 1 ms timer on the proxy's event loop.
"""

import asyncio
import os
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from support.conversations import chat_body
from support.servers import ADMIN, mock_upstream, proxy_here
from support.stores import run_tersely, suite
from tersely.proxy.store.database import marks
from tersely.proxy.telemetry.listings import recent_requests
from tersely.proxy.telemetry.totals import SLOT, Totals

MODELS = ("claude-opus-5-6", "claude-sonnet-4-5")
# The names that a team of fifty has in use, and how many of them are in each half hour of a month.
NAMES = {"key": (50, 25), "project": (60, 15), "filter": (70, 25), "unfiltered": (300, 10), "agent": (5, 4)}
NAMES |= dict.fromkeys(("mode", "engine", "combo", "status", "miss", "asked-again", "refresh"), (3, 3))
ROUTES = (
    *(f"/api/analytics/compression?since={since}" for since in ("24h", "30d", "all")),
    *(f"/api/analytics/conversations{rest}" for rest in ("", "?order=spent&since=30d", "?project=p7", f"/{0:016x}")),
    *("/api/analytics/requests?limit=500", "/api/analytics/tools", "/api/keys", "/api/status", "/metrics"),
)
COMMANDS = (("stats",), ("stats", "--since", "30d"), ("tools",))


async def fill(proxy, tenths):
    database, now, chance = proxy.services.database, int(time.time()), random.Random(1)

    async def insert(table, rows):
        await database.write((f"INSERT INTO {table} VALUES ({marks(len(rows[0]))})", rows))

    await proxy.configure(defaultMode="stacked", rtkConfig={"rawOutputRetention": "always"})
    await proxy.post("/v1/chat/completions", chat_body([suite(n) for n in range(10)]))
    await proxy.services.recorder.flush()
    stats = (await recent_requests(database, 1)).requests[0].model_dump_json()
    for start in range(1, 10_000 * tenths, 10_000):
        await insert("requests", [(f"{n:022}", now, stats, f"{n // 500:016x}") for n in range(start, start + 9999)])
    for start in range(0, 20_000 * tenths, 20_000):
        rows = []
        for n in range(start, start + 20_000):
            at, who = now - chance.randrange(30 * 86400), (f"{n % 50:016x}", "opencode", f"p{n % 60}", MODELS[0])
            rows.append(
                (f"{n:016x}", "", "main", "", "", *who, at, at, at, "x" * 400, 9, 1, 1, chance.getrandbits(30), 9)
            )
        await insert("conversations", rows)
    amounts = [10**6 + n for n in range(len(Totals._fields))]
    for dimension, (names, at_once) in NAMES.items():
        slots = (now // SLOT * SLOT - back * SLOT for back in range(1, 30 * 48, 10 // tenths))
        chosen = ((slot, name) for slot in slots for name in chance.sample(range(names), at_once))
        await insert(
            "totals", [(dimension, slot, f"{n:016x}", model, *amounts) for slot, n in chosen for model in MODELS]
        )
    tools = (
        (f"agent{n % 5}", f"mcp__server{n // 100}__tool_{n}", 200, 0, 9, n, 0, 0, 0, 99, n, now)
        for n in range(2000 * tenths)
    )
    await insert("tools", list(tools))


async def timed(proxy, route):
    """Seconds for the first call and for the best of three more, and the least of their longest stalls."""

    async def get():
        async with proxy.client.get(route, headers=ADMIN) as reply:
            assert reply.status == 200, await reply.text()
            await reply.read()

    runs = []
    for _ in range(4):
        began, stall, getting = time.perf_counter(), 0, asyncio.create_task(get())
        while not getting.done():
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            stall = max(stall, time.perf_counter() - before)
        getting.result()
        runs.append((time.perf_counter() - began, stall))
    return runs[0][0], min(seconds for seconds, _ in runs[1:]), min(stall for _, stall in runs)


async def main(env):
    for tenths in (1, 10):
        print(f"{f'{tenths}/10 of the limits; ms':52} first  again  stall")
        with tempfile.TemporaryDirectory() as data:
            async with mock_upstream() as upstream, proxy_here(data, f"{upstream.url}/v1", env=env) as proxy:
                await fill(proxy, tenths)
                for route in ROUTES:
                    print(f"{route:51}", *(f"{1000 * each:6.0f}" for each in await timed(proxy, route)), flush=True)
                for command in COMMANDS:
                    before = sum(os.times()[2:4])
                    assert (await asyncio.to_thread(run_tersely, data, *command, env=env)).returncode == 0
                    print(f"{' '.join(command) + ', CPU':51} {1000 * (sum(os.times()[2:4]) - before):6.0f}")
                if env:
                    await proxy.services.database.write(("DROP SCHEMA tersely CASCADE", [()]))


if __name__ == "__main__":
    asyncio.run(main({"TERSELY_DATABASE_URL": sys.argv[1]} if sys.argv[1:] else {}))
