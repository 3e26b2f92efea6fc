import json

import pytest

from support.conversations import Step, chat_messages, numbered, read, results_of, shell, source_file
from tersely.engines import compress

SOURCE = source_file(24)
LINES = SOURCE.splitlines()


def sent(*steps, **settings):
    return results_of({"messages": compress(chat_messages(steps), settings).messages})


def test_a_gutter_loses_its_padding_and_each_line_keeps_its_number():
    assert sent(read("a.py", numbered(SOURCE, 98)))[0] == "".join(f"{n}\t{s}\n" for n, s in enumerate(LINES, 98))


@pytest.mark.parametrize("indent, separator", [("    ", "\t"), ("\t", "→")])
def test_an_arrow_becomes_a_tab_only_where_no_line_holds_one(indent, separator):
    text = SOURCE.replace("    ", indent)
    assert sent(read("a.go", numbered(text, separator="→")))[0].split("\n")[1] == f"2{separator}{text.splitlines()[1]}"


@pytest.mark.parametrize(
    "command", ["cat ranks.tsv", "nl -ba a.py; cat ranks.tsv", "wc -l a && sed -n 1,30p ranks.tsv"]
)
def test_a_file_that_looks_numbered_keeps_its_padding(command):
    assert sent(shell(command, numbered(SOURCE)))[0] == numbered(SOURCE)


@pytest.mark.parametrize(
    "asked",
    [
        {"file_path": "c.yaml"},
        {"command": "awk 'NR>=1 && NR<=20' c.yaml"},
        {"command": "cat c.yaml | grep --line-buffered -v x"},
        {"command": "./print-config"},
    ],
)
@pytest.mark.parametrize("separator", [": ", ". "])
def test_a_files_own_numbers_keep_their_indentation(asked, separator):
    text = "retries:\n" + "".join(f"     {n}{separator}{n}0 seconds\n" for n in range(1, 9))
    assert sent(Step("bash" if "command" in asked else "read_file", asked, text))[0] == text


def test_rows_that_end_in_carriage_returns_are_not_progress():
    rows = "".join(f"1/{n}/2026,10:{n}:00,{n} m/s\r" for n in range(10, 22))
    assert all(row in sent(shell("./dump", rows))[0] for row in rows.split("\r"))


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("grep timeout app.log", "[10:2{n}:07] timeout while waiting"),
        ("grep timeout hosts", "database:543{n}:timeout while waiting"),
        ("grep -rn timeout .", "run-2026-03-01T10:1{n}:00.txt:3:timeout"),
        ("grep generated .gitignore", "packages/generated/part{n}"),
        ("ps -eH", "  10{n} ?        00:00:00       worker"),
        ("lsblk -o NAME,LABEL,PARTLABEL", "sda{n}              backup"),
        ("objdump -dS app", '    printf("a    b{n}");'),
    ],
)
def test_lines_that_only_look_like_hits_paths_or_padding_stay(command, line):
    text = "".join(line.format(n=n) + "\n" for n in range(6))
    assert sent(shell(command, text))[0] == text


def test_hits_keep_their_heading_below_a_list_of_paths():
    folder = "services/billing/invoices/"
    text = "".join(f"{folder}{name}\n" for name in ("a.py", "b.py", "c.py", "a.py:3:total", "a.py:9:total"))
    expected = f"{folder}:\na.py\nb.py\nc.py\n\n{folder}a.py\n3:total\n9:total\n\n"
    assert sent(shell("grep -rl total .; grep -rn total .", text))[0] == expected


def test_a_file_stays_exact_when_read_in_a_running_shell_or_by_one_of_two_calls_with_one_id():
    text = json.dumps({"name": "app", "scripts": {"test": "jest", "build": "tsc"}}, indent=2)
    running = "Wall time: 0.1 seconds\nProcess running with session ID 7\nOutput:\n"
    typed = Step("write_stdin", {"session_id": 7, "chars": "cat manifest\n"}, running + text)
    polled = Step("write_stdin", {"session_id": 7}, running + text.replace("t", "u"))
    _, first, second = sent(Step("exec_command", {"cmd": "bash"}, running), typed, polled)
    assert first.endswith(text) and second.endswith(text.replace("t", "u"))

    calls = [("read_file", '{"file_path": "manifest"}'), ("bash", '{"command": "npm test"}')]
    asked = [{"id": "0", "function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    messages = [{"role": "assistant", "tool_calls": asked}, {"role": "tool", "tool_call_id": "0", "content": text}]
    assert compress(messages).messages == messages


def test_search_hits_go_under_their_file_with_context_and_clock_times():
    path, other = "C:\\work\\app\\src\\day-1-notes.py", "services/billing/other.py"
    hits = f"{path}-3-before\n{path}:4:at 10:30:00\n{path}-5-after\n--\n{path}:9:again\n{other}:1:alone\n"
    expected = f"{path}\n3-before\n4:at 10:30:00\n5-after\n--\n9:again\n\n{other}:1:alone\n"
    assert sent(shell("rg -n -C1 at", hits))[0] == expected


def test_hits_of_a_one_file_search_stay_as_they_are():
    hits = "".join(f"{n}:started at 10:{n}:00 on host.example.org:80:ok\n" for n in range(10, 30))
    assert sent(shell("grep -n started app.log", hits))[0] == hits


def test_compiler_errors_keep_their_paths():
    errors = "".join(f"services/billing/invoice.c:{n}:5: error: unknown type name 'money'\n" for n in range(9))
    assert sent(shell("gcc -c invoice.c 2>&1 | grep error", errors))[0] == errors


def test_paths_go_under_their_folder():
    listing = "".join(f"./src/components/forms/{name}\n" for name in (".env", "a.ts", "b.ts")) + "./README.md\n"
    assert sent(shell("find . -type f", listing))[0] == "./src/components/forms/:\n.env\na.ts\nb.ts\n\n./README.md\n"


def test_a_long_listing_loses_padding_but_not_the_spaces_of_a_name():
    rows = "-rw-r--r--   1 dev  staff     120 Jan  2 10:00 my  notes.txt\n" * 2
    assert sent(shell("ls -l", rows))[0] == "-rw-r--r-- 1 dev staff 120 Jan 2 10:00 my  notes.txt\n" * 2


@pytest.mark.parametrize("command, last", [("python report.py", "b      2      ok"), ("docker ps", "b             ok")])
def test_an_unknown_table_and_one_with_an_empty_cell_keep_their_spacing(command, last):
    table = "NAME   PORTS  STATE\n" + "".join(f"a{n}     1      ok\n" for n in range(9)) + last + "\n"
    assert sent(shell(command, table))[0] == table


DOCUMENT = '{\n  "id": 123456789012345678901234567890,\n  "price": 1.10,\n  "note": "a  b \\u00e9",\n  "id": null\n}\n'


def test_returned_json_is_minified_with_every_value_as_written():
    minified = '{"id":123456789012345678901234567890,"price":1.10,"note":"a  b \\u00e9","id":null}\n'
    assert sent(shell("echo status; gh api x", "status\n" + DOCUMENT))[0] == "status\n" + minified


@pytest.mark.parametrize("command", ["python dump.py", "curl -s localhost:8000/items"])
def test_json_whose_layout_may_be_the_models_work_says_that_it_was_minified_and_a_repeat_shows_it(command):
    document = json.dumps({"items": list(range(30))}, indent=4)
    first, again = sent(*[shell(command, document)] * 2)
    assert first == json.dumps(json.loads(document), separators=(",", ":")) + "\n[tersely: JSON minified]"
    assert again == document


@pytest.mark.parametrize(
    "row", [" item{n}      |  {n}", "-rw-r--r--   1 dev   staff    {n} Jan  4 10:02 f{n}", "     {n}\titem", "{n},a,\r"]
)
def test_a_scripts_own_padding_and_line_ends_stay(row):
    table = "".join(row.format(n=n) + "\n" for n in range(1, 10))
    assert sent(shell("python report.py", table))[0] == table


@pytest.mark.parametrize(
    "step",
    [
        shell("cat data", DOCUMENT),
        shell("./show.sh package.json", DOCUMENT),
        shell("python -c \"print(open('data').read())\"", DOCUMENT),
        shell("docker exec web cat /etc/data", DOCUMENT),
        Step("fetch_blob", {"uri": "conf/app.jsonc"}, DOCUMENT),
    ],
)
def test_json_that_was_read_stays_exact(step):
    assert sent(step)[0] == DOCUMENT


def test_a_uniform_array_states_its_keys_once_and_stays_json():
    rows = [{"identifier": n, "display_name": f"run {n}"} for n in range(60)]
    (keys, _), values = zip(*json.loads(sent(shell("gh api runs", json.dumps(rows, indent=2)))[0]).items(), strict=True)
    assert keys.startswith("[tersely: array of objects")
    assert values == (["identifier", "display_name"], [list(row.values()) for row in rows])


@pytest.mark.parametrize(
    "switch, steps",
    [
        ("gutters", [read("a.py", numbered(SOURCE))]),
        ("minifyJson", [shell("gh api x", DOCUMENT)]),
        ("prefixes", [shell("find .", "".join(f"./src/components/{n}.ts\n" for n in range(9)))]),
        ("tables", [shell("df", "Filesystem     Size   Used\n/dev/vda        20G     1G\n")]),
        ("references", [shell("cat a", SOURCE * 2), shell("cat b", SOURCE * 2)]),
    ],
)
def test_each_step_has_a_switch(switch, steps):
    assert sent(*steps)[-1] != steps[-1].output == sent(*steps, foldConfig={switch: False})[-1]


@pytest.mark.parametrize("setting", [{"excludeTools": ["BASH"]}, {"excludeCommands": ["gh api"]}, {"enabled": False}])
def test_what_is_excluded_is_never_touched(setting):
    assert sent(shell("cd /w && sudo gh api x | head -50", DOCUMENT), **setting)[0] == DOCUMENT


def test_a_tool_stays_excluded_when_its_calls_share_an_id():
    asked = [{"id": "0", "function": {"name": "Read", "arguments": '{"file_path": "a.py"}'}}] * 2
    result = {"role": "tool", "tool_call_id": "0", "content": numbered(SOURCE)}
    messages = [{"role": "assistant", "tool_calls": asked}, result]
    assert compress(messages).messages != messages
    assert compress(messages, {"excludeTools": ["Read"]}).messages == messages
