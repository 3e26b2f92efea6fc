"""The rtk routes, preview and raw output."""

import hashlib
import json

import pytest

from support.conversations import chat_body, chat_messages, pytest_log, results_of, shell
from support.servers import ADMIN
from support.stores import WIDGET_FILTER, WIDGET_OUTPUT, suite

IMPORT, TEST = "/context/rtk/import", "/context/rtk/test"


async def test_filters_are_listed_with_diagnostics_and_edits_are_picked_up(proxy, data_dir):
    (data_dir / "rtk").mkdir()
    good = {"id": "mine", "label": "Mine", "category": "generic", "match": {"commands": ["mine"]}}
    (data_dir / "rtk" / "filters.json").write_text(json.dumps([good, {**good, "id": "bad", "priority": 101}]))
    listed = await proxy.api("GET", "/context/rtk/filters")
    by_id = {each["id"]: each for each in listed["filters"]}
    assert set(by_id["mine"]) == {"id", "name", "description", "commandTypes", "category", "priority", "source"}
    assert (by_id["mine"]["source"], by_id["git-status"]["source"]) == ("global", "builtin")
    (problem,) = listed["diagnostics"]
    assert set(problem) == {"source", "path", "level", "message"}
    assert "bad: priority" in problem["message"]


async def test_a_trial(proxy):
    trial = await proxy.api("POST", TEST, {"text": pytest_log(), "command": "pytest -v"})
    assert trial["detection"] == {"type": "test-pytest", "command": "pytest -v", "confidence": 1, "category": "test"}
    assert trial["compressed"] is True
    assert "150 passed" in trial["text"]
    assert trial["compressedTokens"] < trial["originalTokens"]
    assert trial["techniquesUsed"]
    assert trial["rulesApplied"]
    assert trial["rawOutputPointers"] == []
    unknown = await proxy.api("POST", TEST, {"text": "hello"})
    assert (unknown["detection"]["type"], unknown["compressed"], unknown["text"]) == ("unknown", False, "hello")
    mild = await proxy.api(
        "POST", TEST, {"text": pytest_log(), "command": "pytest", "config": {"intensity": "minimal"}}
    )
    assert "test_case_75" in mild["text"]
    refusal = await proxy.api("POST", TEST, {"text": "x", "config": {"intensity": "ultra"}}, status=400)
    assert refusal["error"]["message"].startswith("config.intensity")


@pytest.mark.parametrize("first_line", ["", "$ pytest -v\n"])
async def test_a_trial_without_a_command(proxy, first_line):
    trial = await proxy.api("POST", TEST, {"text": first_line + pytest_log()})
    assert (trial["detection"]["type"], trial["compressed"]) == ("test-pytest", True)


async def test_validate_then_install_then_replace(proxy, data_dir):
    path = data_dir / "rtk" / "filters.toml"
    report = await proxy.api("POST", IMPORT, {"action": "validate", "content": WIDGET_FILTER})
    assert set(report) == {
        "schemaVersion",
        "sha256",
        "passed",
        "filters",
        "outcomes",
        "filtersWithoutTests",
        "warnings",
    }
    assert (report["passed"], report["sha256"]) == (True, hashlib.sha256(WIDGET_FILTER.encode()).hexdigest())
    failing = WIDGET_FILTER.replace('expected = "done"', 'expected = "other"')
    assert (await proxy.api("POST", IMPORT, {"action": "validate", "content": failing}))["passed"] is False
    for content in (failing, "", "schema_version = 2", WIDGET_FILTER + "#" * (1 << 20)):
        await proxy.api("POST", IMPORT, {"action": "install", "content": content}, status=400)
    assert not path.parent.exists()

    install = {"action": "install", "content": WIDGET_FILTER}
    assert await proxy.api("POST", IMPORT, install) == {**report, "installedPath": str(path), "backupCreated": False}
    assert "polishing" not in (await proxy.api("POST", TEST, {"text": WIDGET_OUTPUT, "command": "widget"}))["text"]
    install["content"] = WIDGET_FILTER.replace("widget", "gadget")
    assert "overwrite" in (await proxy.api("POST", IMPORT, install, status=400))["error"]["message"]
    assert (await proxy.api("POST", IMPORT, {**install, "overwrite": True}))["backupCreated"] is True
    assert path.with_name("filters.toml.bak").read_text() == WIDGET_FILTER
    assert "polishing" in (await proxy.api("POST", TEST, {"text": WIDGET_OUTPUT, "command": "widget"}))["text"]


async def test_preview_shows_what_the_proxy_would_send(proxy, upstream):
    messages = chat_messages([suite(1)])
    preview = await proxy.api("POST", "/compression/preview", {"mode": "stacked", "messages": messages})
    assert not upstream.received
    await proxy.post("/v1/chat/completions", chat_body([suite(1)]), {"x-tersely-compression": "stacked"})
    assert preview["messages"] == upstream.last.json["messages"] != messages
    assert suite(1).output in preview["original"]
    assert preview["messages"][-1]["content"] in preview["compressed"]
    assert preview["tokensSaved"] == preview["originalTokens"] - preview["compressedTokens"] > 0
    names = {"savingsPct", "techniquesUsed", "rulesApplied", "skippedReasons", "rtkRawOutputPointers", "durationMs"}
    assert names | {"mode"} <= preview.keys()


async def test_preview_of_a_result_without_its_call(proxy):
    asked = {"mode": "rtk", "messages": [{"role": "tool", "content": pytest_log()}]}
    assert (await proxy.api("POST", "/compression/preview", asked))["tokensSaved"] > 0
    excluded = await proxy.api("POST", "/compression/preview", {**asked, "config": {"excludeTools": ["bash"]}})
    assert (excluded["tokensSaved"], excluded["skippedReasons"]) == (0, ["excluded"])


async def test_preview_of_odd_input(proxy):
    for odd in ([], [{}], [{"role": 1, "content": {"a": None}, "tool_calls": [3]}]):
        assert (await proxy.api("POST", "/compression/preview", {"mode": "rtk", "messages": odd}))["messages"] == odd
    refusal = await proxy.api(
        "POST", "/compression/preview", {"mode": "rtk", "messages": [], "config": {"colour": 1}}, status=400
    )
    assert refusal["error"]["message"] == "config.colour: unknown key"


async def test_raw_output_is_redacted_stored_once_and_stats_hold_only_its_pointer(proxy, upstream, data_dir):
    await proxy.configure(defaultMode="rtk", rtkConfig={"rawOutputRetention": "always"})
    step = shell("DB=postgres://me:hunter2@db pytest -v -k private_words", pytest_log() + "password=hunter2\n")
    for _ in range(2):
        await proxy.post("/v1/chat/completions", chat_body([step]))
    rows = await proxy.api("GET", "/analytics/requests")
    (pointer,) = rows["requests"][0]["stats"]["rtkRawOutputPointers"]
    assert f"tersely raw {pointer['id']}" in results_of(upstream.last.json)[0]
    path = f"/context/rtk/raw-output/{pointer['id']}"
    async with proxy.client.get(f"/api{path}", headers=ADMIN) as reply:
        content = await reply.read()
        assert (reply.content_type, reply.headers["Cache-Control"]) == ("text/plain", "no-store")
    assert content.decode() == pytest_log() + "password=[REDACTED]\n"
    digest = hashlib.sha256(content).hexdigest()
    assert pointer == {"id": digest[:24], "bytes": len(content), "sha256": digest, "redacted": True}
    assert len(list((data_dir / "rtk" / "raw-output").iterdir())) == 1
    stored = b"".join(each.read_bytes() for each in data_dir.glob("tersely.db*"))
    assert not [word for word in (b"hunter2", b"private_words", b"test_case", b"Fix the") if word in stored]

    await proxy.api("DELETE", "/context/rtk/raw-output")
    await proxy.api("GET", path, status=404)
    await proxy.api("GET", "/context/rtk/raw-output/not-an-id", status=400)


@pytest.mark.parametrize(
    "first",
    [
        '# mine\nschema_version = 1\n[filters.first]\nmatch_command = "^first"',
        '\ufeff# mine\r\n[filters]\r\nfirst = { match_command = "^first" }\r\n',
        'filters = { first = { match_command = "^first" } }',
    ],
)
async def test_filters_are_added_and_removed_one_by_one(either_proxy, data_dir, first):
    async def installed():
        return (await proxy.api("GET", "/context/rtk/filters"))["installed"]

    proxy, path, add = either_proxy, data_dir / "rtk/filters.toml", {"action": "add", "content": WIDGET_FILTER}
    await proxy.api("POST", IMPORT, {"action": "install", "content": first})
    for _ in range(2):
        assert [each["id"] for each in (await proxy.api("POST", IMPORT, add))["filters"]] == ["widget"]
    other = add | {"content": WIDGET_FILTER.replace("^widget", "^gadget")}
    await proxy.api("POST", IMPORT, other, status=409)
    await proxy.api("POST", IMPORT, other | {"overwrite": True})
    await proxy.api(
        "POST", IMPORT, add | {"content": WIDGET_FILTER.replace("widget", "bad").replace('"done"', '"x"')}, status=400
    )
    assert (await installed(), "^gadget" in path.read_text()) == (["first", "widget"], True)
    assert ("# mine" in path.read_text()) == ("# mine" in first)
    assert (await proxy.api("DELETE", "/context/rtk/filters/widget"))["installed"] == ["first"]
    await proxy.api("DELETE", "/context/rtk/filters/test-pytest", status=404)
    await proxy.api("DELETE", "/context/rtk/filters/first")
    await proxy.api("POST", IMPORT, {"action": "install", "content": WIDGET_FILTER})
    assert await installed() == ["widget"]
