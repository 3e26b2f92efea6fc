import json

import pytest
from hypothesis import given, settings

from support.conversations import Step, chat_messages, numbered, read, shell, source_file
from support.rtk import captured, sent
from support.sessions import FAILURE, READS, sessions
from support.unfold import REFERENCE, numbered_lines, unfold
from tersely.config.settings import Settings
from tersely.engines import compress
from tersely.engines.model.conversation import Call, Entry
from tersely.engines.pipeline.library import library_policy, shell_call
from tersely.engines.pipeline.runner import Pipeline

SOURCE = source_file(60)
LINES = SOURCE.splitlines()
LITE = {"autoTriggerTokens": 0}
CAT = shell("cat calc.py", SOURCE)
EDIT = Step("Edit", {"file_path": "/w/calc.py", "old_string": "a", "new_string": "b"}, "Updated.")


def last(*steps):
    return sent(steps, LITE)[-1]


def test_a_reread_points_at_the_first_and_shows_what_changed():
    changed = "import tax\n" + SOURCE.replace("step=31", "step=many")
    again = last(read("/w/shop/calc.py", numbered(SOURCE)), read("/w/shop/calc.py", numbered(changed)))
    assert again.splitlines() == [
        "1\timport tax",
        f"2\t{LINES[0]}",
        "[tersely: lines 3-31 as lines 2-30 in read of shop/calc.py:1-60 above]",
        f"32\t{LINES[30]}",
        f"33\t{changed.splitlines()[32]}",
        f"34\t{LINES[32]}",
        "[tersely: lines 35-60 as lines 34-59 in read of shop/calc.py:1-60 above]",
        f"61\t{LINES[59]}",
    ]


@settings(max_examples=settings().max_examples * 2)
@given(sessions((*READS, *READS, "tweak", "tweak", "edit", "diff"), longest=30))
def test_every_note_leads_a_reader_to_the_original_lines(steps):
    texts = sent(steps, LITE)
    assert unfold(steps, texts) == [numbered_lines(step, step.output) for step in steps]


def test_a_sources_name_does_not_depend_on_what_else_was_sent():
    other = shell("cat calc.py", source_file(60, "other"))
    asked = shell("head -99 calc.py", SOURCE)
    assert last(CAT, asked) == last(other, EDIT, CAT, EDIT, other, asked) != SOURCE


@pytest.mark.parametrize(
    "shown", [lambda text: shell("cat calc.py", text), lambda text: read("calc.py", numbered(text))]
)
def test_no_note_is_made_that_two_reads_would_answer_differently(shown):
    first, second = shown(SOURCE), shown(SOURCE.replace("step=31", "step=many"))
    steps = [first, Step("Edit", {"file_path": "calc.py"}, "Error: not found"), second, EDIT, first]
    assert "step=31" in last(*steps)


def test_the_last_line_of_a_reference_is_never_the_nothing_after_a_final_newline():
    again = last(read("a.py", numbered(SOURCE + "\nrest\n")), shell("sed -n 1,60p a.py", SOURCE))
    assert again == f"{LINES[0]}\n[tersely: 58 lines as lines 2-59 in read of a.py:1-62 above]\n{LINES[-1]}\n"


def test_numbers_that_start_again_do_not_locate_lines():
    second = numbered(source_file(60, "other"))
    again = last(shell("cat -n y.py; cat -n z.py", numbered(SOURCE) + second), read("/w/z.py", second))
    assert "[tersely: lines 2-59 as in output of `cat -n y.py …` above]" in again


def test_nothing_is_hidden_within_one_result_in_a_short_read_or_for_a_few_lines():
    assert last(shell("cat twice.py", SOURCE * 2)) == SOURCE * 2
    short = "".join(SOURCE.splitlines(keepends=True)[:40])
    assert last(CAT, shell("sed -n 1,40p calc.py", short)) == short
    for run, refers in ((13, False), (14, True)):
        text = "\n".join(LINES[10 : 10 + run]) + "\n" + source_file(60, "other")
        assert (last(CAT, shell("cat new.py", text)) != text) == refers


def test_the_parts_of_one_result_do_not_point_at_each_other():
    messages = chat_messages([CAT])
    messages[-1]["content"] = [{"type": "text", "text": SOURCE}] * 2
    assert compress(messages).messages == messages


def test_a_setting_saved_with_a_lower_limit_loads_and_counts_as_twelve():
    chosen = Settings.parse({"foldConfig": {"minReferenceLines": 5}})
    text = "\n".join(LINES[:10]) + "\n" + source_file(60, "other")
    assert sent([CAT, shell("cat new.py", text)], chosen)[1] == text


ADDED = "".join(f"+{line}\n" for line in LINES)


@pytest.mark.parametrize(
    "writing",
    [
        Step("Write", {"file_path": "calc.py", "content": SOURCE}, "ok"),
        Step("apply_patch", {"input": f"*** Begin Patch\n*** Add File: calc.py\n{ADDED}*** End Patch"}, "ok"),
        Step("apply_patch", {"path": "calc.py", "diff": ADDED}, "ok"),
        Step("replace", {"file_path": "calc.py", "old_string": "a", "new_string": SOURCE}, "ok"),
        Step("edit", {"path": "calc.py", "edits": [{"oldText": "a", "newText": SOURCE}]}, "ok"),
        Step("create", {"path": "calc.py", "file_text": SOURCE}, "ok"),
        shell(f"cat > calc.py <<'EOF'\n{SOURCE}EOF", "ok"),
    ],
)
def test_a_read_points_at_the_models_own_writing(writing):
    assert last(writing, CAT) == f"{LINES[0]}\n[tersely: 58 lines as in your new text for calc.py above]\n{LINES[-1]}\n"


@pytest.mark.parametrize(
    "tool, echo",
    [
        ("Write", "The file a.py has been updated. Here's the result of running `cat -n` on it:\n" + numbered(SOURCE)),
        ("write_file", "Successfully overwrote file: a.py. Here is the updated code:\n" + SOURCE),
    ],
)
def test_the_file_echoed_after_an_edit_points_at_the_edit(tool, echo):
    text = last(Step(tool, {"file_path": "a.py", "content": SOURCE}, echo))
    assert len(text.splitlines()) == 4 and "in your new text for a.py above]" in text


def test_a_read_points_at_a_file_that_a_user_message_holds():
    messages = chat_messages([CAT], task=f"Here is calc.py:\n{SOURCE}")
    assert "58 lines as in user message `Here is calc.py:` above" in compress(messages).messages[-1]["content"]


@pytest.mark.parametrize("receipt, refers", [("Error: old_string not found in file", False), ("Updated.", True)])
def test_the_read_after_a_failed_edit_is_whole(receipt, refers):
    edit = Step("Edit", {"file_path": "/w/errors.py", "old_string": "a", "new_string": "b"}, receipt)
    again = last(shell("cat /w/errors.py", SOURCE), edit, shell("sed -n 1,99p /w/errors.py", SOURCE))
    assert (again != SOURCE) == refers


def test_a_refused_edit_without_a_path_keeps_only_the_next_reads_whole():
    refused = Step("Edit", {"old_string": "a"}, "Error: file_path is required")
    reads = [shell(f"head -{n} calc.py", SOURCE) for n in (70, 80, 90)]
    assert [text == SOURCE for text in sent([CAT, refused, *reads], LITE)[2:]] == [True, True, False]


def findings(changed):
    reasons = {n: f"Argument {n} has incompatible type str; expected int" for n in range(10, 400, 10)} | changed
    return "".join(f"shop/cart.py:{n}: error: {why}  [arg-type]\n" for n, why in reasons.items()) + "Found 39 errors\n"


def test_a_rerun_of_a_checker_names_the_places_of_the_same_findings_and_shows_the_one_that_differs():
    steps = [shell("mypy shop", findings({})), EDIT, shell("mypy shop", findings({200: "Name tax is not defined"}))]
    text = last(*steps)
    notes = [found["failures"] for line in text.splitlines() if (found := REFERENCE.fullmatch(line))]
    assert notes == ["shop/cart.py:" + ",".join(map(str, run)) for run in (range(20, 190, 10), range(220, 390, 10))]
    assert "shop/cart.py:200: error: Name tax is not defined" in text and text.endswith("Found 39 errors\n")
    assert unfold(steps, sent(steps, LITE))[2] == numbered_lines(steps[2], steps[2].output)


def failures(*reasons):
    _, _, body = FAILURE.partition("\n")
    block = body[: body.index("=====")]
    blocks = [block.replace("test_total", f"test_{n}").replace("41 == 42", why) for n, why in enumerate(reasons)]
    summary = [f"FAILED tests/test_app.py::test_{n} - assert {why}\n" for n, why in enumerate(reasons)]
    return "".join(
        ["=== FAILURES ===\n", *blocks, "=== short test summary info ===\n", *summary, "=== 12 failed ===\n"]
    )


def test_a_rerun_names_the_failures_that_are_the_same_and_shows_whole_the_one_that_differs():
    before, after = failures(*["1 == 2"] * 12), failures(*["1 == 2"] * 5, "3 == 2", *["1 == 2"] * 6)
    steps = [shell("pytest", before), EDIT, shell("pytest", after)]
    text = last(*steps)
    notes = [found["failures"] for line in text.splitlines() if (found := REFERENCE.fullmatch(line))]
    assert notes == ["test_1, test_2, test_3, test_4", "test_7, test_8, test_9, test_10, test_11"]
    assert after[after.index("_ test_5 _") : after.index("_ test_6 _")] in text
    assert text.endswith(after[after.index("=== short") :])
    assert unfold(steps, sent(steps, LITE))[2] == numbered_lines(steps[2], after)


@pytest.mark.parametrize(
    "command, name",
    [
        ("pytest", "test-pytest/pytest-9.2.0-fail"),
        ("jest", "test-jest/jest-29.7.0-fail"),
        ("vitest run", "test-vitest/vitest-4.1.12-fail"),
    ],
)
def test_a_real_rerun_is_shorter_and_unfolds(command, name):
    steps = [shell(command, captured(name)), EDIT, shell(command, captured(name))]
    texts = sent(steps, LITE)
    assert len(texts[2]) < len(texts[0])
    assert [line for _, line in unfold(steps, texts)[2]] == texts[0].split("\n")


def test_a_failure_that_names_no_test_stays_whole():
    crash = SOURCE + "ValueError: no such rate\n"
    assert last(shell("./job", crash), EDIT, shell("./job", crash)) == crash


def diff(*changes):
    hunks = [
        f"@@ -{100 * n},20 +{100 * n},21 @@\n" + "".join(f" {line}\n" for line in LINES[20 * n :][:20]) + f"+{change}\n"
        for n, change in enumerate(changes)
    ]
    return "diff --git a/calc.py b/calc.py\n--- a/calc.py\n+++ b/calc.py\n" + "".join(hunks)


def test_a_second_diff_shows_whole_each_hunk_that_changed():
    steps = [
        shell("git diff", diff("one", "two", "three")),
        EDIT,
        shell("git diff", after := diff("one", "2", "three")),
    ]
    text = last(*steps)
    assert text.startswith(after[: after.index("@@\n")]) and text.count("[tersely: ") == 2
    assert after[after.index("@@ -100") : after.index("@@ -200")] in text
    assert unfold(steps, sent(steps, LITE))[2] == numbered_lines(steps[2], after)


def test_nothing_points_at_a_result_that_the_client_cleared():
    second = shell("head -99 calc.py", SOURCE)
    assert last(CAT, second) != SOURCE
    assert last(CAT._replace(output="[Old tool result content cleared]"), second) == SOURCE


def exchange(number, **fields):
    call = shell_call(str(number), f"head -{70 + number} calc.py")
    return [Entry("assistant", calls=(call,)), Entry("tool", SOURCE, call.id, **fields)]


def run(entries, frozen=None, pipeline=None):
    return (pipeline or Pipeline()).run(entries, library_policy(None, None), frozen)


def test_no_reference_reaches_across_a_compaction():
    result = run([*exchange(0), Entry("boundary"), *exchange(1), *exchange(2)])
    assert result.text(4) == SOURCE
    assert [reference.source for reference in result.changed[6].references] == [4]


@pytest.mark.parametrize("warm", [False, True])
def test_nothing_points_into_text_that_the_journal_replaced(warm):
    entries, pipeline = [*exchange(0), *exchange(1)], Pipeline()
    if warm:
        assert run(entries, None, pipeline).text(3) != SOURCE
    assert run(entries, {1: "[tersely: what an older version sent]"}, pipeline).text(3) == SOURCE
    assert run(entries, {1: SOURCE}, pipeline).text(3) != SOURCE


def test_a_result_for_a_program_is_untouched_and_is_no_source():
    assert not run([*exchange(0, for_program=True), *exchange(1), *exchange(2, for_program=True)]).changed


def test_each_reference_says_where_its_lines_are_and_gives_them_back():
    write = Call("w", "Write", json.dumps({"file_path": "calc.py", "content": SOURCE}))
    rewrite = run([Entry("assistant", calls=(write,)), Entry("tool", "ok", "w"), *exchange(1)]).changed[3]
    (reference,) = rewrite.references
    assert reference.source == 0
    assert rewrite.text.replace(reference.note, reference.hidden) == SOURCE
