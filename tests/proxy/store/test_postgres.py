"""Proxies on several machines, which share nothing but PostgreSQL."""

import asyncio

import asyncpg
import pytest

from support.conversations import chat_body, results_of, shell
from support.servers import clean_environment, free_port, proxy_here, proxy_process
from support.signing import Agent, Signer, unmarked
from support.stores import WIDGET_FILTER, WIDGET_OUTPUT, failing, run_tersely, suite
from tersely.config.options import load
from tersely.proxy.store.database import StoreError


async def test_two_processes_take_turns_and_share_everything(postgres, upstream, tmp_path):
    signer, base, env = Signer(upstream), f"{upstream.url}/v1", {"TERSELY_DATABASE_URL": postgres}
    async with proxy_process(tmp_path / "a", base, env=env) as a, proxy_process(tmp_path / "b", base, env=env) as b:
        agent, earlier = Agent("messages", signer), []
        for n, mode in enumerate(["rtk", "off", "aggressive", "rtk"]):
            this, that = (a, b) if n % 2 else (b, a)
            await that.configure(defaultMode=mode, rtkConfig={"rawOutputRetention": "always"})
            assert (await this.api("GET", "/settings/compression"))["defaultMode"] == mode
            assert (await agent.turn(this, suite(n)) == [suite(n).output]) == (mode == "off")
            sent = upstream.last
            await agent.ask(that)
            assert unmarked(upstream.last.json) == unmarked(sent.json)
            assert unmarked(sent.json["messages"])[: len(earlier)] == earlier
            earlier = unmarked(sent.json["messages"])
        assert signer.rejections == 0

        await a.api("POST", "/context/rtk/import", {"action": "install", "content": WIDGET_FILTER})
        await a.api("POST", "/combos", {"combo": "thrifty", "compression": {"engine": "rtk"}})
        body = chat_body([shell("widget", WIDGET_OUTPUT)])
        async with asyncio.timeout(20):  # with no call to its API, b has to notice by itself
            while (await b.post("/c/thrifty/v1/chat/completions", body)).status == 404:
                await asyncio.sleep(0.05)
        await b.api("GET", "/combos")
        await b.post("/c/thrifty/v1/chat/completions", body)
        assert "polishing" not in results_of(upstream.last.json)[0]

        (row,) = (await b.api("GET", "/analytics/requests?limit=1"))["requests"]
        raw_id = row["stats"]["rtkRawOutputPointers"][0]["id"]
        assert await a.api("GET", f"/context/rtk/raw-output/{raw_id}") == WIDGET_OUTPUT
        assert (await a.api("GET", "/analytics/compression"))["byStatus"]["200"] == len(upstream.received)
    assert run_tersely(tmp_path / "a", "raw", raw_id, env=env).stdout == WIDGET_OUTPUT
    assert not list(tmp_path.rglob("tersely.db"))


async def test_another_programs_database_url_is_left_alone(postgres, data_dir, upstream):
    env = {"DATABASE_URL": postgres}
    assert run_tersely(data_dir, "combos", "set", "thrifty", env=env).returncode == 0
    async with proxy_process(data_dir, f"{upstream.url}/v1", env=env) as proxy:
        assert (await proxy.api("GET", "/combos"))["combos"] == [{"combo": "thrifty"}]
    connection = await asyncpg.connect(postgres)
    assert await connection.fetchval("SELECT to_regnamespace('tersely')") is None
    await connection.close()


async def test_an_install_that_cannot_be_shared_changes_nothing(postgres, data_dir, upstream):
    async with proxy_here(data_dir, f"{upstream.url}/v1", env={"TERSELY_DATABASE_URL": postgres}) as proxy:
        with failing(proxy.services.database, "write"):
            await proxy.api("POST", "/context/rtk/import", {"action": "install", "content": WIDGET_FILTER}, status=503)
    assert not (data_dir / "rtk" / "filters.toml").exists()


async def test_lost_connections_are_made_again(postgres, data_dir, upstream):
    async with proxy_here(data_dir, f"{upstream.url}/v1", env={"TERSELY_DATABASE_URL": postgres}) as proxy:
        connection = await asyncpg.connect(postgres)
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        await connection.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
        await connection.close()
        assert (await proxy.configure(defaultMode="rtk"))["defaultMode"] == "rtk"


async def test_a_server_that_is_down_is_reported_without_the_password(data_dir, upstream):
    env = {"TERSELY_DATABASE_URL": f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db"}
    with pytest.raises(StoreError, match="PostgreSQL") as caught:
        async with proxy_here(data_dir, f"{upstream.url}/v1", env=env):
            pass
    assert "hunter2" not in str(caught.value) + repr(load(env=clean_environment(data_dir, **env)))
