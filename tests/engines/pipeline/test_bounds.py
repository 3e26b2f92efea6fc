"""What the engines leave undone before a request is forwarded, and the memory that they take."""

import json
import threading
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.conversations import numbered, pytest_log, source_file
from tersely.engines.model.conversation import Call, Entry
from tersely.engines.model.tokens import count_tokens
from tersely.engines.pipeline import rewriting, runner
from tersely.engines.pipeline.library import library_policy
from tersely.engines.pipeline.runner import Abandoned, Pipeline
from tersely.engines.pipeline.stats import stats_of


def exchange(output, tool="bash", call_id="c", **arguments):
    return [Entry("assistant", calls=(Call(call_id, tool, json.dumps(arguments)),)), Entry("tool", output, call_id)]


def reads(count, lines=300):
    texts = {f"/w/m{n}.py": numbered(source_file(lines, f"part{n}")) for n in range(count)}
    return [entry for path, text in texts.items() for entry in exchange(text, "Read", path, file_path=path)]


def run(entries, chosen=None, **arguments):
    return Pipeline().run(entries, library_policy(chosen, None), **arguments)


def test_a_request_does_not_wait_for_the_counts_that_only_its_stats_need():
    entries = reads(20)
    result = run(entries)
    assert len(result.changed) == 20
    assert result.uncounted > 1.5 * sum(len(entry.text) for entry in entries)
    assert result.saved == sum(count_tokens(entries[at].text) - count_tokens(result.text(at)) for at in result.changed)
    assert stats_of(result, 0).tokens_saved == result.saved
    assert result.uncounted == 0


# Words that are one token after a tab, a space or a backslash and several alone, and ends of lines that join up.
AWKWARD = [
    "TokenNameIdentifier",
    "Massachusetts",
    "ecessary",
    "umbers",
    "ewcommand",
    "/",
    "//",
    "}",
    '"',
    '":"',
    "\\",
    "\t",
]
AWKWARD += ["", " ", "    ", "```", "語", "1", "x = 1", "-", "*/", ");", "'", "é", "\r", "<", "abl"]
WRAPPINGS = {
    "tab": lambda text: exchange(numbered(text), "Read", file_path="a"),
    "arrow": lambda text: exchange(numbered(text, separator="→"), "Read", file_path="a"),
    "colon": lambda text: exchange(
        "\n".join(f"{n}: {s}" for n, s in enumerate(text.split("\n"), 1)), "read", filePath="a"
    ),
    "cat -n": lambda text: exchange(numbered(text), command="cat -n a"),
    "hits": lambda text: exchange(
        "".join(f"{'/ab'[n // 2 % 3]}:{n}:{s}\n" for n, s in enumerate(text.split("\n"))), command="grep -rn a ."
    ),
    "mini": lambda text: exchange(json.dumps({"returncode": 0, "output": text}, indent=2), command="cat a.py"),
    "code mode": lambda text: exchange(
        json.dumps(
            {"chunk_id": "a", "wall_time_seconds": 1, "output": text}, ensure_ascii=False, separators=(",", ":")
        ),
        "exec",
        input="tools.x()",
    ),
    "codex": lambda text: exchange(f"Chunk ID: 1\nWall time: 9 seconds\nOutput:\n{text}", "exec_command", cmd="cat a"),
}
lines = st.lists(st.sampled_from(AWKWARD), max_size=3).map("".join)


@settings(max_examples=settings().max_examples * 5)
@given(
    st.lists(lines, min_size=1, max_size=3),
    st.integers(1, 120),
    st.lists(st.sampled_from(list(WRAPPINGS)), min_size=2, max_size=2),
)
def test_a_change_that_is_not_counted_adds_no_tokens_even_in_contrived_text(pattern, times, wrappings):
    entries = [entry for name in wrappings for entry in WRAPPINGS[name]("\n".join(pattern * times))]
    result = run(entries)
    assert all(count_tokens(result.text(at)) < count_tokens(entries[at].text) for at in result.changed)


def test_tool_definitions_count_toward_the_trigger_and_stay():
    tools = Entry(
        "tools",
        json.dumps([{"name": f"tool_{n}", "description": "It  does a thing. " * 9} for n in range(90)], indent=1),
    )
    log = exchange(pytest_log(40), command="pytest -v")
    assert not run(log).changed
    assert list((result := run([tools, *log])).changed) == [2]
    assert stats_of(result, 0).original_tokens > count_tokens(tools.text) > 4000


@pytest.mark.parametrize("off", [{"enabled": False}, {"defaultMode": "off", "autoTriggerMode": "off"}])
def test_when_off_no_call_is_read_and_nothing_is_indexed(monkeypatch, off):
    monkeypatch.delattr(runner, "action_of")
    monkeypatch.delattr(rewriting, "open_user_message")
    result = run([Entry("user", source_file()), *reads(2), *exchange(pytest_log(), command="pytest -v")], off)
    assert not result.changed and not any(record.sources or record.rewrite.faults for record in result.records)
    assert stats_of(result, 0).skipped_reasons == {"mode-off": 3}


def test_a_run_that_is_told_to_stop_ends_and_the_next_gives_what_it_would_have(monkeypatch):
    stop, seen, rewrite = threading.Event(), [], runner.rewrite_entry

    def watched(record, state):
        seen.append(record)
        if len(seen) == 5:
            stop.set()
        return rewrite(record, state)

    entries, pipeline, policy = reads(10), Pipeline(), library_policy(None, None)
    expected = [rewrite.text for rewrite in run(entries).changed.values()]
    monkeypatch.setattr(runner, "rewrite_entry", watched)
    with pytest.raises(Abandoned):
        pipeline.run(entries, policy, stop=stop)
    assert len(seen) == 5
    assert [rewrite.text for rewrite in pipeline.run(entries, policy).changed.values()] == expected
    assert len(seen) == len(entries)


def memory(entries):
    """What a run holds afterwards and at its peak, for each character of the entries."""
    run(reads(1) + exchange(pytest_log(), command="pytest -v"))
    pipeline, size = Pipeline(1 << 30), sum(len(entry.text) for entry in entries)
    tracemalloc.start()
    try:
        pipeline.run(entries, library_policy(None, None))
        return [each / size for each in tracemalloc.get_traced_memory()]
    finally:
        tracemalloc.stop()


def test_a_conversation_is_remembered_in_little_more_than_what_is_sent_for_it():
    assert memory(reads(60))[0] < 2


def test_a_huge_result_of_short_lines_passes_untouched():
    entries = exchange("".join(f"{n % 97}\n" for n in range(700_000)), command="./dump")
    assert run(entries).records[1].rewrite.skipped == "too-large"
    assert memory(entries)[1] < 1
