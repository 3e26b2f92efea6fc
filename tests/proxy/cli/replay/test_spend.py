import pytest

from support.conversations import chat_body, messages_body, shell
from support.replaying import STEPS, claude_log, replay, run

START = 1_790_000_000


def usage(read, written, *, long=0, plain=0, output=100):
    by_lifetime = {"ephemeral_1h_input_tokens": long, "ephemeral_5m_input_tokens": written - long}
    cached = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written, "cache_creation": by_lifetime}
    return {"input_tokens": plain, "output_tokens": output, **cached}


def conversation(*requests, name="a", **fields):
    """Each request is its seconds from the start, and its usage."""
    bodies = [messages_body([shell(f"echo {n}", "ok") for n in range(turn)]) for turn in range(len(requests))]
    return claude_log(name, [(START + at, b["messages"], used) for (at, used), b in zip(requests, bodies)], **fields)


def test_writes_are_priced_by_lifetime_and_a_long_prompt_by_its_tier(recorded):
    requests = (0, usage(0, 100_000, long=40_000, plain=10)), (10, usage(100_000, 150_000))
    invoice = recorded(conversation(*requests, model="claude-sonnet-4-5"))
    below = 10 * 3 + 60_000 * 3.75 + 40_000 * 6 + 100 * 15
    above = 100_000 * 0.6 + 150_000 * 7.5 + 100 * 22.5
    assert invoice["spent"] == pytest.approx((below + above) / 1e6, abs=1e-9)


def test_the_users_own_prices_apply(recorded, monkeypatch):
    rows = conversation((0, usage(0, 0, plain=1000)), model="own")
    assert (recorded(rows)["unpricedModels"], recorded(rows)["spent"]) == (["own"], 0)
    monkeypatch.setenv("TERSELY_COMPRESSION", '{"cacheConfig": {"prices": {"own": {"input": 2, "output": 10}}}}')
    assert recorded(rows)["spent"] == pytest.approx(0.003)


def shape(name, system="Be brief.", tools=("bash",)):
    defined = [{"name": tool, "description": "It does a thing. " * 200} for tool in tools]
    return [
        {"type": "api-request-shape", "shapeHash": name, "shape": {"system": system, "tools": defined}},
        {"type": "api-request", "id": name, "shapeHash": name},
    ]


def with_shapes(rows, *shapes):
    replies = (each for each in rows if each["type"] == "assistant")
    for reply, (_, request) in zip(replies, shapes):
        reply["requestRef"] = request["id"]
    return [*(each for pair in shapes for each in pair), *rows]


@pytest.mark.parametrize(
    ("cause", "pause", "second"),
    [
        ("pause", 400, {}),
        ("tools", 10, {"tools": ("bash", "web")}),
        ("system-prompt", 10, {"system": "Be thorough."}),
        ("model", 10, {}),
        ("edited-message", 10, {}),
        ("unknown", 10, {}),
    ],
)
def test_each_miss_has_its_cause(recorded, cause, pause, second):
    again = 15_000 if cause == "edited-message" else 20_000
    rows = conversation((0, usage(0, 20_000)), (pause, usage(0, again)))
    if cause == "model":
        rows[1]["message"]["model"] = "claude-opus-4-6"
    invoice = recorded(with_shapes(rows, shape("one"), shape("two", **second)))
    assert invoice["missesByCause"] == {cause: {"misses": 1, "tokens": again, "spent": pytest.approx(again * 5e-6)}}
    assert invoice["spentByCause"]["expiredCache" if cause == "pause" else "brokenCache"] == pytest.approx(again * 5e-6)


def test_tools_that_were_never_called_are_named_and_hiding_them_saves_their_cost(recorded, monkeypatch):
    rows = conversation((0, usage(0, 20_000)), (10, usage(20_000, 50)))
    rows = with_shapes(rows, shape("one", tools=("bash", "web")))
    [unused] = recorded(rows)["unusedTools"]
    monkeypatch.setenv("TERSELY_COMPRESSION", '{"toolsConfig": {"hide": ["*"]}}')
    saved = recorded(rows)["modes"]["current"]["savedByLever"]["tools"]
    assert unused["name"] == "web"
    assert saved == pytest.approx(unused["spent"], rel=0.01) == pytest.approx(1000 * 5.2e-6, rel=0.05)


def test_an_estimate_is_never_added_to_what_was_paid(save):
    paid = save("a.jsonl", conversation((0, usage(0, 200_000))))
    both = save("b.json", [chat_body(STEPS)]).parent
    assert replay(both, "--mode", "lite")["recorded"] == replay(paid, "--mode", "lite")["recorded"]
    output = run(both).stdout
    assert "You paid $1.00." in output and "Left out above: 5 requests without usage; an estimate is $" in output
