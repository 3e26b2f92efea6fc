import pytest

from support.conversations import responses_body, shell
from support.replaying import STEPS, replay, usage_of, user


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


def counts(tokens):
    return {"input_tokens": tokens, "cached_input_tokens": tokens // 2, "output_tokens": tokens // 100}


def token_count(last, total, **fields):
    return event("token_count", info={"last_token_usage": counts(last), "total_token_usage": counts(total)}, **fields)


def meta(**fields):
    return {"type": "session_meta", "payload": fields}


CONTEXT = {"type": "turn_context", "payload": {"model": "gpt-5.5"}}
ASKED, CALL, OUTPUT, REPLY = rollout([*ITEMS[:3], DONE])
FIRST, SECOND = token_count(1000, 1000), token_count(2000, 3000)
BOTH = [3000, 30, 1500, 0]
TURN = [CONTEXT, ASKED, CALL, OUTPUT, FIRST, REPLY, SECOND]


@pytest.mark.parametrize(
    "rows",
    [
        TURN,
        [CONTEXT, ASKED, event("token_count", info=None), CALL, FIRST, OUTPUT, FIRST, REPLY, SECOND, SECOND],
        [CONTEXT, ASKED, FIRST, CALL, OUTPUT, FIRST, SECOND, REPLY],
        [
            CONTEXT,
            token_count(500, 70_000),
            ASKED,
            CALL,
            OUTPUT,
            token_count(1000, 71_000),
            REPLY,
            token_count(2000, 73_000),
        ],
        [CONTEXT, ASKED, CALL, OUTPUT, FIRST, REPLY, event("token_count", info={"total_token_usage": counts(3000)})],
    ],
    ids=["after the reply", "repeated", "before the reply", "resumed", "only the total"],
)
def test_each_count_is_billed_once(save, rows):
    report = replay(save("a.jsonl", [meta(id="a"), *rows]), "--mode", "lite")
    assert (report["requests"], usage_of(report["recorded"])) == (2, BOTH)
    assert report["recorded"]["spent"] == pytest.approx((1500 * 5 + 1500 * 0.5 + 30 * 30) / 1e6)


@pytest.mark.parametrize("origin", [[], [meta(id="a")]])
def test_a_fork_that_copies_its_origin_adds_only_its_own_requests(save, origin):
    copied = [each | {"timestamp": "2026-02-02T00:00:00Z"} for each in (*origin, *TURN)]
    save("fork.jsonl", [meta(id="b", forked_from_id="a"), *copied, ASKED, REPLY, token_count(4000, 7000)])
    report = replay(save("origin.jsonl", [meta(id="a"), *TURN]).parent, "--mode", "lite")
    assert (report["requests"], usage_of(report["recorded"])[0]) == (3, 7000)


def test_two_runs_with_the_same_counts_are_both_billed(save):
    for name in "ab":
        folder = save(f"{name}.jsonl", [meta(id=name), *TURN]).parent
    assert usage_of(replay(folder, "--mode", "lite")["recorded"])[0] == 6000


@pytest.mark.parametrize(("plan", "requests"), [("plus", 2), (None, 0)])
def test_a_plan_is_a_subscription(recorded, plan, requests):
    first = token_count(1000, 1000, rate_limits={"plan_type": plan, "primary": None})
    assert (
        recorded([meta(id="a"), CONTEXT, ASKED, CALL, OUTPUT, first, REPLY, SECOND])["subscriptionRequests"] == requests
    )
