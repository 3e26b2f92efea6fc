import pytest

from support.replaying import (
    FRAMING,
    LOG,
    OPENING,
    THINKING,
    assistant,
    metered,
    replay,
    result,
    row,
    text,
    usage_of,
    use,
    user,
)
from tersely.engines.model.tokens import count_tokens


def requests(*conversations):
    return [{"system": [], "messages": messages} for messages in conversations]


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


def billed(uuid, parent, output=50, reply_id="msg_01" + "a" * 22, **usage):
    stated = {"input_tokens": 3, "cache_read_input_tokens": 1000, "output_tokens": output} | usage
    return row(uuid, parent, assistant(text("Done.")) | {"id": reply_id, "usage": stated})


ASK = row("ask", None, user("Fix it."))


def test_a_reply_in_several_rows_is_billed_once_with_its_final_output(recorded):
    rows = [ASK, billed("a", "ask", 1), billed("b", "a", 80), billed("c", "b", 1)]
    assert usage_of(recorded(rows)) == [1003, 80, 1000, 0]


@pytest.mark.parametrize("copy_name", ["0.jsonl", "z.jsonl"])
@pytest.mark.parametrize("lesser", [{"output": 1}, {"output": 0, "input_tokens": 0, "cache_read_input_tokens": 0}])
def test_a_copy_that_says_less_does_not_replace_the_original(save, copy_name, lesser):
    save(copy_name, [ASK, billed("new-uuid", "ask", **lesser)])
    report = replay(save("m.jsonl", [ASK, billed("a", "ask")]).parent, "--mode", "lite")
    assert (report["requests"], usage_of(report["recorded"])) == (1, [1003, 50, 1000, 0])


def test_the_same_words_asked_twice_were_paid_for_twice(save):
    for name in "ab":
        folder = save(f"{name}.jsonl", [ASK, billed("a", "ask", reply_id="msg_" + name * 24)]).parent
    assert replay(folder, "--mode", "lite")["recorded"]["requests"] == 2


def test_ids_that_a_gateway_merely_counts_do_not_join_conversations(save):
    for tokens in (3, 4):
        folder = save(f"{tokens}.jsonl", [ASK, billed("a", "ask", reply_id="msg_1", input_tokens=tokens)]).parent
    assert replay(folder, "--mode", "lite")["recorded"]["requests"] == 2
