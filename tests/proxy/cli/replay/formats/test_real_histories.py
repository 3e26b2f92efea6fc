"""Files that the real agents wrote against a mock, less their prompts. Each has a resume and a compaction, and
forks and sub-agents where the agent makes them."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.conversations import (
    chat_body,
    messages_body,
    responses_body,
    shell,
)
from support.replaying import OPENING, claude_log, replay, run, usage_of
from support.servers import TERSELY, clean_environment
from tersely.proxy.cli.replay.files import FileReader, find_files
from tersely.proxy.cli.replay.formats import FORMATS, opencode
from tersely.proxy.cli.replay.requests import RecordedRequests

HISTORIES = Path(__file__).with_name("histories")
# What the mock billed: requests, then input, output, cache reads and cache writes. Gemini CLI logs no usage for a
# compaction, nor OpenCode for a title, so those are not in here.
BILLED = {
    "claude-code": (12, [154_612, 546, 134_241, 20_335]),
    "codex": (11, [264_487, 495, 131_024, 133_430]),
    "copilot": (14, [175_817, 651, 159_733, 15_935]),
    "gemini-cli": (12, [1_052_886, 550, 138_353, 0]),
    "opencode": (15, [304_049, 722, 100_368, 203_558]),
    "pi": (10, [1_009_820, 445, 16_239, 993_551]),
}
# The usual place within the home folder, the variable that moves it, and the place within that.
PLACES = {
    "claude-code": (".claude/projects", "CLAUDE_CONFIG_DIR", "projects"),
    "codex": (".codex/sessions", "CODEX_HOME", "archived_sessions"),
    "copilot": (".copilot/session-state", "COPILOT_HOME", "session-state"),
    "gemini-cli": (".gemini/tmp", "GEMINI_CLI_HOME", ".gemini/tmp"),
    "opencode": (".local/share/opencode", "XDG_DATA_HOME", "opencode"),
    "pi": (".pi/agent/sessions", "PI_CODING_AGENT_DIR", "sessions"),
}


def install(agent, folder):
    [source] = HISTORIES.glob(f"{agent}-*")
    if source.is_dir():
        return shutil.copytree(source, folder)
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; BEGIN;" + source.read_text("utf-8") + "COMMIT")
    return folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in (*(variable for _, variable, _ in PLACES.values()), "OPENCODE_DB", "PI_CODING_AGENT_SESSION_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.mark.parametrize("agent", BILLED)
def test_the_usage_is_what_the_provider_billed(tmp_path, agent):
    report = replay(install(agent, tmp_path / "odd #name?"), "--mode", "aggressive")
    invoice = report["recorded"]
    assert (report["requests"], usage_of(invoice)) == BILLED[agent]
    assert (report["estimated"], report["skipped"], list(invoice["spentByAgent"])) == (None, [], [agent])
    assert sum(invoice["spentByCause"].values()) == pytest.approx(invoice["spent"])
    assert invoice["missesByCause"]["compaction"]["misses"] == 1


def test_the_total_is_claude_codes_own():
    [folder] = HISTORIES.glob("claude-code-*")
    last = json.loads((folder / "project/63dd4aeb.jsonl").read_text("utf-8").splitlines()[-1])
    assert replay(folder, "--mode", "lite")["recorded"]["spent"] == round(last["totalCostUSD"], 9)


@pytest.mark.parametrize("agent", BILLED)
def test_results_reach_the_engines_with_their_calls(tmp_path, agent):
    folder = install(agent, tmp_path / "history")
    reader = (FileReader(file, 1 << 20, lambda size: None) for file in find_files([folder], [], named=False))
    longest = max((each for file in reader for _, each in file.recordings()), key=lambda each: len(each.entries))
    calls = {call.id: call for entry in longest.entries for call in entry.calls}
    results = [entry for entry in longest.entries if entry.role == "tool" and "def times_39" in entry.text]
    assert ["calc.py" in calls[entry.call_id].arguments for entry in results] == [True]


def test_without_a_path_the_histories_that_are_there_are_found(home):
    assert "in the agents' usual folders" in run().stderr
    for agent, (usual, _, _) in PLACES.items():
        install(agent, home / usual)
    report = replay("--mode", "lite")
    assert report["requests"] == sum(requests for requests, _ in BILLED.values())
    assert (report["recorded"]["spentByAgent"].keys(), report["skipped"]) == (BILLED.keys(), [])


@pytest.mark.parametrize("agent", BILLED)
def test_an_agents_own_variable_moves_its_history(home, monkeypatch, agent):
    _, variable, within = PLACES[agent]
    install(agent, home / "elsewhere" / within)
    monkeypatch.setenv(variable, str(home / "elsewhere"))
    assert replay("--mode", "lite")["requests"] == BILLED[agent][0]


def test_pis_session_folder_and_opencodes_database_can_be_named(home, monkeypatch):
    install("pi", home / "kept")
    (home / ".pi/agent").mkdir(parents=True)
    (home / ".pi/agent/settings.json").write_text('\ufeff{"sessionDir": "~/kept"}\r\n', "utf-8")
    monkeypatch.setenv("OPENCODE_DB", str((install("opencode", home / "db") / "opencode.db").rename(home / "own")))
    assert replay("--mode", "lite")["recorded"]["spentByAgent"].keys() == {"pi", "opencode"}


def test_a_database_is_left_as_it_was_whether_in_use_or_not(tmp_path, data_dir):
    def requests_and_no_change():
        command, env = [TERSELY, "replay", folder, "--json", "--mode", "off"], clean_environment(data_dir)
        before = {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir()}
        report = json.loads(subprocess.check_output(command, env=env))
        assert {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir()} == before
        return report["requests"]

    folder = install("opencode", tmp_path / "opencode")
    assert requests_and_no_change() == 15
    with closing(sqlite3.connect(folder / "opencode.db", autocommit=True)) as agent:
        agent.execute("DELETE FROM session WHERE parent_id IS NOT NULL")  # so far only in the write-ahead log
        assert requests_and_no_change() == 13


def rows_of(agent, folder):
    """One of each shape, to keep this quick."""
    path = max(install(agent, folder).rglob("*.*"), key=lambda each: each.stat().st_size)
    if agent == "opencode":
        return [row for row, _ in opencode.FORMAT.database_rows(path)][2:3]
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    kinds = (str([each.get("type"), *each, *(list(v)[:3] for v in each.values() if type(v) is dict)]) for each in rows)
    return list(dict(zip(kinds, rows)).values())


def variants(value, odd):
    """`value`, with each of its parts in turn replaced. A key counts once for each kind of object."""
    seen = set()

    def within(value):
        yield odd
        if isinstance(value, dict):
            for key in value:
                if isinstance(value[key], dict | list) or ((mark := (key, *value)) not in seen and not seen.add(mark)):
                    yield from (value | {key: new} for new in within(value[key]))
        elif isinstance(value, list):
            yield from ([*value[:at], new, *value[at + 1 :]] for at in range(len(value)) for new in within(value[at]))

    return list(within(value))[1:]


@pytest.mark.parametrize("agent", BILLED)
def test_a_field_of_the_wrong_type_does_not_stop_a_log_from_being_read(tmp_path, save, agent):
    rows = rows_of(agent, tmp_path / "real")
    [found] = [each for each in FORMATS if each.agent == agent]
    for odd in (None, -(10**400), "text", [[]], {"type": {}}):
        for variant in variants(rows, odd):
            objects = [each for each in variant if isinstance(each, dict)]
            for recording in found.recordings(objects):
                RecordedRequests(agent, recording)


@pytest.mark.parametrize("odd", [None, 7, "text", [[]], {"type": {}}])
def test_a_field_of_the_wrong_type_does_not_stop_the_replay(save, odd):
    bodies = [[build([shell("ls", "a")])] for build in (chat_body, responses_body, messages_body)]
    usage = {"input_tokens": 3, "cache_creation_input_tokens": 4000, "cache_read_input_tokens": 0, "output_tokens": 1}
    log = claude_log("a", [(1e9, OPENING[:1], usage), (1e9 + 999, OPENING, usage)])
    for kind, rows in enumerate([log, *bodies]):
        for n, variant in enumerate(variants(rows, odd)):
            folder = save(f"{kind}-{n}.jsonl", variant).parent
    assert replay(folder, "--mode", "aggressive", "--jobs", 1)["skipped"] == []
