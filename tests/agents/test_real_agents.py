"""Real agents through `tersely wrap`, against a scripted model. docs/agents.md says how to run this."""

import itertools
import json
import re
from dataclasses import replace

import pytest
from agents.scripted_model import history
from agents.setups import FIX, KEY, RUN_TESTS, SETUPS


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
    assert size(model) < size(plain) - 500
    assert re.search(r"tersely: \d+ requests, [1-9][\d,]* of [\d,]+ tokens removed\b.*\([\d.]+%", output), output
    assert not model.rejected
    if name != "aider":  # it rewrites its own history
        for earlier, later in itertools.pairwise(map(history, model.turns)):
            assert later[: len(earlier)] == earlier
    for request in (each for each in upstream.received + user.network.provider.received if b'"model"' in each.body):
        sent = request.headers.get("x-api-key") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        assert sent == KEY
    assert {file: (user.home / file).read_text() for file in setup.files} == {
        file: user.filled(text) for file, text in setup.files.items()
    }
    if name == "codex-websocket":
        assert next(user.home.rglob("wrap.log")).read_text().count("GET /v1/responses 426") == 1


@pytest.mark.parametrize("name", ["claude", "codex-code-mode", "opencode", "mini", "qwen-providers"])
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
    keys = {each.headers.get("x-api-key") or each.headers.get("Authorization") for each in upstream.received}
    assert keys - {None} in ({"held"}, {"Bearer held"})


async def test_a_setting_that_qwen_saves_is_kept(user_of):
    setup = SETUPS["qwen-providers"]
    user = user_of(replace(setup, args=["mcp", "add", "--scope", "user", "notes", "cat"]))
    user.write({name: f"// mine\n{text}" for name, text in setup.files.items()})
    await user.wrap()
    saved = (user.home / ".qwen/settings.json").read_text()
    assert "// mine" in saved
    assert '"notes"' in saved
    assert set(re.findall(r"http://[^/]+", saved)) == {user.upstream.url}
