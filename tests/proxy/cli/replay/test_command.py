import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest

from support.conversations import (
    chat_body,
    shell,
)
from support.replaying import (
    LOG,
    STEPS,
    lines,
    replay,
    run,
    turns,
)
from support.servers import TERSELY, clean_environment


def test_the_default_is_the_users_settings_and_aggressive(save):
    result = run(save("a.json", [chat_body(STEPS)]))
    [heading] = [line for line in result.stdout.splitlines() if line.startswith("saved by")]
    assert heading.split()[2:] == ["current", "aggressive"]
    assert result.stderr == ""


def test_json_has_every_mode(save):
    path = save("a.json", [chat_body(STEPS)])
    assert list(replay(path)["modes"]) == ["current", "off", "lite", "rtk", "standard", "stacked", "aggressive"]
    assert replay(path) == replay(path, "--mode", "all")


def test_without_a_price_it_shows_tokens_and_names_the_model(save):
    output = run(save("a.json", [chat_body(STEPS, model="own\x1b[2J")])).stdout
    assert "input tokens" in output and "$" not in output
    assert r"No price is known for own\x1b[2J (5 requests)" in output


async def test_saved_settings_and_prices_apply(proxy, save, data_dir):
    await proxy.configure(enabled=False, agingConfig={"cacheReadPrice": 1, "cacheWritePrice": 1})
    command = [TERSELY, "replay", save("a.json", [chat_body(STEPS)]), "--json"]
    modes = json.loads(subprocess.check_output(command, env=clean_environment(data_dir)))["modes"]
    assert modes["current"] == modes["off"]
    assert modes["rtk"]["bill"] == modes["rtk"]["tokens"] < modes["off"]["tokens"]


def test_nothing_is_stored(save, data_dir, monkeypatch):
    monkeypatch.setenv("TERSELY_COMPRESSION", '{"rtkConfig": {"rawOutputRetention": "always"}}')
    assert replay(save("a.json", [chat_body(STEPS)]))["modes"]["rtk"]["billSavedPct"] > 0
    assert not data_dir.exists()


def test_the_diff_shows_each_change_once_and_no_control_character(save):
    noisy = "\x1b]0;title\x07\x1b[31mred\x1b[0m \x9b2J \u202e \ud800 \x08\r\n" * 5
    path = save("a\x1b[2J.jsonl", turns(chat_body, [*STEPS, shell("ls \x1b[5m", noisy)]))
    output = run(path, "--diff", "--mode", "rtk").stdout
    assert output.count("bash pytest -v") == output.count("-tests/test_app.py::test_case_7 PASSED") == 1
    assert r"-\x1b]0;title\x07\x1b[31mred\x1b[0m \x9b2J \u202e \ud800 \x08\r" in output
    assert r"a\x1b[2J.jsonl: bash ls \x1b[5m" in output
    assert output.replace("\n", "").replace("\t", "").isprintable()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.json", b'{\n"messages": [', "invalid JSON"),
        ("plain.json.gz", b"{}", "Not a gzipped file"),
        ("plain.jsonl.zst", b"not compressed", "Unknown frame"),
        ("cut.json.gz", gzip.compress(b"{}" * 999)[:-12], "ended before"),
        ("wide.json", '{"messages": []}'.encode("utf-16"), "not UTF-8"),
        ("deep.json", b"[" * 99_000, "nested too deeply"),
        ("huge.json.gz", gzip.compress(b" " * 200_000), "larger than maxBodyBytes"),
        ("opencode.db", b"SQLite format 3\0" + b"x" * 999, "not a database"),
        ("active.jsonl", lines(LOG).encode() + b'{"parentUuid": "tw', "line 11: invalid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_and_the_rest_is_replayed(save, monkeypatch, name, content, cause):
    monkeypatch.setenv("TERSELY_MAX_BODY_BYTES", "100000")
    save("good.jsonl", LOG)
    for unrelated in ("LICENSES.txt", "notes.md", "package.json"):
        save(unrelated, b'{"name": "other"}')
    bad = save(name, content)
    result = run(bad.parent, "--json", "--mode", "lite")
    report = json.loads(result.stdout)
    [skipped] = report["skipped"]
    assert (skipped["path"], report["requests"]) == (str(bad), 2)
    assert cause in skipped["cause"]
    assert result.stderr == f"Skipped {bad}: {skipped['cause']}\n"


def test_finding_nothing_is_an_error(save, tmp_path):
    result = run(save("package.json", [{"name": "other"}]), tmp_path / "absent.json")
    assert result.exit_code == 1
    for message in ("package.json: it holds no request", "absent.json: No such file", "no conversation was found"):
        assert message in result.stderr


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_progress_goes_to_a_terminal_and_leaves_the_output_clean(save, data_dir):
    screen, terminal = os.openpty()
    command = [TERSELY, "replay", save("a.json", [chat_body(STEPS)]), "--json"]
    output = subprocess.check_output(command, stderr=terminal, env=clean_environment(data_dir, TERM="xterm"))
    os.close(terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b"Replaying" in shown
    assert json.loads(output)["requests"] == 5


@pytest.mark.skipif(not Path("/dev/stdin").exists(), reason="needs /dev/stdin")
def test_a_pipe_is_read(data_dir):
    command = [TERSELY, "replay", "/dev/stdin", "--json", "--jobs", "2"]
    output = subprocess.check_output(command, input=lines(LOG).encode(), env=clean_environment(data_dir))
    assert json.loads(output)["requests"] == 2
