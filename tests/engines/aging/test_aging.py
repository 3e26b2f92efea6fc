import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.conversations import Step, chat_messages, numbered, pytest_log, read, results_of, shell, source_file
from support.sessions import FAILURE, sessions
from support.unfold import REFERENCE, numbered_lines, unfold
from tersely.config.settings import Settings
from tersely.engines import compress
from tersely.engines.model.tokens import count_tokens
from tersely.engines.pipeline.policy import CachePrices, Policy
from tersely.engines.pipeline.runner import Pipeline
from tersely.engines.pipeline.stats import stats_of
from tersely.filters import load_filters
from tersely.proxy.protocols import protocol_for

CHAT = protocol_for("/v1/chat/completions", {})
NEXT_TASK = {"role": "user", "content": "Thanks. Now the other thing."}


def aggressive(**aging):
    return {"defaultMode": "aggressive", "autoTriggerMode": "aggressive", "agingConfig": aging}


def big_read(name):
    return read(f"/w/{name}.py", numbered(source_file(300, name)))


def idle(turns):
    return [shell(f"date +%{n}", "ok") for n in range(turns)]


def conversation(first_task, then):
    messages = chat_messages([*first_task, *then])
    cut = 1 + 2 * len(first_task)
    return [*messages[:cut], NEXT_TASK, *messages[cut:]]


def results(messages, **aging):
    return results_of({"messages": compress(messages, aggressive(**aging)).messages})


def requests(messages, chosen):
    ends = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    return [compress(messages[:end], chosen).messages for end in [*ends, len(messages)]]


def bills(sent):
    """The running total after each request, at the default cache prices."""
    total, previous = 0, []
    for request in sent:
        shared = next((at for at, pair in enumerate(zip(previous, request)) if pair[0] != pair[1]), len(previous))
        sizes = [count_tokens((m["content"] or "") + _arguments(m)) for m in request]
        total, previous = total + 0.1 * sum(sizes[:shared]) + 1.25 * sum(sizes[shared:]), request
        yield total


def _arguments(message):
    return "\n".join(
        v for call in message.get("tool_calls", ()) for v in json.loads(call["function"]["arguments"]).values()
    )


def test_a_read_of_an_earlier_task_becomes_its_declarations_with_a_way_back():
    text = "import os\n\nclass Cart:\n    def total(self, tax):\n" + "".join(f"        step({n})\n" for n in range(300))
    assert results(conversation([read("/w/cart.py", numbered(text))], idle(20)))[0].splitlines() == [
        "[tersely: old read of cart.py, lines 1-304; outline below. Read it again to see all, "
        "with the shell if told it is unchanged]",
        "3 class Cart",
        "4 def total(self, tax)",
    ]


def test_a_search_becomes_the_files_hit_and_a_run_its_outcome():
    hits = "".join(f"src/module_{n % 2}.py:{n}:    total = add(total, {n})\n" for n in range(100))
    run = "".join(f"checked shard {n} of the index\n" for n in range(100)) + "all 100 shards are sound\n"
    aged = results(chat_messages([big_read("pay"), shell("rg -n add", hits), shell("docker logs a", run), *idle(30)]))
    assert aged[1].splitlines()[1:] == ["src/module_0.py (50)", "src/module_1.py (50)"]
    assert aged[2].startswith("[tersely: old output of `docker logs a`, 101 lines; its outcome below. Run it again")
    assert aged[2].endswith("all 100 shards are sound\n")


def test_a_read_stays_while_its_task_lasts_and_while_its_file_is_being_edited():
    edit = Step("Edit", {"file_path": "/w/cart.py", "old_string": "a", "new_string": "b"}, "Done.")
    assert "old read" not in results(chat_messages([big_read("cart"), *idle(40)]))[0]
    assert "old read" in results(chat_messages([big_read("cart"), *idle(40)]), keepReadTurns=10)[0]
    assert "old read" not in results(conversation([big_read("cart")], [edit, *idle(9)] * 4))[0]


def test_a_read_outlasts_the_first_turns_after_a_new_request():
    first_task = [big_read("cart"), *idle(30)]
    assert "old read" not in results(conversation(first_task, idle(2)))[0]
    assert "old read" in results(conversation(first_task, idle(12)))[0]


def test_a_stub_for_an_unchanged_file_does_not_supersede_its_read():
    stub = read("/w/cart.py", "[File cart.py unchanged since last read]")
    assert "old read" not in results(chat_messages([big_read("cart"), stub, *idle(40)]))[0]


def test_a_read_that_a_write_superseded_goes_within_its_task():
    write = Step("Write", {"file_path": "/w/cart.py", "content": "pass"}, "Done.")
    assert "old read" in results(chat_messages([big_read("cart"), write, *idle(20)]))[0]


LONG = "".join(f"handled record {n} of the batch\n" for n in range(90))


@pytest.mark.parametrize(
    "kept",
    [
        shell("pytest", FAILURE * 3),
        shell("./deploy.sh", LONG),
        shell("cat docs/AGENTS.md", LONG),
        Step("Skill", {"skill": "review"}, LONG),
        Step("mcp__tickets__open", {"title": "a ticket"}, LONG),
    ],
    ids=["the latest failure", "unsafe to repeat", "instructions", "a skill", "an unknown tool"],
)
def test_what_is_never_aged(kept):
    aged = results(conversation([big_read("cart"), kept], idle(60)))
    assert "old read" in aged[0]
    assert aged[1] == kept.output


def test_lines_that_a_kept_reference_points_at_stay():
    part = "".join(source_file(300, "cart").splitlines(keepends=True)[100:150])
    steps = [big_read("cart"), shell("sed -n 101,150p /srv/app/copy.py", part), *idle(30)]
    aged = results(conversation(steps[:1], steps[1:]), cacheWritePrice=0.5)
    assert aged[0].startswith("[tersely: old read")
    assert REFERENCE.search(aged[1])
    assert unfold(steps, aged)[1] == numbered_lines(steps[1], part)


@settings(max_examples=25)
@given(sessions(("sed", "sed", "nl", "edit", "grep", "diff"), longest=40))
def test_every_reference_still_resolves_after_any_checkpoint(steps):
    aged = results(chat_messages(steps), keepTurns=1, keepReadTurns=2, cacheWritePrice=0.15)
    for step, text, recovered in zip(steps, aged, unfold(steps, aged), strict=True):
        if "sed -n" in step.arguments.get("command", "") and "[tersely: old" not in text:
            assert recovered == numbered_lines(step, step.output)


def test_checkpoints_are_rare_and_no_ending_is_dearer_than_without_us():
    messages = chat_messages([step for n in range(12) for step in (big_read(f"part{n}"), *idle(5))])
    sent = requests(messages, aggressive(keepReadTurns=5))
    breaks = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(sent))
    assert 0 < breaks < len(sent) / 6
    ours, direct = list(bills(sent)), list(bills(requests(messages, {"enabled": False})))
    assert all(spent <= plain for spent, plain in zip(ours, direct, strict=True))
    assert ours[-1] < list(bills(requests(messages, aggressive(enabled=False))))[-1]


def test_no_checkpoint_is_taken_where_cached_tokens_are_free():
    assert "old read" not in results(conversation([big_read("cart")], idle(40)), cacheReadPrice=0)[0]


def test_signed_history_is_not_aged_and_the_stats_say_so():
    messages = conversation([big_read("cart")], idle(40))
    for message in messages:
        if message["role"] == "assistant":
            message["thinking_blocks"] = [{"type": "thinking", "thinking": "", "signature": "signed"}]
    sent, stats = compress(messages, aggressive())
    assert "old read" not in sent[2]["content"]
    assert stats.skipped_reasons["signed-history-not-aged"] == 40


def run(messages, *, prices=None, cold=(), pipeline=None, policy=None, **aging):
    policy = policy or Policy(Settings.parse(aggressive(**aging)), load_filters(), prices=prices)
    entries = [slot.entry for message in messages for slot in CHAT.slots(message)]
    return (pipeline or Pipeline()).run(entries, policy, cold=frozenset(cold))


def test_the_models_prices_count_unless_the_user_has_set_others():
    messages = conversation([big_read("cart")], idle(40))
    assert "old read" in run(messages).text(2)
    assert "old read" not in run(messages, prices=CachePrices(0.001, 2)).text(2)
    assert "old read" in run(messages, prices=CachePrices(0.001, 2), cacheReadPrice=0.2).text(2)


def test_a_cold_turn_takes_a_checkpoint_that_would_not_pay_otherwise_and_it_stays():
    messages, free_reads = conversation([big_read("cart")], idle(40)), CachePrices(0, 2)
    assert "old read" not in run(messages, prices=free_reads).text(2)
    result = run(messages, prices=free_reads, cold=[40])
    assert "old read" in result.text(2)
    assert [at for at, record in enumerate(result.records) if record.checkpoint] == [39]
    assert stats_of(run(messages[:40], prices=free_reads, cold=[40]), 0).fresh_tokens_saved > 0


@settings(max_examples=15)
@given(sessions(("sed", "nl", "grep", "tests"), longest=20), st.lists(st.sets(st.integers(1, 45)), max_size=4))
def test_cold_turns_give_the_same_with_a_memo_as_without(steps, colds):
    policy = Policy(Settings.parse(aggressive(keepTurns=1, keepReadTurns=2)), load_filters())
    pipeline, messages = Pipeline(), chat_messages(steps)
    for cold in colds:
        warm, fresh = (
            run(messages, cold=cold, policy=policy, pipeline=pipeline),
            run(messages, cold=cold, policy=policy),
        )
        assert [warm.text(at) for at in range(len(warm.records))] == [
            fresh.text(at) for at in range(len(fresh.records))
        ]


def test_an_outlined_run_comes_back_whole():
    tests = shell("pytest -v", pytest_log(150).replace("collected", LONG + "collected"))
    aged = results(chat_messages([big_read("pay"), tests, Step("Edit", {"file_path": "a"}, "Done."), *idle(40), tests]))
    assert aged[1].startswith("[tersely: old output")
    assert aged[-1] == tests.output
