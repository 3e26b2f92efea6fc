"""A store that is full, locked, read-only or killed. Requests flow, the log says why, and what was saved stays."""

import asyncio
import contextlib
import resource
import shutil
import sqlite3
import stat
import time

import aiohttp
import pytest

from support.conversations import chat_body, messages_body, results_of
from support.servers import ADMIN, ANTHROPIC, proxy_here, proxy_process
from support.stores import WIDGET_FILTER, failing, obey_file_modes, read_only, run_tersely, suite
from support.wire import CHAT, READ, until
from tersely.proxy.forward import recorder
from tersely.proxy.server.chores import purge
from tersely.proxy.store import sqlite

INSTALL = {"action": "install", "content": WIDGET_FILTER, "overwrite": True}


@pytest.fixture
async def base(data_dir, upstream):
    """The upstream's URL, once the store holds settings and a filter."""
    url = f"{upstream.url}/v1"
    async with proxy_here(data_dir, url) as proxy:
        await proxy.configure(defaultMode="rtk", rtkConfig={"rawOutputRetention": "always"})
        await proxy.api("POST", "/context/rtk/import", INSTALL)
    return url


async def check_is_intact(proxy):
    assert (await proxy.api("GET", "/settings/compression"))["defaultMode"] == "rtk"
    assert "widget" in [each["id"] for each in (await proxy.api("GET", "/context/rtk/filters"))["filters"]]


async def check_requests_flow(proxy, upstream):
    assert (await proxy.post("/v1/chat/completions", chat_body([suite(1)]))).status == 200
    assert results_of(upstream.last.json) != [suite(1).output]
    assert (await proxy.post("/v1/messages", messages_body([suite(2)]), ANTHROPIC)).status == 200
    assert results_of(upstream.last.json) == [suite(2).output]  # it cannot be journaled
    refusal = await proxy.api("PUT", "/settings/compression", {"defaultMode": "off"}, status=503)
    await check_is_intact(proxy)
    return refusal["error"]["message"]


async def test_a_full_disk(data_dir, base, upstream):
    async with proxy_process(data_dir, base) as proxy:
        await proxy.configure(enabled=True)
        size = (data_dir / "tersely.db-wal").stat().st_size
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        assert "disk" in await check_requests_flow(proxy, upstream)
        larger = {**INSTALL, "content": WIDGET_FILTER.replace("widget", "gadget") + "#" * size}
        await proxy.api("POST", "/context/rtk/import", larger, status=503)
        await check_is_intact(proxy)
        assert "the journal cannot be written" in proxy.log.read_text()
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (await proxy.api("GET", "/analytics/compression"))["totalRequests"] == 2


async def test_locked_from_the_start(data_dir, base, upstream, caplog, monkeypatch):
    monkeypatch.setattr(sqlite, "_LOCK_WAIT_SECONDS", 0.05)
    with contextlib.closing(sqlite3.connect(data_dir / "tersely.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        async with proxy_here(data_dir, base) as proxy:
            assert "locked" in await check_requests_flow(proxy, upstream)
            assert "database is locked" in caplog.text
            other.rollback()
            assert (await proxy.api("GET", "/analytics/compression"))["totalRequests"] == 2


async def test_read_only_from_the_start_and_then_writable(data_dir, base, upstream):
    async with contextlib.AsyncExitStack() as stack:
        with read_only(data_dir):
            proxy = await stack.enter_async_context(proxy_process(data_dir, base, preexec_fn=obey_file_modes))
            assert "readonly" in await check_requests_flow(proxy, upstream)
            assert "raw output was not retained" in proxy.log.read_text()
        assert (await proxy.configure(defaultMode="off"))["defaultMode"] == "off"


async def test_a_store_that_cannot_be_made(data_dir, upstream, caplog):
    data_dir.write_text("a file is in the way")
    async with proxy_here(data_dir, f"{upstream.url}/v1") as proxy:
        assert (await proxy.post("/v1/messages", messages_body([suite(1)]), ANTHROPIC)).status == 200
        await proxy.api("PUT", "/settings/compression", {"enabled": False}, status=503)
    assert "the store cannot be made" in caplog.text


@pytest.mark.parametrize("damage", [lambda whole: whole[: len(whole) // 3], lambda _: b"not a database " * 100])
async def test_a_damaged_file_is_named_and_kept_and_all_goes_on(data_dir, base, upstream, caplog, damage):
    damaged = damage((data_dir / "tersely.db").read_bytes())
    (data_dir / "tersely.db").write_bytes(damaged)
    done = run_tersely(data_dir, "compress", "--command", "pytest -v", input=suite(1).output)
    assert (done.returncode, "31 passed" in done.stdout, "is damaged" in done.stderr) == (0, True, True)
    async with proxy_here(data_dir, base) as proxy:
        await proxy.configure(defaultMode="rtk")
        assert (await proxy.post("/v1/messages", messages_body([suite(1)]), ANTHROPIC)).status == 200
        assert results_of(upstream.last.json) != [suite(1).output]
    (kept,) = data_dir.glob("tersely.db.damaged-*[0-9]")
    assert (kept.read_bytes(), kept.name in caplog.text) == (damaged, True)


async def test_a_data_folder_that_is_deleted_is_written_again(data_dir, base, caplog):
    async with proxy_here(data_dir, base) as proxy:
        await proxy.configure(autoTriggerTokens=7)
        shutil.rmtree(data_dir)
        await proxy.configure(excludeTools=["peek"])
        assert "was deleted while in use" in caplog.text
    async with proxy_here(data_dir, base) as proxy:
        settings = await proxy.api("GET", "/settings/compression")
    assert (settings["defaultMode"], settings["autoTriggerTokens"], settings["excludeTools"]) == ("rtk", 7, ["peek"])


async def test_a_lock_that_comes_and_goes_changes_nothing_sent_and_is_waited_for_once(data_dir, base, upstream):
    steps, sent, waits = [], [], []
    async with contextlib.AsyncExitStack() as stack:
        proxies = [await stack.enter_async_context(proxy_here(data_dir, base)) for _ in range(2)]
        other = stack.enter_context(contextlib.closing(sqlite3.connect(data_dir / "tersely.db")))
        for n, locked in enumerate([False, True, True, False, True, False, False]):
            if locked != other.in_transaction:
                other.execute("BEGIN IMMEDIATE") if locked else other.rollback()
            steps.append(suite(n))
            proxy = proxies[n == 6]
            await proxy.post("/v1/messages", messages_body(steps), ANTHROPIC)
            waits.append(not proxy.services.database._was_locked)
            assert results_of(upstream.last.json)[:-1] == sent
            sent = results_of(upstream.last.json)
            assert (sent[-1] == steps[-1].output) == locked
    assert waits == [True, False, False, True, False, True, True]


async def test_a_journal_commit_is_synced(proxy):
    database, run = proxy.services.database, []
    await proxy.post(CHAT.path, CHAT.body([READ]))
    await proxy.services.recorder.flush()  # the stats are not synced
    await database._writer.set_trace_callback(run.append)
    await proxy.services.journal.write({b"secret": b"text", b"other": b"text"})
    assert [statement.split()[:3] for statement in run] == [["INSERT", "INTO", "journal"]]
    assert await database._writer.execute_fetchall("PRAGMA synchronous") == [(2,)]
    assert not database._writer.in_transaction


async def test_a_clock_far_ahead_purges_nothing(proxy, monkeypatch):
    await proxy.post("/v1/messages", messages_body([suite(1)]), ANTHROPIC)
    await proxy.services.recorder.flush()

    async def rows():
        tables = ("journal", "requests", "conversations", "steps")
        return [len(await proxy.services.database.fetch(f"SELECT * FROM {table}")) for table in tables]

    before, now = await rows(), time.time()
    monkeypatch.setattr(time, "time", lambda: now + 100 * 86400)
    for _ in range(3):
        await purge(proxy.services)
    assert await rows() == before
    for _ in range(100):  # it was no jump
        await purge(proxy.services)
    assert all(before) and await rows() == [0] * 4


async def test_kill_9_during_writes(data_dir, base):
    confirmed, busy = [], asyncio.Event()

    async def keep(action):
        with contextlib.suppress(aiohttp.ClientError):
            for n in range(1, 2000):
                await action(n)

    async def save(n):
        await doomed.configure(autoTriggerTokens=n, rtkConfig={"maxLinesPerResult": n})
        confirmed.append(n)
        if n == 15:
            busy.set()

    async with proxy_process(data_dir, base) as doomed:
        writers = asyncio.gather(
            keep(save),
            keep(lambda n: doomed.client.post("/api/context/rtk/import", json=INSTALL, headers=ADMIN)),
            keep(lambda n: doomed.post("/v1/messages", messages_body([suite(n)]), ANTHROPIC)),
        )
        await asyncio.wait_for(busy.wait(), 60)
        await asyncio.sleep(0.003)
        doomed.process.kill()
        await writers
    async with proxy_here(data_dir, base) as proxy:
        await check_is_intact(proxy)
        settings = await proxy.api("GET", "/settings/compression")
        assert settings["autoTriggerTokens"] == settings["rtkConfig"]["maxLinesPerResult"] >= confirmed[-1]
        assert await proxy.services.database.fetch("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("exists", [False, True])
async def test_the_data_folder_and_its_files_are_owner_only(data_dir, upstream, exists):
    if exists:
        data_dir.mkdir(mode=0o755)
    async with proxy_here(data_dir, f"{upstream.url}/v1", env={"TERSELY_ADMIN_KEY": ""}) as proxy:
        await proxy.services.active.change_settings(
            {"defaultMode": "rtk", "rtkConfig": {"rawOutputRetention": "always"}}
        )
        for _ in range(2):
            await proxy.services.active.install_filters(WIDGET_FILTER, overwrite=True)
        await proxy.post("/v1/chat/completions", chat_body([suite(1)]))
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [data_dir, *data_dir.rglob("*")]}
    assert {"admin-key", "tersely.db-wal", "filters.toml.bak", "raw-output"} <= modes.keys()
    assert set(modes.values()) == {0o600, 0o700}


async def test_saved_values_that_are_not_valid_are_ignored_one_by_one(
    either_proxy, data_dir, upstream, store_env, caplog
):
    rows = [
        ("compression", "defaultMode", '"rtk"'),
        ("compression", "fromANewerVersion", "true"),
        ("compression", "autoTriggerTokens", "{not json"),
        ("compression", "excludeCommands", r'["\\Qopen"]'),
        ("compression", "rtkConfig", '{"intensity": "extreme", "maxLinesPerResult": 7}'),
        ("combos", "broken", '{"combo": "broken", "compression": {"engine": "gone"}}'),
        ("combos", "good", '{"combo": "good"}'),
        ("filters", "filters.toml", "3"),
    ]
    await either_proxy.services.database.write(("INSERT INTO key_value VALUES ($1, $2, $3)", rows))
    async with proxy_here(data_dir, f"{upstream.url}/v1", env=store_env) as proxy:
        settings = await proxy.configure(rtkConfig={"enableGrouping": True})
        assert (settings["defaultMode"], settings["rtkConfig"]["maxLinesPerResult"]) == ("rtk", 7)
        assert (await proxy.api("GET", "/combos"))["combos"] == [{"combo": "good"}]
        assert "x-tersely-compression" in (await proxy.post("/v1/chat/completions", chat_body([suite(1)]))).headers
    assert all(name in caplog.text for name in ("fromANewerVersion", "rtkConfig.intensity", "combo broken"))


async def test_stats_that_wait_are_stored_without_a_further_request(proxy, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "_RETRY_SECONDS", 0.01)
    with failing(proxy.services.database, "write"):
        await proxy.post("/v1/chat/completions", chat_body([suite(1)]))
        await until(lambda: "wait to be stored" in caplog.text)
    async with asyncio.timeout(10):
        while not await proxy.services.database.fetch("SELECT 1 FROM requests"):
            await asyncio.sleep(0.01)
