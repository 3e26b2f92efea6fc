"""The config file, and the order of defaults, file, environment, flags and saved settings."""

import asyncio
import json

import pytest
from click.testing import CliRunner

from tersely.config.errors import InvalidInput
from tersely.config.options import load
from tersely.proxy.cli import main

CONFIG = """# For the café's machines.
port = 9001
workers = 2
project = "code"

[compression]
defaultMode = "rtk"
autoTriggerTokens = 1000
rtkConfig = { intensity = "minimal", maxLinesPerResult = 10 }

[upstreams.spare]
url = "http://127.0.0.1:9/v1"
apiKeyEnv = "SPARE_KEY"

[[combos]]
combo = "mine"
routing.targets = [{ upstream = "spare", model = "small" }]
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "tersely.toml").write_text(CONFIG, encoding="utf-8")
    return tmp_path / "tersely.toml"


async def test_config_shows_where_each_value_came_from(file, proxy):
    await proxy.configure(rtkConfig={"intensity": "aggressive"})
    env = {"TERSELY_CONFIG": str(file), "TERSELY_PORT": "9002", "TERSELY_COMPRESSION": '{"autoTriggerTokens": 5}'}
    env |= {"TERSELY_API_KEY": "hunter2", "SPARE_KEY": "hunter2"}
    text = (await asyncio.to_thread(CliRunner().invoke, main, ["config", "--json"], env=env)).stdout
    shown = {key: tuple(item.values()) for key, item in json.loads(text).items()}
    expected = {
        "host": ("127.0.0.1", "default"),
        "workers": (2, "file"),
        "project": (str(file.parent / "code"), "file"),
        "port": (9002, "environment"),
        "compression.defaultMode": ("rtk", "file"),
        "compression.autoTriggerTokens": (5, "environment"),
        "compression.rtkConfig.maxLinesPerResult": (10, "file"),
        "compression.rtkConfig.intensity": ("aggressive", "saved"),
    }
    assert {key: shown[key] for key in expected} == expected
    assert "hunter2" not in text
    assert load(env=env, port=9003).options.port == 9003


def test_a_file_saved_on_windows_reads_the_same(file):
    clean = load(file, env={})
    file.write_text(CONFIG, encoding="utf-8-sig", newline="\r\n")
    assert load(file, env={}) == clean
    file.write_text(CONFIG, encoding="utf-16")
    with pytest.raises(InvalidInput, match="not UTF-8"):
        load(file, env={})


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("port = 9001", "prot = 9001", "prot: unknown key"),
        ("port = 9001", "port = ", "line 2"),
        ('"rtk"', '"turbo"', "compression.defaultMode"),
        ("http://127", "127", "upstreams.spare.url"),
        ('upstream = "spare"', 'upstream = "other"', "combos.0.routing.targets.0.upstream"),
        ("[[combos]]", '[[combos]]\ncombo = "mine"\n[[combos]]', "mine is there twice"),
        ('"code"', '"~nobody-has-this-name/code"', "project"),
        ('"code"', '""', "project: is empty"),
    ],
)
def test_a_mistake_names_the_file_and_the_field(file, right, wrong, cause):
    file.write_text(CONFIG.replace(right, wrong), encoding="utf-8")
    result = CliRunner().invoke(main, ["config", "--config", str(file)])
    assert result.exit_code == 1
    assert result.stderr.startswith(f"Error: {file}: ")
    assert cause in result.stderr


@pytest.mark.parametrize("name", ["TERSELY_PORT", "TERSELY_COMPRESSION", "TERSELY_DATABASE_URL", "TERSELY_UPSTREAM"])
def test_a_mistake_in_a_variable_names_the_variable(file, name):
    with pytest.raises(InvalidInput, match=f"^{name}: "):
        load(file, env={name: "nonsense"})
