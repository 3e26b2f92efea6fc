"""`setup`, `doctor` and `dashboard` beside a proxy that runs on a port of its own."""

import asyncio
import json
import re
import subprocess
import tomllib

import pytest

from support.servers import TERSELY, clean_environment, free_port, proxy_process

AS_ANTHROPIC = "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"
KEY = {"TERSELY_API_KEY": 'a "key"'}


@pytest.fixture
def tersely(tmp_path, data_dir):
    def run(*words, code=0, **variables):
        env = clean_environment(data_dir, HOME=str(tmp_path), PATH="", **variables)
        done = subprocess.run([TERSELY, *map(str, words)], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout or done.stderr

    return lambda *words, **how: asyncio.to_thread(run, *words, **how)


@pytest.fixture
async def running(data_dir, upstream):
    flags = "--anthropic-upstream", upstream.url, "--vertex-upstream", f"{upstream.url}/vertex"
    async with proxy_process(data_dir, f"{upstream.url}/v1", *flags, env=KEY) as proxy:
        async with asyncio.timeout(30):
            while "listens" not in proxy.log.read_text():
                await asyncio.sleep(0.02)
        yield proxy


def body(printed):
    return printed.partition("\n")[2]


async def test_dashboard_finds_it(running, tersely):
    assert (await tersely("dashboard", "--no-browser")).startswith(f"{running.url}/dashboard#ticket=")


async def test_doctor_misses_the_key_until_the_printed_set_up_is_in_place(running, tersely, upstream, tmp_path):
    gateway = {"ANTHROPIC_BASE_URL": running.url, "ANTHROPIC_AUTH_TOKEN": "k"}
    flags = "--port", running.url.rpartition(":")[2]
    report = await tersely("doctor", *flags, code=1, **gateway)
    assert re.search("FAIL +shell .*ANTHROPIC_CUSTOM_HEADERS='x-tersely-key", report)
    assert f"{upstream.url}/vertex answers" in report

    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text(body(await tersely("setup", "claude", **gateway, **KEY)))
    assert re.search("ok +shell", await tersely("doctor", *flags, **KEY))
    assert "401" in await tersely("doctor", *flags, code=1, TERSELY_API_KEY="another")

    provider = tomllib.loads(await tersely("setup", "codex", **KEY))["model_providers"]["tersely"]
    assert provider["base_url"] == f"{running.url}/v1"
    assert (await running.post("/v1/responses", {"input": "Hello."}, provider["http_headers"])).status == 200


async def test_a_stored_key_or_login_is_not_pointed_at_another_host(running, tersely, upstream):
    assert "login could go to" in await tersely("setup", "claude", code=1)
    assert [*json.loads(body(await tersely("setup", "opencode")))["provider"]] == [
        f"YOUR PROVIDER FOR {upstream.url}/v1"
    ]
    assert "--gemini-upstream" in await tersely("setup", "gemini", code=1)


async def test_the_set_up_for_anthropic_keeps_the_policy_and_one_for_another_host_stops(tersely, tmp_path):
    port = free_port()
    expected = {"env": {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}", AS_ANTHROPIC: "1"}}
    assert json.loads(body(await tersely("setup", "claude", "--port", port))) == expected
    assert "Not possible" not in await tersely("setup", "--port", port)
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/remote-settings.json").write_text('{"model": "m"}')
    elsewhere = "--port", port, "--anthropic-upstream", f"http://127.0.0.1:{free_port()}"
    assert "would not be in force" in await tersely("setup", "claude", *elsewhere, code=1, ANTHROPIC_AUTH_TOKEN="k")


async def test_doctor_notices_a_set_up_that_drops_the_policy(tersely, upstream, tmp_path):
    (tmp_path / ".claude").mkdir()
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = "--port", port, "--anthropic-upstream", "https://api.anthropic.com"
    report = await tersely("doctor", *flags, code=1, ANTHROPIC_BASE_URL=url, HTTPS_PROXY=upstream.url)
    assert re.search(f"FAIL +claude .*{AS_ANTHROPIC}=1", report)
