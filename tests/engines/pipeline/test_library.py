import pytest

from support.conversations import Step, chat_messages, pytest_log, read, results_of, shell
from tersely.config.errors import InvalidInput
from tersely.config.settings import Settings
from tersely.engines import compress

STANDARD = {"defaultMode": "standard"}
ON_RESULTS = STANDARD | {"cavemanConfig": {"compressRoles": ["tool"]}}
PROSE = (
    "I looked at the code in order to find the cause. Basically, the loader reads the file twice, and it is "
    "important to note that the second read does not use the cache. Please check the loader before the release."
)


def test_by_default_a_log_is_filtered_only_past_the_trigger():
    early, late = shell("pytest -v a", pytest_log(20)), shell("pytest -v b", pytest_log(3000))
    messages, stats = compress(chat_messages([early, late]))
    assert messages[2]["content"] == early.output
    assert "3000 passed" in messages[4]["content"]
    assert (stats.mode, list(stats.filter_breakdown)) == ("stacked", ["test-pytest"])
    assert stats.savings_percent > 90


def test_settings_may_be_a_model_or_a_part_of_the_json():
    messages = chat_messages([shell("pytest -v", pytest_log())])
    as_model = compress(messages, Settings.parse({"defaultMode": "rtk"})).messages
    assert as_model == compress(messages, {"defaultMode": "rtk"}).messages != messages


def test_bad_input_names_its_field():
    with pytest.raises(InvalidInput, match=r"rtkConfig\.intensty: unknown key"):
        compress([], {"rtkConfig": {"intensty": "minimal"}})
    with pytest.raises(InvalidInput, match="messages"):
        compress(["hello"])


@pytest.mark.parametrize(
    "step, condensed",
    [
        (Step("Task", {"prompt": "Look."}, PROSE), True),
        (read("notes.md", PROSE), False),
        (shell("./explain", PROSE), False),
        (Step("Skill", {"skill": "x"}, PROSE), False),
    ],
)
def test_caveman_condenses_a_report_only_on_request_and_no_file_output_or_instruction(step, condensed):
    step = step._replace(output=" ".join([PROSE] * 3))
    assert compress(chat_messages([step]), STANDARD).messages[-1]["content"] == step.output
    assert (compress(chat_messages([step]), ON_RESULTS).messages[-1]["content"] != step.output) == condensed


def test_a_condensed_report_says_so_and_its_repeat_is_exact_even_after_an_edit():
    report = Step("webfetch", {"url": "https://example.com/terms"}, " ".join([PROSE] * 3))
    edit = Step("Edit", {"file_path": "a.py"}, "Done.")
    first, _, again = results_of({"messages": compress(chat_messages([report, edit, report]), ON_RESULTS).messages})
    assert first.endswith("\n[tersely: wording condensed; repeat the call for the exact text]")
    assert again == report.output


def test_a_remark_beside_a_call_keeps_its_articles_and_a_users_words_change_only_on_request():
    messages = chat_messages([shell("ls", "a", said=PROSE)], task=PROSE)
    user, assistant, _ = compress(messages, STANDARD).messages
    assert user["content"] == PROSE != assistant["content"]
    assert assistant["content"].count(" the ") == PROSE.count(" the ")
    user, assistant, _ = compress(messages, STANDARD | {"cavemanConfig": {"compressRoles": ["user"]}}).messages
    assert assistant["content"] == PROSE != user["content"]


def test_an_answer_or_a_draft_keeps_its_words():
    answer = [{"role": "user", "content": "Draft it."}, {"role": "assistant", "content": PROSE}]
    assert compress(answer, STANDARD).messages == answer
    for draft in (f"Here is my draft\n\n{PROSE}", f"I would write: {PROSE}"):
        beside = chat_messages([shell("ls", "a", said=draft)])
        assert compress(beside, STANDARD).messages == beside


def test_the_same_words_are_a_remark_or_an_answer_whichever_the_memo_has_seen():
    remark = chat_messages([shell("ls", "a", said=PROSE)], task="Look twice.")
    answer = [remark[0], {"role": "assistant", "content": PROSE}, {"role": "user", "content": "Go on."}]
    said = [compress(each, STANDARD).messages[1]["content"] for each in (remark, answer, answer[:2], remark)]
    assert [text == PROSE for text in said] == [False, True, True, False]
