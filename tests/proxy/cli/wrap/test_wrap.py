"""`tersely wrap`, with stand-ins for the agents. Where a real provider would be the upstream, nothing is started."""

import asyncio
import json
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
from support.wrapping import ANTHROPIC, GOLDEN, OPENAI, OTHER, OWN, upstreams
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


def claude_env(url):
    return {"env": {"ANTHROPIC_BASE_URL": url}}


def opencode(config, **urls):
    models = [{"providerID": name, "api": {"npm": f"@ai-sdk/{name}", "url": url}} for name, url in urls.items()]
    listing = "".join(f"{model['providerID']}/m\n{json.dumps(model, indent=2)}\n" for model in models)
    return {"opencode-debug": config, "opencode-models": listing}


CODEX_OWN = f'model_provider = "own"\n[model_providers.own]\nbase_url = "{OWN}"\nenv_key = "OWN_KEY"\n'
QWEN_OWN = {"modelProviders": {"openai": [{"id": "a", "baseUrl": OTHER}, {"id": "b", "baseUrl": OWN}]}}
OPENCODE_LOGIN = ".local/share/opencode/auth.json"
OPENROUTER = "https://openrouter.ai/api/v1"
KEPT = [
    ("tool", {}, {}, [OPENAI, ANTHROPIC]),
    ("tool", {"OPENAI_API_BASE": OWN + "/"}, {}, [OWN, ANTHROPIC]),
    ("tool", {}, {"project/.env": f"# OPENAI_BASE_URL={OWN}\nAZURE_OPENAI_BASE_URL={OWN}"}, [OPENAI, ANTHROPIC]),
    ("claude", {}, {".claude/.credentials.json": "{}"}, [ANTHROPIC]),
    ("claude", {"ANTHROPIC_BASE_URL": OTHER}, {".claude/settings.json": claude_env(OWN)}, [f"{OWN}/v1"]),
    ("claude", {"ANTHROPIC_BASE_URL": OTHER}, {".claude.json": claude_env(OWN)}, [f"{OWN}/v1"]),
    ("claude --setting-sources local", {}, {".claude/settings.json": claude_env(OWN)}, [ANTHROPIC]),
    ("claude --settings=s.json", {}, {"project/s.json": claude_env(OWN)}, [f"{OWN}/v1"]),
    ("codex", {"LOGIN": "Logged in using an API key"}, {}, [OPENAI]),
    ("codex", {"LOGIN": "Logged in using ChatGPT"}, {}, ["https://chatgpt.com/backend-api/codex"]),
    ("codex", {"OPENAI_BASE_URL": OWN}, {}, [OWN]),
    ("codex", {}, {".codex/config.toml": CODEX_OWN, "project/.codex/config.toml": f'openai_base_url="{OTHER}"'}, [OWN]),
    ("codex -p work", {}, {".codex/work.config.toml": "\ufeff" + CODEX_OWN.replace("\n", "\r\n")}, [OWN]),
    (f"codex exec -c model_providers.own.base_url={OTHER}", {}, {".codex/config.toml": CODEX_OWN}, [OTHER]),
    ("opencode", {}, opencode({}, openai="", anthropic="", google=""), [OPENAI, ANTHROPIC]),
    ("opencode", {}, opencode({"provider": {"anthropic": {"options": {"baseURL": OWN}}}}, anthropic=""), [OWN]),
    (
        "opencode",
        {},
        opencode({}, openai="", anthropic="") | {OPENCODE_LOGIN: {"openai": {"type": "oauth"}}},
        [ANTHROPIC],
    ),
    ("qwen", {}, {".qwen/.env": f"export OPENAI_BASE_URL='{OWN}' # ours\r\n"}, [OWN]),
    ("qwen -m b", {"OPENAI_BASE_URL": OTHER}, {".qwen/settings.json": f"// mine\n{json.dumps(QWEN_OWN)}"}, [OWN]),
    ("aider", {}, {".aider.conf.yml": f"\ufeffopenai-api-base: {OWN}\r\n"}, [OWN, ANTHROPIC, OPENROUTER]),
    (f"aider --openai-api-base {OWN}", {"OPENAI_API_BASE": OTHER}, {}, [OWN, ANTHROPIC, OPENROUTER]),
    ("aider", {}, {".aider.conf.yml": f"set-env:\n- OPENAI_API_BASE={OWN}\n"}, [OWN, ANTHROPIC, OPENROUTER]),
    ("aider", {}, {".aider.conf.yml": f"openai-api-base: >-\n  {OWN}\n"}, [OWN, ANTHROPIC, OPENROUTER]),
    ("aider", {}, {".aider.conf.yml": f"message: |\n  openai-api-base: {OWN}\n"}, [OPENAI, ANTHROPIC, OPENROUTER]),
    ("mini -c own", {}, {"project/own.yaml": f"a: &u {OWN}\nmodel: {{model_kwargs: {{api_base: *u}}}}"}, [OWN]),
    ("mini -c own", {}, {"project/own.yaml": f"environment: {{api_base: {OWN}}}"}, [OPENAI, ANTHROPIC, OPENROUTER]),
    ("qwen", {}, {".qwen/.env": f'A="a #b\nOPENAI_BASE_URL={OTHER}"\nOPENAI_BASE_URL={OWN}'}, [OWN]),
    ("claude", {}, {".claude/settings.json": "// nothing yet", ".claude.json": '{"a": "\\ud83d"}'}, [ANTHROPIC]),
    ("claude", {}, {".claude/settings.json": f'{{"env": {{"ANTHROPIC_BASE_URL": "{OWN}", /**/}},}}'}, [f"{OWN}/v1"]),
    ("mini", {}, {".config/mini-swe-agent/.env": f'OPENAI_API_BASE="{OWN}"'}, [OWN, ANTHROPIC, OPENROUTER]),
    (f"mini -m anthropic/m -c model.model_kwargs.api_base={OWN}", {}, {}, [f"{OWN}/v1"]),
]


@pytest.mark.parametrize(("command", "env", "files", "expected"), KEPT)
def test_the_configured_upstream_is_kept(machine, command, env, files, expected):
    assert upstreams(machine.plan(command, env, files)) == expected


FLAG, ANTHROPIC_FLAG = {"upstream": OTHER}, {"anthropic_upstream": OTHER}
STOPPED = [
    ("tool", {"OPENAI_BASE_URL": OWN, "OPENAI_API_BASE": OTHER}, {}, {}, "different base URLs; pass --upstream"),
    ("tool", {}, {"project/.env": f"ANTHROPIC_BASE_URL={OWN}"}, {}, "may or may not load.*--anthropic-upstream"),
    ("tool", {"OPENAI_API_BASE": OWN}, {".env": f"OPENAI_BASE_URL={OTHER}"}, {}, "may or may not load"),
    ("tool", {}, {"project/.env": f"OPENAI_BASE_URL={OWN}".encode("utf-16")}, {}, "not UTF-8"),
    ("tool", {"TERSELY_UPSTREAM": OTHER}, {}, {}, "options name .* pass --upstream"),
    ("tool", {"OPENAI_BASE_URL": "https://user:word@own.invalid"}, {}, {}, "no plain http"),
    ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, ANTHROPIC_FLAG, "CLAUDE_CODE_USE_BEDROCK is set"),
    ("claude", {}, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_VERTEX": 1}}}, {}, "VERTEX is set"),
    ("claude", {}, {"project/.claude/settings.local.json": claude_env(OWN)}, {}, "not trusted with your key"),
    ("claude", {}, {".claude/remote-settings.json": claude_env(OWN)}, {}, "administrator"),
    ("claude", {}, {".config/anthropic/configs/default.json": {"base_url": OWN}}, {}, "profile"),
    ("claude", {}, {".claude/settings.json": "{"}, {}, "settings.json: line . Unexpected"),
    ("claude", {}, {}, FLAG, "takes --anthropic-upstream"),
    ("claude", {}, {}, ANTHROPIC_FLAG, "login could go to"),
    ("claude", {"ANTHROPIC_API_KEY": "k"}, {".claude.json": {"oauthAccount": {"a": 1}}}, ANTHROPIC_FLAG, "login could"),
    ("claude --bg", {}, {}, {}, "outlive"),
    ("codex", {}, {}, {}, "not logged in"),
    ("codex", {}, {}, ANTHROPIC_FLAG, "takes --upstream"),
    ("codex --oss", {}, {}, {}, "pass --upstream"),
    ("codex -c model_provider=amazon-bedrock", {}, {}, {}, "pass --upstream"),
    ("codex", {"LOGIN": "Logged in using ChatGPT", "CODEX_API_KEY": "k"}, {}, {}, "which login"),
    ("codex", {"LOGIN": "Logged in using an API key", "OPENAI_BASE_URL": OWN}, {}, {}, "meant for OpenAI"),
    ("opencode -m google/m", {}, opencode({}, google=""), {}, "-m PROVIDER/MODEL"),
    ("opencode -m anthropic/m", {}, opencode({}, anthropic=""), FLAG, "does not fit"),
    ("opencode", {}, opencode({}, openai="") | {OPENCODE_LOGIN: {"openai": {"type": "api"}}}, FLAG, "not meant for"),
    ("qwen", {}, {}, {}, "no base URL"),
    ("qwen --auth-type qwen-oauth", {}, {}, FLAG, "login is qwen-oauth"),
    ("qwen -m b", {}, {".qwen/settings.json": QWEN_OWN}, FLAG, "not meant for"),
    ("qwen -m b", {}, {"project/.qwen/settings.json": QWEN_OWN}, {}, "has modelProviders"),
    ("aider", {"OPENAI_API_BASE": OWN}, {"project/.env": f"OPENAI_API_BASE={OTHER}"}, {}, "different base URLs"),
    ("aider", {}, {".aider.conf.yml": "a: 1\nopenai-api-key: secret: x"}, {}, "^(?!.*secret).*invalid YAML.* line 2$"),
    ("tool", {}, {"project/.env": f"OPENAI_BASE_URL: {OWN}"}, {}, "line 1 of .* is no plain NAME=value"),
    ("aider", {}, {".env": "OPENAI_API_BASE=https://${HOST}/v1"}, {}, "no plain http"),
]


@pytest.mark.parametrize(("command", "env", "files", "flags", "message"), STOPPED)
def test_what_is_unclear_stops_it(machine, command, env, files, flags, message):
    with pytest.raises(UserError, match=message):
        machine.plan(command, env, files, **flags)


def test_one_flag_leaves_the_other_api_alone(machine):
    launch = machine.plan("tool", upstream=OWN)
    assert upstreams(launch) == [OWN]
    assert "ANTHROPIC_BASE_URL" not in launch.env


def test_codex_keeps_its_stored_credentials_from_another_upstream(machine):
    for files in ({}, {".codex/config.toml": CODEX_OWN}):
        launch = machine.plan("codex exec -c a=1 task", {"LOGIN": "Logged in using ChatGPT"}, files, upstream=OTHER)
        assert launch.args[:3] + launch.args[-2:] == ["exec", "-c", "a=1", 'model_provider="tersely-wrap"', "task"]
        assert not re.search("env_key|openai_base_url", " ".join(launch.args))


NAMED = {"held": {"url": OTHER, "apiKeyEnv": "HELD"}, "open": {"url": OTHER}, "own": {"url": OWN}}


def combo_to(*names):
    return {"combo": "mine", "routing": {"targets": [{"upstream": name} for name in names]}}


@pytest.mark.parametrize("targets", [("open",), ("own", "open"), (None, "held"), ("held", "open")])
def test_a_combo_does_not_take_the_agents_key_to_another_host(machine, targets):
    with pytest.raises(UserError, match="apiKeyEnv"):
        machine.plan("tool", {"HELD": "h"}, combo=combo_to(*targets), upstreams=NAMED, upstream=OWN)


def test_a_combo_applies_only_to_the_api_whose_key_fits(machine):
    launch = machine.plan("tool", {"OPENAI_BASE_URL": OWN}, combo=combo_to("own"), upstreams=NAMED)
    assert launch.env["OPENAI_BASE_URL"].endswith("/c/mine/v1")
    assert "/c/" not in launch.env["ANTHROPIC_BASE_URL"]


def test_a_combo_of_held_keys_needs_no_login(machine):
    launch = machine.plan("codex", {"HELD": "h"}, combo=combo_to("held"), upstreams=NAMED)
    (route,) = launch.routes.opened
    assert route.upstream == OTHER
    assert launch.env["TERSELY_WRAP_KEY"] == route.key == route.startup.options.api_key.get_secret_value()


def test_held_keys_that_a_run_does_not_use_are_not_offered(machine):
    (route,) = machine.plan("tool", {"HELD": "h"}, upstreams=NAMED, upstream=OWN).routes.opened
    assert (route.key, route.startup.upstream_keys, [*route.startup.options.upstreams]) == ("", {}, ["open", "own"])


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
