"""Ways in which compressors mislead an agent or damage what it reads, tried on the default modes with every engine."""

import json
import re

import pytest

from support.conversations import Step, pytest_log, read, shell, source_file
from support.rtk import captured, repeated, sent
from tersely.engines import compress, compress_output

STACKED = {"defaultMode": "stacked"}
AGGRESSIVE = {"defaultMode": "aggressive", "autoTriggerMode": "aggressive"}
MINIFIED = "\n[tersely: JSON minified]"
NESTED = "a = {\r\n\t'é': [  \r\n\r\n\r\n\r\n" + "\t\t\t}  # the end of one of the nested tables\r\n" * 6 + "\x1b[0m"


def seen(command, output, settings=STACKED):
    return sent([shell(command, output)], settings)[0]


@pytest.mark.parametrize("command", ["make", "npm run build", "cargo build", "mvn package", "gradle build", "tsc"])
def test_an_unknown_complaint_never_becomes_an_all_clear(command):
    output = "The target folder /srv/app/out/release does not exist, so nothing was written\n"
    assert seen(command, output) == output


def test_a_load_error_is_not_lost_behind_passing_counts():
    text = seen("node --test", captured("test-node/node-24.16.0-import-error"))
    assert "MODULE_NOT_FOUND" in text and "ℹ fail 3" in text and "ℹ pass 182" in text


def test_a_listing_in_another_language_is_not_taken_for_nothing():
    output = "insgesamt 12\n" + repeated("-rw-r--r-- 1 anna anna 120 3. Mär 10:0{n} übung{n}.txt", 3)
    assert seen("ls -l", output) == output


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git status", "On branch main\nChanges not staged for commit:\n" + repeated("\tmodified:   name{n}.py", 300)),
        ("du -s *", repeated("{n}\tname{n}.py", 300)),
    ],
    ids=["status", "du"],
)
def test_lists_stay_whole(command, output):
    text = seen(command, output)
    assert all(f"name{n}.py" in text for n in range(300))


def test_a_cut_list_says_where_and_how_much():
    text = seen("du -s *", repeated("{n}\tname{n}.py", 300), AGGRESSIVE)
    assert int(re.search(r"\.py\n\[tersely: (\d+) lines omitted\]", text)[1]) == 300 - text.count(".py")


def test_a_table_of_an_unknown_command_is_not_condensed_as_prose():
    output = "NAME IMAGE STATUS\nthe just Up\na really Up\nan basically Exited\nplease very Up\nactually the Up\n"
    assert seen("./containers", output) == output


def test_search_hits_keep_their_file_line_and_text():
    output = "12:start = '10:30:00'\n13-stop = '11:45:00'\n--\nC:\\app\\a.py:40:start = '10:30:00'\n"
    assert seen("grep -n -A1 start a.py", output) == output


@pytest.mark.parametrize("settings", [STACKED, AGGRESSIVE], ids=["stacked", "aggressive"])
@pytest.mark.parametrize("command", ["curl -s localhost/items", "./export", "docker logs api", "npm run export"])
def test_json_keeps_every_key_and_value(command, settings):
    document = {"count": 200, "url": "https://a.example/" + "x" * 900, "items": ["10:00:00 is the same value"] * 200}
    assert json.loads(seen(command, json.dumps(document, indent=2), settings).removesuffix(MINIFIED)) == document


@pytest.mark.parametrize("intensity", ["standard", "aggressive"])
def test_the_reason_for_a_failure_is_kept_without_the_word_error(intensity):
    reason = "totals differ for basket 7\nexpected: 4\nactual: 5\n"
    output = repeated("checking basket {n}", 260) + reason + repeated("closing worker {n}", 40)
    assert reason in compress_output(output, "just check", exit_code=1, intensity=intensity).text


def test_log_lines_that_differ_in_a_number_are_not_merged():
    output = repeated("10:00:00 migrating step {n} of 20", 20) + repeated("10:00:01 listening on port 808{n}", 3)
    text = seen("docker logs api", output)
    assert all(f"{n} of 20\n" in text for n in range(20)) and all(f"808{n}\n" in text for n in range(3))


def test_the_filter_follows_the_output_and_not_the_name_of_a_script():
    output = repeated("src/a.ts({n},1): error TS2322: Type 'string' is not assignable to type 'number'.", 3)
    assert compress_output(output, "npm run lint").filter_id == "build-typescript"
    counts = repeated("      1 tests/test_a.py::test_{n} PASSED", 9)
    assert compress_output(counts, "grep -h PASSED *.log | uniq -c").text.count("PASSED") == 9


def test_repository_state_stays():
    status = (
        "interactive rebase in progress; onto 1a2b3c4\nLast command done (1 command done):\n   pick 5d6e7f8 Add tax\n"
        "You are currently rebasing branch 'tax' on '1a2b3c4'.\n"
        '  (fix conflicts and then run "git rebase --continue")\n'
    )
    log = f"commit {'a1' * 20}\nMerge: 1a2b3c4 5d6e7f8\nAuthor: Dev <dev@example.com>\n\n    Merge the branch 'tax'\n"
    assert (seen("git status", status), seen("git log", log)) == (status, log)


def test_filler_removal_keeps_what_carries_meaning():
    chinese = "请把 the 这个词保留在句子里，因为 a 和 the 都是要讨论的冠词，删掉以后这句话就没有意义了，请不要改动它。"
    for text, vital in (
        ("Make sure that a backup exists, and do not run the migration until it does.", "sure"),
        (chinese, chinese),
    ):
        messages = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": text}]
        assert vital in compress(messages, STACKED).messages[1]["content"]


def test_error_text_and_the_clients_notices_stay():
    complaint = "Exit code 2\npytest.ini: section [pytest] is given twice, so the configuration was not read\n"
    assert seen("pytest", complaint) == complaint
    notice = "... [4200 characters truncated] ..."
    log = repeated("10:00:00 INFO served request {n}", 200)
    assert notice in seen("docker logs api", f"{log}{notice}\n{log}")


def test_no_entry_is_removed_for_its_name():
    names = ".env\n.git\n.DS_Store\n__pycache__\nnode_modules\ndist\ntarget\n.venv\npackage-lock.json\n"
    assert seen("ls -A", names, AGGRESSIVE) == names


def test_a_note_is_plain_words_on_a_line_of_its_own():
    last = seen("pytest -v", pytest_log()).splitlines()[-1]
    assert re.fullmatch(r"\[tersely: \d+ lines of [a-z ]+ omitted; repeat the command to see all\]", last)


@pytest.mark.parametrize("settings", [STACKED, AGGRESSIVE], ids=["stacked", "aggressive"])
@pytest.mark.parametrize(
    "step",
    [
        read("config.py", NESTED),
        shell("cat config.py", NESTED),
        shell("wc -l config.py && sed -n '1,200p' config.py", f"12 config.py\n{NESTED}"),
        shell("pytest -q; head -50 config.py", NESTED),
        shell("git show HEAD:config.py", NESTED),
        Step("fetch_document", {"path": "config.py"}, NESTED),
    ],
    ids=lambda step: str(step.arguments),
)
def test_a_read_keeps_its_bytes_by_whatever_route(step, settings):
    assert sent([step], settings) == [step.output]


def test_a_requested_range_arrives_complete():
    assert seen("sed -n '1,400p' app.py", source_file(400), AGGRESSIVE) == source_file(400)


@pytest.mark.parametrize("command", ["git diff", "./show-changes", "make patch"])
def test_a_long_diff_stays_as_it_is(command):
    hunk = repeated("+    total += price({n})", 179) + "-    check(user)\n" + "+    pass  # nothing to do here\n" * 70
    diff = f"diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1,249 @@\n{hunk}"
    assert seen(command, diff, AGGRESSIVE) == diff


def test_prose_rules_leave_code_alone():
    code = "for the in a:\n    if just  ==  really:\n        print(the)\nimport the\n"
    fence = "   ```sh\n   just   build the  app\n   ```\n"
    text = f"I think that you could basically just use the following code, which is really simple.\n\n{code}\n{fence}"
    messages = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": text}]
    result = compress(messages, STACKED).messages[1]["content"]
    assert code in result and fence in result


def test_comments_are_not_stripped_from_files():
    manifest = '```js\n{"a": "src/*",\n\n"b": "*/dist"}\n' + repeated("// remark number {n}", 20) + "```\n"
    settings = STACKED | {"rtkConfig": {"applyToCodeBlocks": True, "stripCodeComments": True}}
    assert seen("cat NOTES.md", manifest, settings) == manifest


def test_no_way_back_is_offered_that_would_not_work():
    assert "tersely raw" not in seen("pytest -v", pytest_log())
    one_off = repeated("10:00:00 INFO moved customer {n}", 300)
    assert all(f"{n}\n" in seen("./migrate.sh", one_off, AGGRESSIVE) for n in (100, 150, 200))


@pytest.mark.parametrize("name", ["test-go/go-1.26.3-verbose-fail", "test-pytest/pytest-9.2.0-verbose-pass"])
def test_shortened_output_is_not_shortened_again(name):
    once = seen("make test", captured(name))
    assert once != captured(name)
    assert seen("make test", once) == once
