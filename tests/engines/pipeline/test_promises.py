"""The design's promises, on made-up sessions in several agents' envelopes."""

import copy
import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.conversations import chat_body, chat_messages, pytest_log, results_of, shell
from support.servers import proxy_here
from support.sessions import ENVELOPES, FAILURE, KINDS, REMINDER, enveloped, session, sessions
from support.unfold import json_value, numbered_lines, output_of, unfold
from tersely.config.settings import MODES, Settings
from tersely.engines import compress
from tersely.engines.model.tokens import count_tokens
from tersely.engines.pipeline import results, rewriting
from tersely.engines.pipeline.policy import Policy
from tersely.engines.pipeline.runner import Pipeline
from tersely.engines.rtk.engine import Rtk
from tersely.filters import load_filters
from tersely.proxy.forward.library import rewrite_messages

envelopes = st.sampled_from(list(ENVELOPES))
steady_modes = st.sampled_from([mode for mode in MODES if mode != "aggressive"])
steady_settings = st.fixed_dictionaries(
    {"defaultMode": steady_modes, "autoTriggerMode": steady_modes, "autoTriggerTokens": st.integers(0, 4000)}
)
# Aging alone may revisit a message; it has tests of its own.
any_mode = st.sampled_from(MODES).map(
    lambda mode: {"defaultMode": mode, "autoTriggerMode": mode, "agingConfig": {"enabled": False}}
)


def sent_results(steps, chosen):
    return results_of({"messages": compress(chat_messages(steps), chosen).messages})


def without_memo(messages, chosen):
    return rewrite_messages(messages, Policy(Settings.parse(chosen), load_filters()), Pipeline())[0]


@given(sessions(), envelopes, steady_settings | any_mode)
def test_the_past_does_not_change_with_later_messages_or_an_emptied_memo(steps, envelope, chosen):
    messages = chat_messages(enveloped(steps, envelope))
    whole = without_memo(messages, chosen)
    for length in range(1, len(messages) + 1):
        assert compress(messages[:length], chosen).messages == whole[:length]


@given(sessions(), sessions(), st.integers(0, 14), st.sampled_from([1, 1 << 20]), steady_settings)
def test_a_branch_or_a_full_memo_changes_nothing(steps, others, cut, capacity, chosen):
    pipeline, policy = Pipeline(capacity), Policy(Settings.parse(chosen), load_filters())
    for each in (steps, steps[:cut] + others, others, steps + others, steps[:cut]):
        messages = chat_messages(each)
        assert rewrite_messages(messages, policy, pipeline)[0] == without_memo(messages, chosen)


@given(sessions(), steady_settings)
def test_cache_markers_and_list_content_change_no_text(steps, chosen):
    plain = chat_messages(steps)
    listed = copy.deepcopy(plain)
    for message in listed:
        if message["content"]:
            message["content"] = [{"type": "text", "text": message["content"], "cache_control": {"type": "ephemeral"}}]
    for as_string, as_list in zip(compress(plain, chosen).messages, compress(listed, chosen).messages, strict=True):
        expected = [{"type": "text", "text": as_string["content"], "cache_control": {"type": "ephemeral"}}]
        assert as_list["content"] == (expected if as_string["content"] else None)


@settings(max_examples=8)
@given(steps=sessions(), cut=st.integers(1, 14))
async def test_the_past_does_not_change_across_a_restart(data_dir, upstream, steps, cut):
    for each in (steps[:cut], steps):
        async with proxy_here(data_dir, f"{upstream.url}/v1", compression={"autoTriggerTokens": 900}) as proxy:
            await proxy.post("/v1/chat/completions", chat_body(each))
    before, after = (received.json["messages"] for received in upstream.received[-2:])
    assert after[: len(before)] == before


def test_another_process_with_another_hash_seed_sends_the_same():
    messages = chat_messages(session(7, KINDS * 4))
    chosen = {"defaultMode": "aggressive", "autoTriggerMode": "aggressive", "agingConfig": {"keepReadTurns": 4}}
    program = (
        "import json,sys; from tersely.engines import compress; print(json.dumps(compress(*json.load(sys.stdin))[0]))"
    )
    for seed in ("1", "2"):
        printed = subprocess.check_output(
            [sys.executable, "-c", program],
            input=json.dumps([messages, chosen]).encode(),
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        assert json.loads(printed) == compress(messages, chosen).messages != messages


@given(st.lists(st.integers(30, 60), min_size=2, max_size=6, unique=True), st.data())
def test_the_trigger_is_a_position(sizes, data):
    steps = [shell(f"pytest -v tests/part{size}", pytest_log(size)) for size in sizes]
    totals, total = [], count_tokens("Fix the tests.")
    for step in steps:
        total += count_tokens(step.arguments["command"]) + count_tokens(step.output)
        totals.append(total)
    trigger = data.draw(st.sampled_from(totals)) + data.draw(st.sampled_from([-1, 0, 1]))
    texts = sent_results(steps, {"defaultMode": "off", "autoTriggerTokens": trigger})
    assert [sent != step.output for sent, step in zip(texts, steps, strict=True)] == [t > trigger for t in totals]


@settings(max_examples=settings().max_examples * 3)
@given(sessions(), envelopes)
def test_fold_loses_nothing(steps, envelope):
    texts = sent_results(enveloped(steps, envelope), {"autoTriggerTokens": 0})
    for step, sent, recovered in zip(steps, texts, unfold(steps, texts), strict=True):
        if step.arguments.get("command", "").startswith("gh api"):
            assert json_value(output_of(sent)) == json.loads(step.output)
        else:
            assert recovered == numbered_lines(step, step.output)


@given(sessions(), envelopes, st.sampled_from(["lite", "rtk", "standard", "stacked"]))
def test_source_stays_exact(steps, envelope, mode):
    texts = sent_results(enveloped(steps, envelope), {"defaultMode": mode, "autoTriggerMode": mode})
    for step, recovered in zip(steps, unfold(steps, texts), strict=True):
        command = step.arguments.get("command", "")
        if step.tool in ("Read", "peek_at") or "sed -n" in command or command == "git diff":
            assert recovered == numbered_lines(step, step.output)


@given(sessions(("tests", "tests", "sed", "grep")), envelopes, any_mode)
def test_failures_and_notices_stay_whole(steps, envelope, chosen):
    texts = sent_results(enveloped(steps, envelope), chosen)
    for step, sent, recovered in zip(steps, texts, unfold(steps, texts), strict=True):
        if FAILURE in step.output:
            assert FAILURE in "\n".join(line for _, line in recovered)
            assert FAILURE[FAILURE.index("\nFAILED") :] in output_of(sent)
            assert envelope == "bare" or any(said in sent for said in ("code 1\n", '"returncode": 1,'))
        assert envelope != "claude" or sent.endswith(REMINDER)


@given(sessions(), st.lists(st.text(min_size=1), max_size=3), envelopes, any_mode)
def test_no_text_grows_or_empties(steps, noise, envelope, chosen):
    steps += [shell(command, text * 9) for text in noise for command in ("pytest", "ls -l", "rg -n x", "curl x")]
    messages = chat_messages(enveloped(steps, envelope))
    result = compress(messages, chosen)
    saved = 0
    for before, after in zip(messages, result.messages, strict=True):
        if after != before:
            assert after["content"].strip()
            assert count_tokens(after["content"]) < count_tokens(before["content"])
            saved += count_tokens(before["content"]) - count_tokens(after["content"])
    assert result.stats.tokens_saved == saved == sum(result.stats.engine_breakdown.values())
    assert result.stats.stage_failures == 0


@pytest.mark.parametrize("owner, name", [(Rtk, "__call__"), (results, "fold"), (rewriting, "open_result")])
def test_a_stage_that_raises_is_skipped_and_counted(monkeypatch, owner, name):
    real = getattr(owner, name)

    def faulty(*arguments, **keywords):
        if any(isinstance(argument, str) and "in 0.13s" in argument for argument in arguments):
            raise RuntimeError("broken")
        return real(*arguments, **keywords)

    monkeypatch.setattr(owner, name, faulty)
    steps = [shell(f"pytest -v t{n}", pytest_log(30 + n).replace("0.42", f"0.1{n}")) for n in (2, 3, 4)]
    chosen = {"defaultMode": "rtk", "foldConfig": {"references": False}}
    messages, outcome = rewrite_messages(
        chat_messages(steps), Policy(Settings.parse(chosen), load_filters()), Pipeline()
    )
    assert ["PASSED" in text for text in results_of({"messages": messages})] == [False, name != "fold", False]
    assert [len(record.rewrite.faults) for record in outcome.records[2::2]] == [0, 1, 0]


@given(sessions(), any_mode)
def test_the_rest_is_untouched(steps, chosen):
    wordy = "Sure! Please just go ahead and basically fix all of the tests in order to make them pass."
    messages = [{"role": "system", "content": wordy}, *chat_messages(steps, task=wordy)]
    messages += [
        {"role": "assistant", "reasoning_content": wordy, "content": wordy, "x": 10**30},
        {
            "role": "user",
            "content": [{"type": "image_url", "image_url": {"url": "data:,"}}, {"type": "text", "text": wordy}],
        },
    ]
    given_messages = copy.deepcopy(messages)
    sent = compress(messages, chosen).messages
    assert messages == given_messages
    assert (sent[:2], sent[-2:]) == (messages[:2], messages[-2:])
    for before, after in zip(messages, sent, strict=True):
        assert list({**after, "content": 0}.items()) == list({**before, "content": 0}.items())
