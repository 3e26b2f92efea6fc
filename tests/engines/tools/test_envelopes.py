import json

import pytest

from support.conversations import Step, chat_messages, numbered, pytest_log, shell, source_file
from tersely.engines import compress

OUTPUT = "first <line> of 'output'\nsecond line\n"
CODEX = "Chunk ID: 3f72fa\nWall time: {} seconds\n{}\nOriginal token count: 2\nOutput:\n"
NO_MINIFYING = {"foldConfig": {"minifyJson": False}}
RTK = {"defaultMode": "rtk"}


def last_sent(*steps, settings=None):
    return compress(chat_messages(steps), settings).messages[-1]["content"]


def printed(code, output, **more):
    return {"chunk_id": "0d", "wall_time_seconds": 0.04, "exit_code": code, **more, "output": output}


@pytest.mark.parametrize(
    "tool, received, expected",
    [
        ("exec_command", CODEX.format(0.01, "Process exited with code 3") + OUTPUT, f"Exit code 3\n{OUTPUT}"),
        ("shell", CODEX.format(12.34, "Process exited with code 0") + OUTPUT, f"Exit code 0 after 12.3 s\n{OUTPUT}"),
        (
            "exec_command",
            CODEX.format(30.0, "Process running with session ID 75467"),
            "Wall time 30.0 s\nProcess running with session ID 75467\n",
        ),
        ("exec", json.dumps(printed(3, OUTPUT)), f"Exit code 3\n{OUTPUT}"),
        (
            "shell",
            json.dumps({"output": OUTPUT, "metadata": {"exit_code": 2, "duration_seconds": 0.1}}),
            f"Exit code 2\n{OUTPUT}",
        ),
        ("bash", json.dumps({"returncode": -9, "output": OUTPUT}, indent=2), f"Exit code -9\n{OUTPUT}"),
        (
            "bash",
            json.dumps(
                {"returncode": 0, "output_head": "a", "output_tail": "b", "elided_chars": 9, "warning": "Too long."},
                indent=2,
            ),
            "Exit code 0\nelided_chars: 9\nwarning: Too long.\noutput_head:\na\noutput_tail:\nb",
        ),
        (
            "terminal",
            json.dumps({"stdout": OUTPUT, "stderr": "bad config\n", "exitCode": 2, "pid": 10**25, "id": "7"}, indent=2),
            f'exitCode: 2\npid: {10**25}\nid: "7"\nstdout:\n{OUTPUT}\nstderr:\nbad config\n',
        ),
        (
            "run_shell_command",
            f"Command: ./job\nDirectory: (root)\nOutput: {OUTPUT}\nError: (none)\nExit Code: 3\nSignal: (none)\n"
            "Process Group PGID: 4711",
            f"Output:\n{OUTPUT}\nExit Code: 3\nProcess Group PGID: 4711",
        ),
        (
            "run_shell_command",
            f"Directory: app\nOutput (stdout and stderr combined): {OUTPUT}\nExecution Error: (none)\nExit Code: 0\n"
            "Signal: (none)\nProcess Group PGID: (none)\n\nRecord each file that this made.",
            f"Directory: app\nOutput:\n{OUTPUT}\nExit Code: 0\n\nRecord each file that this made.",
        ),
    ],
)
def test_bookkeeping_shrinks_and_codes_ids_and_notices_stay(tool, received, expected):
    assert last_sent(Step(tool, {"command": "./job"}, received)) == expected
    assert last_sent(Step("Bash", {"command": "./job"}, received), settings=NO_MINIFYING) == received


@pytest.mark.parametrize("tool", ["Bash", "bash", "run_shell_command", "exec_command"])
@pytest.mark.parametrize("own", [printed(0, OUTPUT), {"returncode": 0, "output": OUTPUT}, {"content": OUTPUT}])
def test_a_programs_json_is_no_envelope_and_later_reads_stay_exact(tool, own):
    steps = [Step(tool, {"command": command}, json.dumps(own) + "\n") for command in ("curl -s x", "cat last.py")]
    assert last_sent(steps[0], settings=NO_MINIFYING) == last_sent(*steps) == steps[0].output


def test_one_bare_result_shows_that_a_tool_does_not_wrap():
    wrapped = json.dumps({"returncode": 0, "output": OUTPUT}, indent=2)
    assert last_sent(shell("./job", wrapped), shell("pwd", "/srv"), shell("cat a.json", wrapped)) == wrapped


def test_an_envelope_that_the_client_cut_stays_as_it_came():
    cut = '{"chunk_id":"0d","exit_code":0,"output":"a\\nb\\…900 tokens truncated…c\\nd and the rest of it"}'
    assert last_sent(Step("exec", {"input": "tools.exec_command({cmd})"}, cut)) == cut


def test_a_file_that_looks_like_an_envelope_is_opened_only_for_a_tool_known_to_wrap():
    wrapped = json.dumps({"returncode": 0, "output": OUTPUT}, indent=2)
    assert last_sent(shell("cat result.json", wrapped)) == wrapped
    assert last_sent(shell("ls", wrapped), shell("cat result.json", wrapped)) == f"Exit code 0\n{OUTPUT}"


def test_json_in_no_agents_shape_may_be_a_files_or_a_programs_own():
    own = json.dumps({"exit_code": 2, "stdout": OUTPUT, "duration_seconds": 0.4}, indent=2)
    assert last_sent(shell("cat reply.txt", own)) == own
    letter = json.dumps({"title": "T", "text": OUTPUT}, indent=2)
    assert last_sent(Step("read_file", {"file_path": "mail.tmpl"}, letter)) == letter
    job, listing = Step("terminal", {"command": "./job"}, own), Step("terminal", {"command": "ls"}, "a\n")
    assert last_sent(job) == f"exit_code: 2\nduration_seconds: 0.4\nstdout:\n{OUTPUT}"
    assert last_sent(listing, job, settings=NO_MINIFYING) == own


def test_an_unknown_read_tool_gains_from_its_json_envelope_and_gutter():
    text = source_file(6)
    wrapped = json.dumps({"content": numbered(text, separator="|"), "total_lines": 6, "truncated": False})
    lines = "".join(f"{n}|{line}\n" for n, line in enumerate(text.splitlines(), 1))
    assert last_sent(Step("show", {"path": "a.py"}, wrapped)) == f"total_lines: 6\ntruncated: false\ncontent:\n{lines}"


def test_an_edits_receipt_names_the_file_and_not_its_whole_path_again():
    path = "/home/dev/projects/shop/services/billing/invoice.py"
    step = Step("Edit", {"file_path": path, "new_string": "b"}, f"The file {path} has been updated successfully.")
    assert last_sent(step) == "The file billing/invoice.py has been updated successfully."


def test_receipts_for_two_files_differ():
    paths = [f"/home/dev/projects/shop/packages/{name}/src/index.test.ts" for name in ("cart", "billing")]
    steps = [Step("Write", {"file_path": path}, f"File created successfully at: {path}") for path in paths]
    assert last_sent(steps[0]) == "File created successfully at: src/index.test.ts"
    assert last_sent(*steps) == "File created successfully at: billing/src/index.test.ts"


@pytest.mark.parametrize(
    "before, after",
    [
        ("Exit code 1\n", "\n\n<system-reminder>\n9 tokens left\n</system-reminder>"),
        ("...output truncated...\n\nFull output saved to: /tmp/out\n\n", ""),
        ("OBSERVATION:\n", ""),
        ("", "\n\nCommand exited with code 1"),
    ],
)
def test_notices_stay_around_a_filtered_log(before, after):
    text = last_sent(shell("pytest -v", before + pytest_log().rstrip() + after), settings=RTK)
    assert (text.startswith(before), text.endswith(after), "test_case_7 PASSED" in text) == (True, True, False)


def as_user(assistant, user):
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": assistant}]
    return compress([*messages, {"role": "user", "content": user}], RTK).messages[-1]["content"]


@pytest.mark.parametrize(
    "assistant, before, after",
    [
        (
            "See:\n```python\nx = 1\n```\nNow:\n```bash\npytest -v\n```",
            "<returncode>0</returncode>\n<output>\n",
            "</output>",
        ),
        ("Ok.", "I ran this command:\n\npytest -v\n\nAnd got this output:\n\n", ""),
    ],
)
def test_output_in_a_user_message_is_filtered_inside_its_envelope(assistant, before, after):
    text = as_user(assistant, before + pytest_log() + after)
    assert (text.startswith(before), text.endswith(after), "test_case_7 PASSED" in text) == (True, True, False)


def test_a_log_that_a_user_pastes_is_their_own_words():
    assert as_user("```bash\npytest -v\n```", pytest_log()) == pytest_log()


@pytest.mark.parametrize(
    "script, filtered",
    [
        ('text(await tools.exec_command({cmd: "pytest -v"}))', True),
        ('text(await tools.exec_command({cmd: "cat last-run"}))', False),
        ("text(await tools.exec_command({cmd: chosen}))", False),
    ],
)
def test_code_mode_is_filtered_only_where_its_command_is_known(script, filtered):
    call = {"id": "c", "type": "custom", "custom": {"name": "exec", "input": script}}
    parts = ["Script completed\nWall time 0.3 seconds\nOutput:\n", json.dumps(printed(0, pytest_log()))]
    result = {"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": part} for part in parts]}
    head, body = compress([{"role": "assistant", "tool_calls": [call]}, result], RTK).messages[1]["content"]
    assert head["text"] == parts[0]
    assert body["text"].startswith("Exit code 0\n")
    assert ("test_case_7 PASSED" not in body["text"]) == filtered


def test_polled_output_is_filtered_by_the_command_that_started_it_and_offers_no_rerun():
    started = Step("exec_command", {"cmd": "pytest -v"}, CODEX.format(10.0, "Process running with session ID 7"))
    polled = Step("write_stdin", {"session_id": 7}, CODEX.format(0.1, "Process exited with code 0") + pytest_log())
    text = last_sent(started, polled, settings=RTK)
    assert "150 passed" in text
    assert text.endswith("omitted]\n")


BACKGROUND = Step(
    "Bash", {"command": "pytest -v", "run_in_background": True}, "Command running in background with ID: b1."
)


@pytest.mark.parametrize(
    "before, tool, arguments, head, tail",
    [
        ([BACKGROUND], "BashOutput", {"bash_id": "b1"}, "<status>completed</status>\n\n<stdout>\n", "\n</stdout>"),
        (
            [BACKGROUND],
            "TaskOutput",
            {"task_id": "b1"},
            "<retrieval_status>success</retrieval_status>\n\n<task_id>b1</task_id>\n\n<exit_code>0</exit_code>\n\n<output>\n",
            "\n</output>",
        ),
        (
            [shell("pytest -v", "<command started in background with shellId: s1>")],
            "read_bash",
            {"shellId": "s1"},
            "",
            "\n<shellId: s1 completed with exit code 0>",
        ),
        (
            [],
            "run_shell_command",
            {"command": "pytest -v"},
            "<untrusted_context>\nOutput: ",
            "\nExit Code: 1\nProcess Group PGID: 22428\n</untrusted_context>",
        ),
        ([], "shell", {"command": "pytest -v"}, "", ""),
    ],
)
def test_a_log_is_filtered_inside_its_agents_own_words(before, tool, arguments, head, tail):
    text = last_sent(*before, Step(tool, arguments, head + pytest_log().rstrip() + tail), settings=RTK)
    assert (text.startswith(head), text.endswith("]" + tail), "test_case_7 PASSED" in text) == (True, True, False)


def test_a_sub_agents_output_is_not_taken_for_a_commands():
    report = f"<status>completed</status>\n\n<output>\n{pytest_log()}\n</output>"
    assert last_sent(BACKGROUND, Step("TaskOutput", {"task_id": "a7"}, report), settings=RTK) == report
