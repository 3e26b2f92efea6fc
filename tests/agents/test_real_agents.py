"""Real agents through `tersely wrap`, against a scripted model. docs/agents.md says how to run this."""

import itertools
import json
import re
from dataclasses import replace

import pytest
from agents.scripted_model import history, key_in
from agents.setups import FIX, KEY, RUN_TESTS, SETUPS


def _lasting(text):
    """Cline saves the time in its list of providers on every run."""
    return re.sub(r'"updatedAt": "[^"]+"', "", text).strip()


def size(model):
    return len(json.dumps(model.turns[-1]))


@pytest.mark.parametrize("name", SETUPS)
async def test_the_task_is_finished_with_smaller_requests(name, tmp_path, upstream, user_of):
    setup = SETUPS[name]
    plain, _ = await user_of(setup, "a").wrap(TERSELY_COMPRESSION='{"enabled": false}')
    user = user_of(setup, "b")
    dead_end = {"NO_PROXY": upstream.url.removeprefix("http://")}  # only the mock's own port is exempt from the proxy
    mode = {"TERSELY_COMPRESSION": '{"defaultMode": "rtk"}'} if name == "aider" else {}  # it has nothing to fold
    model, output = await user.wrap(**dead_end, **mode)
    (tmp_path / "requests.json").write_text(json.dumps({"plain": plain.turns, "compressed": model.turns}, indent=1))
    print(f"\n{name}: last request {size(plain):,} -> {size(model):,} bytes;", re.findall("tersely: .*", output)[0])

    assert FIX in user.source.read_text(), output
    assert ("1 failed" if name == "aider" else "41 passed") in json.dumps(model.turns[-1])
    assert size(model) < size(plain) - (-100 if name == "cline-gemini" else 500)  # there, its results are not text
    assert (
        re.search(r"tersely: \d+ requests.*, [1-9][\d,]* of [\d,]+ tokens removed", output) or name == "cline-gemini"
    ), output
    assert "wrap.log" not in output, output
    assert not model.rejected
    if name != "aider":  # it rewrites its own history
        for earlier, later in itertools.pairwise(map(history, model.turns)):
            assert later[: len(earlier)] == earlier
    assert {key_in(request) for request in user.turns} == {"AKIADUMMY" if "signed" in name else KEY}
    assert {file: _lasting((user.home / file).read_text()) for file in setup.files} == {
        file: _lasting(user.filled(text)) for file, text in setup.files.items()
    }
    if not name.startswith("claude"):
        assert ("resume this through tersely" in output) == ('"signature"' in json.dumps(model.turns[-1]))
    if name == "codex-websocket":
        assert next(user.home.rglob("wrap.log")).read_text().count("GET /v1/responses 426") == 1


@pytest.mark.parametrize("name", ["claude", "codex-code-mode", "opencode", "mini", "qwen-providers", "pi", "cline"])
async def test_a_held_key_is_used_and_the_agent_finds_raw_output(name, tmp_path, upstream, user_of):
    user = user_of(SETUPS[name])
    (tmp_path / "tersely.toml").write_text(f"""
        dataDir = "{tmp_path}/state"
        upstreams.main = {{ url = "{upstream.url}/v1", apiKeyEnv = "HELD" }}
        [[combos]]
        combo = "keep"
        routing.targets = [{{ upstream = "main" }}]
        compression = {{ engine = "rtk", rawOutput = {{ enabled = true }} }}""")

    def fetch(asked):
        return user.setup.shell(re.search(r"tersely raw \w{24}", json.dumps(asked))[0])

    steps = [user.setup.shell(RUN_TESTS), fetch, *user.setup.ending]
    model, _ = await user.wrap("--config", "../tersely.toml", "--combo", "keep", steps=steps, HELD="held")
    assert ["test_times_20 PASSED" in json.dumps(turn) for turn in model.turns[:3]] == [False, False, True]
    assert {key_in(request) for request in user.turns} == {"held"}


@pytest.mark.parametrize(("name", "flag"), [("copilot", "--upstream"), ("gemini", "--gemini-upstream")])
async def test_an_upstream_with_a_held_key_is_chosen_by_name(name, flag, upstream, user_of):
    user = user_of(SETUPS[name])
    user.write({"tersely.toml": 'upstreams.main = { url = "$U/v1", apiKeyEnv = "HELD" }'})
    await user.wrap("--config", "../tersely.toml", flag, "main", steps=[user.setup.shell("true")], HELD="held")
    assert {key_in(request) for request in user.turns} == {"held"}


async def test_a_setting_that_qwen_saves_is_kept(user_of):
    setup = SETUPS["qwen-providers"]
    user = user_of(replace(setup, args=["mcp", "add", "--scope", "user", "notes", "cat"]))
    user.write({name: f"// mine\n{text}" for name, text in setup.files.items()})
    await user.wrap()
    saved = (user.home / ".qwen/settings.json").read_text()
    assert "// mine" in saved
    assert '"notes"' in saved
    assert set(re.findall(r"http://[^/]+", saved)) == {user.upstream.url}


async def test_pi_stops_on_a_model_that_would_go_direct(user_of):
    user = user_of(SETUPS["pi"])
    other = {"baseUrl": "$U", "api": "mistral-conversations", "apiKey": KEY, "models": [{"id": "model"}]}
    listed = json.loads(user.setup.files[".pi/agent/models.json"])
    user.write({".pi/agent/models.json": json.dumps({"providers": listed["providers"] | {"other": other}})})
    user.write({".pi/agent/settings.json": '{"defaultProvider": "own", "defaultModel": "model"}'})
    await user.run(["pi", "--offline", "--model", "other/model", "-p", "Hello."], [])
    user.upstream.received.clear()
    for args in (["--model", "other/model"], ["--continue"]):
        user.setup = replace(user.setup, args=["--offline", *args, "-p", "Go on."])
        _, output = await user.wrap(code=1)
        assert "cannot carry" in output
    assert not user.turns
