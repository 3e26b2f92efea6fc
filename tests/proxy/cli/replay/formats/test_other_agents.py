import pytest

from support.conversations import pytest_log
from support.replaying import replay, usage_of


def gemini(name, kind, content, tokens=0, **fields):
    stated = {"tokens": {"input": tokens, "output": 5, "thoughts": 2}, "model": "gemini-2.5-pro"} if tokens else {}
    return {"id": name, "timestamp": "2026-01-01T00:00:00Z", "type": kind, "content": content, **stated, **fields}


HEADER = {"sessionId": "s", "projectHash": "p"}
ANSWER = {"functionResponse": {"id": "c", "name": "run_shell_command", "response": {"output": pytest_log()}}}
CALLS = [{"id": "c", "name": "run_shell_command", "args": {"command": "pytest -v"}, "result": [ANSWER]}]
CHAT = [
    gemini("1", "user", "Fix it."),
    gemini("2", "gemini", "", 100, toolCalls=CALLS),
    gemini("4", "gemini", "Ok.", 3000),
]


def test_gemini_results_count_once_in_either_layout(figures):
    in_lines = figures([HEADER, *CHAT[:2], gemini("3", "user", [ANSWER]), gemini("i", "info", "Saved."), CHAT[2]])
    assert in_lines == figures([HEADER | {"messages": CHAT}]) == figures([HEADER, *CHAT, {"$set": {"messages": CHAT}}])
    assert in_lines["modes"]["stacked"]["tokensSavedPct"] > 50


def test_a_gemini_chat_that_was_migrated_is_billed_once(save):
    save("session.json", [HEADER | {"messages": CHAT}])
    assert usage_of(replay(save("session.jsonl", [HEADER, *CHAT]).parent)["recorded"]) == [3100, 14, 0, 0]


def test_a_gemini_rewind_is_paid_for_but_not_sent_again(figures):
    again = [gemini("5", "user", "Fix it."), gemini("6", "gemini", "No.", 100)]
    report = figures([HEADER, *CHAT, {"$rewindTo": "1"}, *again])
    assert report["original"]["tokens"] == figures([HEADER, *CHAT])["original"]["tokens"] + 100


def pi_entry(name, parent, role, **fields):
    return {"type": "message", "id": name, "parentId": parent, "message": {"role": role, "content": "Hi.", **fields}}


PI = {"model": "claude-opus-5-6", "usage": {"input": 1, "cacheWrite": 999, "cacheWrite1h": 999, "output": 10}}


def test_pi_bills_branches_and_its_own_refreshes_but_no_failure(recorded):
    invoice = recorded(
        [
            {"type": "session", "id": "s", "cwd": "/"},
            pi_entry("a", None, "user"),
            pi_entry("failed", "a", "assistant", stopReason="error", usage={"input": 0}),
            pi_entry("b", "failed", "assistant", **PI),
            pi_entry("c", "a", "assistant", provider="github-copilot", **PI),
            {"type": "usage", "id": "d", "parentId": "c", "model": "claude-opus-5-6", "usage": {"cacheRead": 1000}},
        ]
    )
    assert invoice["requests"] == 3 and invoice["atListPrices"]
    assert invoice["spent"] == pytest.approx((2 * (4 + 999 * 8 + 10 * 20) + 1000 * 0.2) / 1e6)


def copilot(kind, name="", **data):
    return {"type": kind, "id": name, "timestamp": "2026-01-01T00:00:00Z", "data": data}


OPENED = [copilot("session.start", selectedModel="gpt-5.5"), copilot("user.message", content="Fix it.")]
SAID = [copilot("assistant.message", f"m{n}", content="Done.", apiCallId="call") for n in range(2)]
USED = copilot("session.usage_record", "u", usage={"apiCallId": "call", "inputTokens": 100, "outputTokens": 5})


@pytest.mark.parametrize("rows", [[USED, *SAID], [*SAID, USED], [USED]], ids=["before", "after", "alone"])
def test_copilots_usage_is_billed_once_wherever_it_stands(save, rows):
    report = replay(save("events.jsonl", OPENED + rows), "--mode", "lite")
    assert (report["requests"], usage_of(report["recorded"])) == (1, [100, 5, 0, 0])
    assert report["recorded"]["atListPrices"]


def test_a_copilot_log_without_usage_is_estimated(save):
    report = replay(save("events.jsonl", OPENED + SAID), "--mode", "lite")
    assert report["recorded"] is None and list(report["estimated"]["spentByModel"]) == ["gpt-5.5"]


@pytest.mark.parametrize(("output", "total"), [(3, 110), (10, 110), (3, None)])
def test_each_step_of_an_opencode_export_is_billed_with_its_reasoning(recorded, output, total):
    def step(tokens, total):
        stated = {"input": tokens, "output": output, "reasoning": 7, "total": total}
        return [{"type": "text", "text": "On it."}, {"type": "step-finish", "tokens": stated}]

    reply = {"info": {"role": "assistant", "modelID": "gpt-5.5"}, "parts": step(100, total) + step(200, total and 210)}
    asked = {"info": {"role": "user"}, "parts": [{"type": "text", "text": "Fix it."}]}
    assert usage_of(recorded([{"info": {"id": "s"}, "messages": [asked, reply]}])) == [300, 20, 0, 0]
