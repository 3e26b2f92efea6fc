import gzip
import json
import os
import subprocess
from compression import zstd
from itertools import pairwise

import pytest
from click.testing import CliRunner

from support.conversations import (
    chat_body,
    messages_body,
    numbered,
    pytest_log,
    read,
    responses_body,
    results_of,
    shell,
    source_file,
)
from support.servers import ANTHROPIC, TERSELY, clean_environment
from tersely.engines.model.tokens import count_tokens
from tersely.engines.tools.actions import argument_texts
from tersely.proxy.cli import main
from tersely.proxy.protocols import protocol_for

STEPS = [
    read("app.py", numbered(source_file())),
    shell("pytest -v", pytest_log(), said="Now the tests."),
    shell("true", ""),
    shell("cat app.py", source_file()),
]
# Reads are folded, and the output of a command goes stale.
LONG = STEPS + [
    step
    for n in range(20)
    for step in (
        read(f"m{n}.py", numbered(source_file(30, f"part{n}"))),
        shell(f"git log -{n}", source_file(110 + 300 * (n % 9 == 8), f"dump{n}")),
    )
]
FRAMING = 4


def run(*arguments):
    return CliRunner().invoke(main, ["replay", *map(str, arguments)], catch_exceptions=False)


def replay(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def turns(build, steps=STEPS):
    return [build(steps[:n]) for n in range(len(steps) + 1)]


@pytest.fixture
def save(tmp_path):
    def write(name, rows):
        path = tmp_path / "history" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = rows if isinstance(rows, bytes) else lines(rows).encode()
        path.write_bytes(data)
        return path

    return write


@pytest.fixture
def figures(save):
    """The report on some rows in a file of their own."""
    return lambda rows: replay(save("rows.jsonl", rows), "--mode", "stacked")


# Against a real proxy


def signed_body(steps):
    body = messages_body(steps)
    for n, message in enumerate(body["messages"][1::2]):
        message["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": f"signed-{n}"})
    return body


def size_of(entry):
    texts = [text for call in entry.calls for text in argument_texts(call.arguments)] or [entry.text]
    return count_tokens("\n".join(texts)) + FRAMING


def metered(bodies, route):
    """Tokens, and those of them that a request shares with the start of the one before it."""
    protocol, sizes = protocol_for(f"/v1/{route}", {}), {}
    tokens, cached, previous = 0, 0, []
    for body in bodies:
        entries = [slot.entry for item in body[protocol.items_paths[0][0]] for slot in protocol.slots(item)]
        sizes |= {entry: size_of(entry) for entry in entries if entry not in sizes}
        shared = next((at for at, (a, b) in enumerate(zip(previous, entries)) if a != b), len(previous))
        tokens += sum(sizes[entry] for entry in entries)
        cached += sum(sizes[entry] for entry in entries[:shared])
        previous = entries
    return {"tokens": tokens, "cachedTokens": cached, "bill": round(0.1 * cached + 1.25 * (tokens - cached), 2)}


@pytest.mark.parametrize("mode", ["current", "aggressive"])
@pytest.mark.parametrize(
    ("route", "build"),
    [
        ("chat/completions", chat_body),
        ("responses", responses_body),
        ("messages", messages_body),
        ("messages", signed_body),
    ],
)
async def test_the_figures_are_what_the_upstream_receives(proxy, upstream, save, data_dir, route, build, mode):
    headers = (ANTHROPIC if route == "messages" else {}) | (
        {} if mode == "current" else {"x-tersely-compression": mode}
    )
    await proxy.configure(cacheConfig={"aging": False})
    bodies = turns(build, LONG)
    for body in bodies:
        assert (await proxy.post(f"/v1/{route}", body, headers)).status == 200

    command = [TERSELY, "replay", save("last.json", bodies[-1:]), "--json", "--mode", mode]
    report = json.loads(subprocess.check_output(command, env=clean_environment(data_dir)))

    received = metered([request.json for request in upstream.received], route)
    assert report["requests"] == len(upstream.received) == len(bodies)
    assert report["original"] == metered(bodies, route)
    assert {key: report["modes"][mode][key] for key in received} == received
    assert received["tokens"] < report["original"]["tokens"]
    histories = [results_of(request.json) for request in upstream.received]
    aged = any(later[: len(earlier)] != earlier for earlier, later in pairwise(histories))
    assert aged == (mode == "aggressive" and build is not signed_body)


# Request bodies


@pytest.mark.parametrize("build", [chat_body, responses_body, messages_body])
def test_each_request_counts_once_however_it_was_saved(save, build):
    bodies = turns(build)
    expected = replay(save("last.json", bodies[-1:]))
    assert (expected["conversations"], expected["requests"]) == (1, len(bodies))
    for n, body in enumerate(bodies):
        folder = save(f"each/{n}.json", [body]).parent
    as_windows_saves = "\ufeff" + json.dumps(bodies[-1], indent=2).replace("\n", "\r\n")
    for path in (
        folder,
        save("all.jsonl", bodies),
        save("reversed.jsonl", bodies[::-1]),
        save("retried.jsonl", bodies + bodies[-1:]),
        save("array.json", [bodies]),
        save("all.jsonl.gz", gzip.compress(lines(bodies).encode())),
        save("all.jsonl.zst", zstd.compress(lines(bodies).encode())),
        save("windows.json", as_windows_saves.encode()),
        folder.parent,
    ):
        assert replay(path) == expected, path.name


def test_interleaved_conversations_add_up(figures):
    one, other = turns(chat_body), turns(chat_body, STEPS[::-1])
    for body in other:
        body["messages"][0]["content"] = "Another task."
    both = figures([body for pair in zip(one, other) for body in pair])
    assert (both["conversations"], both["requests"]) == (2, 10)
    for key, figure in both["original"].items():
        assert figure == pytest.approx(figures(one)["original"][key] + figures(other)["original"][key])


def test_a_client_that_edits_its_history_pays_for_it_but_is_not_counted_again(figures):
    bodies = turns(chat_body)
    for body in bodies[3:]:
        body["messages"][2]["content"] = "[Old tool result content cleared]"
    report = figures(bodies)
    assert report["requests"] == len(bodies)
    expected = metered(bodies, "chat/completions")
    assert report["original"]["tokens"] == expected["tokens"]
    # The cache is read up to the end of an earlier request, so the call before the cleared result is not.
    assert report["original"]["cachedTokens"] == expected["cachedTokens"] - count_tokens("app.py") - FRAMING


def test_a_system_prompt_that_changes_each_turn_is_never_cached(figures):
    report = figures([body | {"system": f"It is 10:0{n}."} for n, body in enumerate(turns(messages_body))])
    assert (report["conversations"], report["requests"], report["original"]["cachedTokens"]) == (1, 5, 0)


def test_tool_definitions_are_part_of_each_request(figures):
    tools = [{"name": "bash", "description": "Runs a command."}]
    added = figures([chat_body(STEPS, tools=tools)])["original"]["tokens"]
    added -= figures([chat_body(STEPS)])["original"]["tokens"]
    assert added == 5 * count_tokens(json.dumps(tools, separators=(",", ":")))


def test_nothing_points_at_history_that_the_provider_may_drop(figures):
    stays, may_go = (figures([responses_body(STEPS, truncation=value)]) for value in ("disabled", "auto"))
    assert stays["modes"]["stacked"]["tokens"] < may_go["modes"]["stacked"]["tokens"]


# Claude Code's logs


def user(content):
    return {"role": "user", "content": content}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


def use(call):
    return {"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": f"{call}.py"}}


def result(call):
    return {"type": "tool_result", "tool_use_id": call, "content": numbered(source_file(name=call))}


def row(uuid, parent, message=None, **fields):
    if message and message["role"] == "assistant":
        message = {"id": f"msg_{uuid.partition('.')[0]}", "model": "claude-sonnet-4-5", **message}
    kind = {"type": message["role"], "message": message} if message else {"type": "system"}
    return {"parentUuid": parent, "isSidechain": False, "uuid": uuid, **kind, **fields}


def requests(*conversations):
    return [{"system": [], "messages": messages} for messages in conversations]


THINKING = {"type": "thinking", "thinking": "Both files matter.", "signature": "c2lnbmVk"}
OPENING = [user("Fix it."), assistant(THINKING, text("Reading."), use("a"), use("b")), user([result("a"), result("b")])]
LOG = [
    {"type": "queue-operation", "operation": "enqueue"},
    row("ask", None, user("Fix it.")),
    row("one.1", "ask", assistant(THINKING)),
    row("one.2", "one.1", assistant(text("Reading."))),
    row("one.3", "one.2", assistant(use("a"))),
    row("one.4", "one.3", assistant(use("b"))),
    row("result-a", "one.3", user([result("a")]), toolUseResult={"file": {"content": "never sent"}}),
    row("result-b", "one.4", user([result("b")])),
    row("hook", "result-b", type="attachment"),
    row("two", "hook", assistant(text("Done."))),
]
SO_FAR = [*OPENING, assistant(text("Done."))]


def test_a_split_reply_and_its_parallel_results_are_one_turn(figures):
    unanswered = [row("more", "two", user("Go on.")), row("x", "more", assistant(text("?")) | {"model": "<synthetic>"})]
    early_result = [*LOG[:5], LOG[6], row("one.4", "result-a", assistant(use("b"))), *LOG[7:]]
    assert figures(LOG) == figures(LOG + unanswered) == figures(early_result) == figures(requests(OPENING))


def test_a_lost_row_does_not_cut_the_conversation(figures):
    assert figures([*LOG[:8], LOG[9]]) == figures(LOG)


def test_a_rendered_attachment_is_sent(figures):
    reminder = row("hook", "result-b", type="attachment", rendered=[{"content": "It is Monday."}])
    sent = [*OPENING, {"role": "system", "content": "It is Monday."}]
    assert figures([*LOG[:8], reminder, LOG[9]]) == figures(requests(sent))


def test_both_sides_of_a_rewind_were_paid_for(figures):
    branches = [row(name, "two", user(f"Try {name}.")) for name in ("this", "that")]
    replies = [row(f"after-{name}", name, assistant(text("Tried."))) for name in ("this", "that")]
    report = figures([*LOG, branches[0], replies[0], branches[1], replies[1]])
    assert report == figures(requests([*SO_FAR, user("Try this.")], [*SO_FAR, user("Try that.")]))
    assert report["requests"] == 4


def test_a_side_chain_is_a_conversation_of_its_own(figures):
    errand = [user("Find c."), assistant(use("c")), user([result("c")]), assistant(text("Found."))]
    side = [row(f"s{n}", f"s{n - 1}" if n else None, message, isSidechain=True) for n, message in enumerate(errand)]
    assert figures(LOG[:6] + side + LOG[6:]) == figures(requests(OPENING, errand[:3]))


def test_a_compaction_starts_afresh(figures):
    compacted = [
        row("edge", None, subtype="compact_boundary", logicalParentUuid="two"),
        row("summary", "edge", user("So far: a and b."), isCompactSummary=True),
        row("three", "summary", assistant(text("Going on."))),
    ]
    assert figures(LOG + compacted) == figures(requests(OPENING, [user("So far: a and b.")]))


@pytest.mark.parametrize("parent", ["summary", "two"])
def test_what_a_compaction_keeps_is_resent_but_was_not_asked_for_again(figures, parent):
    segment = {"headUuid": "one.1", "tailUuid": "two", "anchorUuid": "summary"}
    compacted = [
        row("edge", None, subtype="compact_boundary", compactMetadata={"preservedSegment": segment}),
        row("summary", "edge", user("So far."), isCompactSummary=True),
        row("more", parent, user("Go on.")),
        row("three", "more", assistant(text("Going on."))),
    ]
    report = figures(LOG + compacted)
    after = metered(requests([user("So far."), *SO_FAR[1:], user("Go on.")]), "messages")
    assert report["requests"] == 3
    assert report["original"]["tokens"] == figures(LOG)["original"]["tokens"] + after["tokens"]


def test_a_resumed_log_does_not_count_its_origin_again(save):
    resumed = save("b.jsonl", [*LOG, row("more", "two", user("Go on.")), row("end", "more", assistant(text("Yes.")))])
    assert replay(save("a.jsonl", LOG).parent) == replay(resumed)


def test_the_prompt_that_a_log_leaves_out_is_taken_from_the_reported_usage(figures):
    usage = {"input_tokens": 3, "cache_creation_input_tokens": 4000, "cache_read_input_tokens": 5000}
    report = figures([*LOG[:2], row("one.1", "ask", assistant(THINKING) | {"usage": usage}), *LOG[3:]])
    unlogged = 9003 - count_tokens("Fix it.") - FRAMING
    assert report["original"]["tokens"] == figures(LOG)["original"]["tokens"] + 2 * unlogged


# Codex's logs


def rollout(items):
    return [{"timestamp": "2026-01-01T00:00:00Z", "type": "response_item", "payload": item} for item in items]


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def inputs(*conversations):
    return [{"instructions": "Be brief.", "input": items} for items in conversations]


ITEMS = responses_body(STEPS)["input"]
DONE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
ROLLOUT = [
    {"type": "session_meta", "payload": {"id": "thread", "base_instructions": {"text": "Be brief."}}},
    event("user_message", message="Fix the tests."),
    *rollout([*ITEMS, DONE]),
]


def test_a_rollout_is_its_requests(figures):
    assert figures(ROLLOUT) == figures(inputs(ITEMS))


def test_a_rollback_drops_the_users_last_turn(figures):
    dropped = [user("Try this."), user("<environment_context>bash</environment_context>")]
    log = [*rollout([*dropped, DONE]), event("thread_rolled_back", num_turns=1), *rollout([user("Try that."), DONE])]
    assert figures(ROLLOUT + log) == figures(inputs([*ITEMS, DONE, *dropped], [*ITEMS, DONE, user("Try that.")]))


@pytest.mark.parametrize("payload", [{"message": "So far."}, {"replacement_history": [ITEMS[0], user("So far.")]}])
def test_a_compacted_rollout_goes_on_from_its_summary(figures, payload):
    stale = event("token_count", info={"last_token_usage": {"input_tokens": 90000}})
    log = [*ROLLOUT, {"type": "compacted", "payload": payload}, stale, *rollout([DONE])]
    assert figures(log) == figures(inputs(ITEMS, [ITEMS[0], user("So far.")]))


def test_a_result_counts_only_as_far_as_codex_sent_it(figures):
    def tokens(lines):
        items = responses_body([shell("make", "one more line of output\n" * lines)])["input"]
        return figures(rollout([*items, DONE]))["original"]["tokens"]

    assert tokens(1000) < tokens(3000) == pytest.approx(tokens(30000), abs=5)


# The command


def test_the_table_has_the_current_settings_first_then_each_mode(save):
    result = run(save("a.json", [chat_body(STEPS)]))
    names = [line.split()[0] for line in result.stdout.splitlines() if line.endswith("%")]
    assert names == ["current", "off", "lite", "rtk", "standard", "stacked", "aggressive"]
    assert result.stderr == ""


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


@pytest.mark.parametrize("odd", [None, 7, "text", [[]], {"type": {}}])
def test_a_field_of_the_wrong_type_does_not_stop_the_replay(save, odd):
    def variants(value):
        yield odd
        if isinstance(value, dict):
            yield from (value | {key: new} for key in value for new in variants(value[key]))
        elif isinstance(value, list):
            yield from ([*value[:at], new, *value[at + 1 :]] for at in range(len(value)) for new in variants(value[at]))

    bodies = [[build([shell("ls", "a")])] for build in (chat_body, responses_body, messages_body)]
    for kind, rows in enumerate([LOG, ROLLOUT, *bodies]):
        for n, variant in enumerate(list(variants(rows))[1:]):
            folder = save(f"{kind}-{n}.jsonl", variant).parent
    assert replay(folder, "--mode", "lite")["skipped"] == []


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
