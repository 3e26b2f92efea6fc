import gzip
import json
from compression import zstd

import pytest

from support.conversations import (
    chat_body,
    messages_body,
    pytest_log,
    responses_body,
)
from support.replaying import (
    FRAMING,
    STEPS,
    lines,
    metered,
    replay,
    run,
    turns,
    usage_of,
)
from tersely.engines.model.tokens import count_tokens


@pytest.mark.parametrize("build", [chat_body, responses_body, messages_body])
def test_each_request_counts_once_however_it_was_saved(save, build):
    bodies = turns(build)
    expected = replay(save("last.json", bodies[-1:]), "--mode", "stacked")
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
        assert replay(path, "--mode", "stacked") == expected, path.name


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
    assert added == 5 * (count_tokens(json.dumps(tools[0], separators=(",", ":"))) + FRAMING)


def test_nothing_points_at_history_that_the_provider_may_drop(figures):
    stays, may_go = (figures([responses_body(STEPS, truncation=value)]) for value in ("disabled", "auto"))
    assert stays["modes"]["stacked"]["tokens"] < may_go["modes"]["stacked"]["tokens"]


def test_gemini_bodies_are_read_bare_and_wrapped(figures):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": "pytest -v"}}}
    answer = {"functionResponse": {"name": "run_shell_command", "response": {"output": pytest_log()}}}
    parts = [("user", {"text": "Fix it."}), ("model", call), ("user", answer)]
    body = {"contents": [{"role": role, "parts": [part]} for role, part in parts]}
    report = figures([body])
    assert report == figures([{"model": "gemini-2.5-pro", "request": body}])
    assert report["requests"] == 2 and report["modes"]["stacked"]["tokensSavedPct"] > 50


def test_money_is_estimated_from_our_own_counts_and_kept_apart(save):
    path = save("a.json", [chat_body(STEPS)])
    report = replay(path, "--mode", "stacked")
    tokens, output, read, _ = usage_of(report["estimated"])
    assert report["recorded"] is None
    assert (tokens, read) == (report["original"]["tokens"], report["original"]["cachedTokens"])
    assert report["estimated"]["spent"] == pytest.approx(((tokens - read) * 2.5 + read * 1.25 + output * 10) / 1e6)
    assert "An estimate, since these files state no usage" in run(path).stdout


def test_marks_save_only_where_a_body_to_claude_has_none(save):
    def saved_by_marks(**fields):
        report = replay(save("a.json", [messages_body(STEPS, **fields)]), "--mode", "lite")
        return report["estimated"]["modes"]["lite"]["savedByLever"]["marks"]

    assert saved_by_marks() > 0
    assert saved_by_marks(cache_control={"type": "ephemeral"}) == saved_by_marks(model="gpt-4o") == 0
