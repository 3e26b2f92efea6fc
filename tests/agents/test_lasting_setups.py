"""Each real agent, started by itself with what `tersely setup` printed, in front of a proxy that needs a key."""

import asyncio
import json
import re
import shlex
from dataclasses import replace

import pytest
from agents.scripted_model import key_in
from agents.setups import ANTHROPIC_PAGES, CLINE_PROVIDERS, KEY, SETUPS

from support.servers import TERSELY, proxy_process
from tersely.config.model import merged

OPENAI_KEY = {"OPENAI_API_KEY": KEY}
UPSTREAMS = (
    *("--anthropic-upstream", "https://api.anthropic.com"),
    *("--gemini-upstream", "https://generativelanguage.googleapis.com"),
)
DENY_EDIT = {"uuid": "u", "checksum": "sha256:0", "settings": {"permissions": {"deny": ["Edit"]}}}
UNPOINTED = {
    "claude": replace(SETUPS["claude-at-anthropic"], pages=ANTHROPIC_PAGES | {"/api/claude_code/settings": DENY_EDIT}),
    "codex": replace(SETUPS["codex-classic"], env=OPENAI_KEY),
    "gemini": SETUPS["gemini"],
    "opencode": replace(SETUPS["opencode-anthropic"], env={"ANTHROPIC_API_KEY": KEY}),
    "copilot": SETUPS["copilot"],
    "cline": replace(SETUPS["cline-anthropic"], env={"CLINE_SESSION_BACKEND_MODE": "local"}),
    "pi": SETUPS["pi-anthropic"],
    "qwen": replace(SETUPS["qwen"], env=OPENAI_KEY | {"OPENAI_MODEL": "model"}),
    "aider": replace(SETUPS["aider"], env=OPENAI_KEY, files={}),
    "mini": replace(SETUPS["mini"], env=OPENAI_KEY, files={}),
}


def add(user, place, text):
    """As a person would."""
    setup = user.setup
    if place == "your shell's profile":
        user.setup = replace(setup, env=setup.env | dict(word.split("=", 1) for word in shlex.split(text)[1::2]))
    elif place == "its command line":
        user.setup = replace(setup, args=setup.args + shlex.split(text))
    elif place.endswith(CLINE_PROVIDERS):
        own, ours = json.loads(setup.files[CLINE_PROVIDERS]), json.loads(text)["providers"]
        user.write({CLINE_PROVIDERS: json.dumps(merged(own, {"providers": {n: ours[n] for n in own["providers"]}}))})
    else:
        user.write({place.removeprefix("~/"): text})


@pytest.mark.parametrize("name", UNPOINTED)
async def test_the_printed_set_up_works(name, user_of, upstream, network, data_dir):
    user = user_of(UNPOINTED[name])
    env = {"TERSELY_API_KEY": "the-proxys-own", "DATA_DIR": str(data_dir)}
    async with proxy_process(data_dir, f"{upstream.url}/v1", *UPSTREAMS, env=env | network.env) as proxy:
        await asyncio.sleep(0.5)
        _, printed = await user.run([TERSELY, "setup", name], [], **env)
        for place, text in re.findall(r"(?ms)^# Add to (.*?):\n(.*?)(?=^# Add|\Z)", printed):
            add(user, place, text)
        steps = user.setup.script(str(user.source))
        model, output = await user.run([name, *user.setup.args], [steps[0], *user.setup.ending])
        report = await proxy.api("GET", "/analytics/compression")
    assert report["totalRequests"] >= len(model.turns) > 0, output
    assert {key_in(request) for request in user.turns} == {KEY}
    if name == "claude":
        assert "Edit" not in [tool["name"] for tool in model.turns[0]["tools"]]
