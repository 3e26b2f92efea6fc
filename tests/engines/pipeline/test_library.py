import pytest

from support.conversations import Step, chat_messages, pytest_log, read, shell
from tersely.config.errors import InvalidInput
from tersely.config.settings import Settings
from tersely.engines import compress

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
def test_caveman_condenses_a_report_but_no_file_output_or_instruction(step, condensed):
    assert (compress(chat_messages([step]), {"defaultMode": "standard"}).messages[-1]["content"] != PROSE) == condensed


def test_the_models_own_replies_keep_their_articles_and_a_users_words_change_only_on_request():
    messages = [{"role": "user", "content": PROSE}, {"role": "assistant", "content": PROSE}]
    user, assistant = compress(messages, {"defaultMode": "standard"}).messages
    assert user["content"] == PROSE != assistant["content"]
    assert assistant["content"].count(" the ") == PROSE.count(" the ")
    user, assistant = compress(messages, {"defaultMode": "standard", "cavemanConfig": {"compressRoles": ["user"]}})[0]
    assert assistant["content"] == PROSE != user["content"]
