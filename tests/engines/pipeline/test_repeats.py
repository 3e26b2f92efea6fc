import pytest

from support.conversations import Step, pytest_log, shell, source_file
from support.rtk import sent

LOG = pytest_log()
RUN = shell("cd /srv/app && pytest -v", LOG)
EDIT = Step("Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"}, "Updated.")
STACKED = {"defaultMode": "stacked"}


def whole(*steps):
    return [text == step.output for step, text in zip(steps, sent(steps, STACKED)) if step.output == LOG]


@pytest.mark.parametrize(
    "again",
    [
        "cd /srv/app && pytest -v",
        "pytest  -v",
        "cd /srv/app && pytest -v 2>&1",
        "pytest -v | cat",
        "timeout 60 python -m pytest -v 2>&1 | head -500",
    ],
)
def test_a_repeat_is_whole_however_it_is_dressed_after_other_calls_and_a_third_time(again):
    between = [shell("pwd", "/srv/app"), shell("git status > /tmp/status.log", ""), EDIT._replace(output="Error: no")]
    assert whole(RUN, *between, shell(again, LOG), shell(again, LOG)) == [False, True, True]


def test_another_command_is_no_repeat():
    assert whole(RUN, shell("pytest -v tests/unit", LOG)) == [False, False]


def test_one_part_of_a_chain_is_a_repeat():
    assert whole(shell("git status -s && pytest -v", LOG), RUN) == [False, True]


@pytest.mark.parametrize(
    "edit",
    [EDIT, shell("sed -i s/a/b/ a.py", ""), shell("python - <<E\nopen('a.py', 'w').write('b')\nE", "")],
)
def test_a_run_after_an_edit_is_shortened_and_both_ways_back_work(edit):
    raw = shell("pytest -v # tersely:raw", LOG)
    assert whole(RUN, RUN, edit, RUN, RUN, edit, raw) == [False, True, False, True, True]


def test_a_repeat_brings_back_what_a_reference_stood_for():
    text = source_file(60)
    reads = [shell(command, text) for command in ("cat a.py", "cd /w && cat a.py", "cat a.py 2>&1 | cat", "cat a.py")]
    assert [result == text for result in sent(reads, STACKED)] == [True, False, True, True]
