import asyncio
import contextlib
import signal
import socket
import sys
from pathlib import Path

import aiohttp
import pytest

from support.conversations import chat_body, pytest_log, shell
from support.servers import ADMIN, ADMIN_KEY, TERSELY, clean_environment, proxy_here
from tersely.proxy.admin import dashboard
from tersely.proxy.admin.dashboard import tickets

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def redeem(client, ticket):
    reply = await client.post("/dashboard/session", headers={"x-tersely-ticket": ticket})
    return reply.status, await reply.text()


@contextlib.asynccontextmanager
async def dashboard_command(data_dir, *flags, **variables):
    """Yields the process and the link that it printed."""
    env, pipe = clean_environment(data_dir, **variables), asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(TERSELY, "dashboard", *flags, env=env, stdout=pipe, stderr=pipe)
    try:
        link = (await asyncio.wait_for(process.stdout.readline(), 60)).decode().strip()
        assert link, await process.stderr.read()
        yield process, link
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def test_files_need_no_key_and_forbid_outside_content(proxy):
    home = await proxy.client.get("/")
    assert home.url.path == "/dashboard"
    assert "default-src 'none'" in home.headers["Content-Security-Policy"]
    assert "unsafe" not in home.headers["Content-Security-Policy"]
    for path in Path(dashboard.__file__).with_name("static").iterdir():
        reply = await proxy.client.get("/dashboard" if path.name == "index.html" else f"/dashboard/{path.name}")
        assert await reply.read() == path.read_bytes()
    for name in ("missing.js", "tickets.py", "..%2Ftickets.py"):
        assert (await proxy.client.get(f"/dashboard/{name}")).status == 404


async def test_a_ticket_works_once_across_proxies_that_share_a_store(proxy, upstream, data_dir):
    ticket = tickets.issue(ADMIN_KEY)
    async with proxy_here(data_dir, f"{upstream.url}/v1") as second:
        replies = await asyncio.gather(*(redeem(each.client, ticket) for each in (proxy, second) * 3))
    assert sorted((status, ADMIN_KEY in text) for status, text in replies) == [(200, True)] + [(401, False)] * 5


async def test_a_bad_ticket_is_refused_with_its_cause(proxy):
    expired = tickets.issue(ADMIN_KEY, lifetime_seconds=-1)
    causes = {
        expired: "expired",
        "9" + expired[1:]: "admin key",
        tickets.issue("another"): "admin key",
        "": "admin key",
    }
    for ticket, cause in causes.items():
        status, text = await redeem(proxy.client, ticket)
        assert status == 401
        assert cause in text


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in browser is a shell script")
async def test_the_command_hands_the_browser_a_ticket_and_never_the_key(proxy, data_dir, tmp_path):
    opener, config = tmp_path / "browser", tmp_path / "tersely.toml"
    opener.write_text('#!/bin/sh\necho "$@" > "$0.arguments"\n')
    opener.chmod(0o700)
    config.write_text(f"port = {proxy.url.rpartition(':')[2]}")
    async with dashboard_command(data_dir, "--config", str(config), BROWSER=str(opener)) as (process, link):
        _, said = await process.communicate()
    assert process.returncode == 0
    assert (tmp_path / "browser.arguments").read_text().strip() == link
    assert ADMIN_KEY not in link + said.decode()
    address, _, ticket = link.partition("#ticket=")
    assert address == f"{proxy.url}/dashboard"
    assert (await redeem(proxy.client, ticket))[0] == 200


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
async def test_without_a_proxy_the_command_serves_the_dashboard_and_relays_nothing(upstream, data_dir):
    body = chat_body([shell("pytest -v", pytest_log())])
    async with proxy_here(data_dir, f"{upstream.url}/v1") as earlier:
        await earlier.post("/v1/chat/completions", body)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        flags = "--no-browser", "--port", str(silent.getsockname()[1])
        async with dashboard_command(data_dir, *flags, TERSELY_UPSTREAM=f"{upstream.url}/v1") as (process, link):
            url, _, ticket = link.partition("/dashboard#ticket=")
            assert url.startswith("http://127.0.0.1:")
            async with aiohttp.ClientSession(url) as client:
                assert (await redeem(client, ticket))[0] == 200
                assert (await client.get("/api/analytics/requests")).status == 401
                listed = await (await client.get("/api/analytics/requests", headers=ADMIN)).json()
                assert len(listed["requests"]) == 1
                assert (await client.post("/v1/chat/completions", json=body)).status == 404
            process.send_signal(signal.SIGINT)
            _, said = await process.communicate()
    assert (process.returncode, len(upstream.received)) == (0, 1)
    assert b"until Ctrl-C" in said
    assert b"Traceback" not in said
