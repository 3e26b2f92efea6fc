"""`tersely wrap`, with stand-ins for the agents. Where a real provider would be the upstream, nothing is started."""

import asyncio
import os
import pty
import re
import signal
import subprocess
import sys

import pytest
from aiohttp import web

from support.servers import TERSELY, free_port, mock_upstream
from support.wire import open_stream
from support.wrapping import GOLDEN
from tersely.config.errors import UserError


async def test_each_key_reaches_its_own_host_and_the_streams_and_exit_code_are_kept(machine, upstream):
    machine.install(
        "tool",
        """
chat()
post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", {"x-api-key": "for-anthropic"})  # with no anthropic-version
print(sys.stdin.read(), sys.argv[1:], os.environ["no_proxy"])
sys.exit(7)""",
    )
    async with mock_upstream() as second:
        env = {"OPENAI_BASE_URL": f"{upstream.url}/api/v2", "ANTHROPIC_BASE_URL": second.url, "NO_PROXY": "inside"}
        code, out, err = await machine.wrap("--", "tool", "--config", "a b", **env, OPENAI_API_KEY="for-openai")
    assert (code, out) == (7, "typed ['--config', 'a b'] inside,127.0.0.1\n")
    assert re.fullmatch(r"tersely: 2 requests, [\d,]+ of [\d,]+ tokens removed \([\d.]+%\)\n", err)
    assert [(r.path, r.headers["Authorization"]) for r in upstream.received] == [
        ("/api/v2/chat/completions", "Bearer for-openai")
    ]
    assert [(r.path, r.headers["x-api-key"]) for r in second.received if r.body] == [("/v1/messages", "for-anthropic")]


async def test_a_combo_with_a_held_key_raw_output_and_the_savings_of_one_run(machine, upstream):
    async def echo(request, body):
        return web.Response(body=body)

    upstream.handler = echo
    config = f"""dataDir = "{machine.home}/state"
        upstreams.main = {{ url = "{upstream.url}/v1", apiKeyEnv = "HELD" }}
        [[combos]]
        combo = "keep"
        routing.targets = [{{ upstream = "main" }}]
        compression = {{ engine = "rtk", rawOutput = {{ enabled = true }} }}"""
    machine.write({"project/t.toml": config})
    machine.install("tool", 'subprocess.run(re.search(r"tersely raw \\w{24}", chat())[0].split(), cwd="/")')
    options = ("--config", "t.toml", "--combo", "keep", "--upstream", "main", "tool")
    runs = [await machine.wrap(*options, HELD="held", OPENAI_API_KEY="own", DATA_DIR="") for _ in range(2)]
    assert runs[0] == runs[1]
    code, out, err = runs[0]
    assert (code, out) == (0, GOLDEN.read_text())
    assert re.match(r"tersely: 1 request, [1-9][\d,]+ of", err)
    assert upstream.last.headers["Authorization"] == "Bearer held"


async def test_an_http_proxy_is_bypassed_and_failures_go_to_the_log(machine):
    machine.install("tool", "try: chat()\nexcept OSError as error: print(error.code)")
    nowhere = f"127.0.0.1:{free_port()}"
    env = {"http_proxy": f"http://{nowhere}", "OPENAI_API_KEY": "k"}
    _, out, err = await machine.wrap("--upstream", f"http://{nowhere}/v1", "tool", **env)
    log = machine.home / "data/wrap.log"
    assert (out, err) == ("502\n", f"tersely: 1 request, 0 of 0 tokens removed (0.0%); 1 failure in {log}\n")
    assert "could not reach" in log.read_text()


async def test_a_missing_program(machine, upstream):
    code, _, err = await machine.wrap("--upstream", upstream.url, "absent")
    assert (code, err) == (127, "Error: absent: no such program on PATH\n")


async def test_another_tersely_is_not_chained(machine, proxy):
    with pytest.raises(UserError, match="another tersely; pass --upstream"):
        await asyncio.to_thread(machine.plan, "tool", {"OPENAI_BASE_URL": f"{proxy.url}/c/some/v1"})


def test_keys_typed_at_the_terminal_belong_to_the_agent(machine):
    machine.install(
        "tool",
        """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", os.isatty(0), flush=True)
signal.sigwait([signal.SIGINT])
print("interrupted", flush=True)
input()
print("again:", signal.SIGINT in signal.sigpending(), flush=True)
input()""",
    )
    ours, theirs = pty.openpty()
    adopt = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", adopt, TERSELY, "wrap", "--upstream", f"http://127.0.0.1:{free_port()}", "tool"]
    with subprocess.Popen(command, env=machine.env, stdin=theirs) as process, os.fdopen(ours, "r+b", 0) as terminal:
        os.close(theirs)
        assert b"ready True" in terminal.readline()
        terminal.write(b"\x03")
        assert b"interrupted" in terminal.readline()
        terminal.write(b"\n")
        assert b"again: False" in terminal.readline() + terminal.readline()
        process.terminate()
        assert b"no request came through" in terminal.readline()
        assert process.wait() == -signal.SIGTERM


async def test_the_key_of_a_running_proxy_does_not_go_upstream(machine, upstream):
    machine.install("tool", "chat()")
    code, _, err = await machine.wrap("--upstream", upstream.url, "tool", TERSELY_API_KEY="k", OPENAI_API_KEY="k")
    assert (code, upstream.received) == (1, [])
    assert "OPENAI_API_KEY holds tersely's own key" in err


async def test_a_script_named_like_an_agent_is_any_command_and_a_broken_reply_is_counted(machine, upstream):
    async def break_off(request, body):
        response = await open_stream(request)
        await response.write(b"data: ")
        request.transport.close()
        return response

    upstream.handler = break_off
    machine.install("codex.py", "print(sys.argv[1:], flush=True); chat()")
    _, out, err = await machine.wrap("--upstream", f"{upstream.url}/v1", "--", "codex.py", "a", OPENAI_API_KEY="k")
    assert (out, "1 failure" in err) == ("['a']\n", True)
