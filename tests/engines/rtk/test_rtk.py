"""The rtk engine's stages and settings."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.conversations import Step, pytest_log, shell
from support.rtk import captured, repeated, rtk, rtk_settings, sent, service_log, spec, with_global
from tersely.engines import compress

LOGS = "docker logs api"
WAITING = "waiting for the database to accept connections\n"


def test_minimal_removes_escapes_and_folds_repeats_only():
    text = "\x1b[32m" + pytest_log() + WAITING * 9
    expected = pytest_log() + WAITING + "[tersely: line above repeated 8 more times]\n"
    expected += "[tersely: colours removed; rerun with `# tersely:raw` to see all]\n"
    assert rtk(text, "pytest -v", intensity="minimal").text == expected
    assert rtk(service_log(), LOGS, intensity="minimal", enableGrouping=True).text == service_log()


def test_standard_drops_passing_tests_and_aggressive_the_header_too():
    text = captured("test-pytest/pytest-9.2.0-verbose-fail")
    standard, aggressive = (rtk(text, "pytest -v", intensity=name).text for name in ("standard", "aggressive"))
    assert "test_sorts_by_date" in text and "test_sorts_by_date" not in standard + aggressive
    assert "rootdir: " in standard and "rootdir: " not in aggressive
    assert "test_discount FAILED" in standard and "test_discount FAILED" in aggressive


@pytest.mark.parametrize(
    ("threshold", "count", "folds"), [(3, 2, False), (3, 3, True), (5, 4, False), (0, 2, True), (999, 100, True)]
)
def test_deduplicate_threshold(threshold, count, folds):
    line = WAITING.strip() * 3 + "\n"
    text = rtk(f"start\n{line * count}end\n", "./tool", deduplicateThreshold=threshold).text
    assert (text.count(line) == 1 and f"repeated {count - 1} more" in text) == folds


def test_the_two_dedupe_layers_count_no_line_twice(data_dir):
    filters = with_global(data_dir, spec(rules={"deduplicate": True}))
    text = rtk(f"{WAITING * 30}up\n" * 2, "acme", filters=filters, deduplicateThreshold=2).text
    assert text.startswith(f"{WAITING}[tersely: line above repeated 29 more times]\nup\n" * 2)


def test_grouping_keeps_the_first_and_last_of_a_run():
    log = repeated("10:00:0{n} INFO pulled layer 9f86d08{n}ab in {n}2ms", 10) + "10:00:11 INFO ready\n"
    lines = log.split("\n")
    assert rtk(log, LOGS).text == log
    assert rtk(log, LOGS, enableGrouping=True, groupingThreshold=11).text == log
    grouped = rtk(log, LOGS, enableGrouping=True).text.split("\n")
    assert grouped[:4] == [lines[0], "[tersely: 8 similar lines omitted]", lines[9], lines[10]]


@pytest.mark.parametrize(("intensity", "ends"), [("standard", 24), ("aggressive", 16)])
def test_the_cap_keeps_head_and_tail(intensity, ends):
    log = service_log(level="web")
    lines, gone = log.splitlines(), 300 - 2 * ends
    assert rtk(log, LOGS, intensity=intensity).text.splitlines() == [
        *lines[:ends],
        f"[tersely: {gone} lines omitted]",
        *lines[-ends:],
        f"[tersely: {gone} lines of output omitted; repeat the command to see all]",
    ]


@pytest.mark.parametrize("command", [LOGS, "journalctl -u api"])
def test_routine_records_go_only_at_aggressive(command):
    trouble = "2026-03-01 10:09:00 WARN queue is full\n2026-03-01 10:09:01 INFO retry failed with ValueError: no\n"
    log = service_log(60) + trouble
    assert rtk(log, command).text == log
    first, *_, last = service_log(60).splitlines(keepends=True)
    note = "[tersely: 58 lines of routine log output omitted; repeat the command to see all]\n"
    assert rtk(log, command, intensity="aggressive").text == first + last + trouble + note


@pytest.mark.parametrize(
    ("name", "matching", "other"),
    [
        (r"^acme(\s|$)", "acme -v", "acme-x"),
        (r"acme(?:\s+|$)|other", "acme run", "acmes run"),
        ("g++", "g++ -c a.cc", "gcc -c a.cc"),
    ],
)
def test_a_command_is_matched_by_name_or_by_a_regex_that_takes_its_space(data_dir, name, matching, other):
    filters = with_global(data_dir, spec(match={"commands": [name]}, rules={"dropPatterns": ["served"]}))
    assert [rtk(service_log(30), each, filters=filters).filter_id == "acme" for each in (matching, other)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(("kind", "text"), [("generic-output", WAITING), ("json-output", json.dumps({"a": WAITING}))])
def test_an_output_type_is_known_under_any_command(data_dir, kind, text):
    filters = with_global(data_dir, spec(match={"outputTypes": [kind]}, rules={"truncateLineAt": 9}))
    assert rtk(text, "./tool", filters=filters).filter_id == "acme"
    assert rtk(pytest_log(), "pytest -v", filters=filters).filter_id == "test-pytest"


def test_the_cap_notes_each_gap():
    later = service_log(200).removeprefix(service_log(100))
    text = rtk(service_log(100) + "10:30:00 WARN disk is nearly full\n" + later, LOGS).text
    assert "[tersely: 76 lines omitted]\n10:30:00 WARN disk is nearly full\n[tersely: 76 lines omitted]" in text


@pytest.mark.parametrize(
    ("count", "most_lines", "most_chars", "caps"),
    [(120, 120, 0, False), (121, 120, 0, True), (300, 0, 0, False), (40, 0, 900, True), (20, 10, 0, True)],
)
def test_either_limit_caps_and_cuts_at_line_ends(count, most_lines, most_chars, caps):
    log = service_log(count)
    text = rtk(log, LOGS, maxLinesPerResult=most_lines, maxCharsPerResult=most_chars).text
    assert (text != log) == caps
    assert {line for line in text.splitlines() if not line.startswith("[tersely: ")} <= set(log.splitlines())


@pytest.mark.parametrize(
    ("command", "text", "capped_at"),
    [
        ("grep -rn total src", repeated("src/cart.py:{n}:    total += 1", 300), ["aggressive"]),
        ("find . -type f", repeated("./src/file{n}.py", 300), ["aggressive"]),
        ("objdump -t a.out", repeated("some result, number {n}", 300), ["aggressive"]),
        ("./tool", repeated("some result, number {n}", 300), []),
        ("docker logs api; uname", service_log(), ["aggressive"]),
        ("cat app.log", service_log(), []),
        ("git diff", "diff --git a/a b/a\n@@ -0,0 +1,300 @@\n" + repeated("+value = {n}", 300), []),
        ("./tool", json.dumps([{"number": n} for n in range(300)], indent=1), []),
    ],
    ids=range(8),
)
def test_what_else_is_capped(command, text, capped_at):
    assert [name for name in ("standard", "aggressive") if rtk(text, command, intensity=name).text != text] == capped_at


@pytest.mark.parametrize(
    ("config", "shortens"),
    [
        ({}, True),
        ({"enabled": False}, False),
        ({"applyToToolResults": False}, False),
        ({"disabledFilters": ["test-pytest"]}, False),
        ({"disabledFilters": ["test-go"]}, True),
        ({"enabledFilters": ["test-go"]}, False),
        ({"enabledFilters": ["test-pytest"]}, True),
    ],
    ids=str,
)
def test_switches(config, shortens):
    assert (rtk(pytest_log(), "pytest -v", **config).text != pytest_log()) == shortens


def test_custom_filters_can_be_turned_off_and_see_only_shell_output(data_dir):
    filters = with_global(data_dir, spec(match={"patterns": ["waiting"]}, rules={"dropPatterns": ["^waiting"]}))
    text = repeated("waiting for node {n}", 30) + "up\n"
    assert "waiting" not in rtk(text, "acme", filters=filters).text
    assert rtk(text, "acme", filters=filters, customFiltersEnabled=False).text == text
    for tool in ("Read", "Grep", "lookup"):
        assert sent([Step(tool, {"query": "x"}, text)], filters=filters) == [text]


def said(text, **config):
    messages = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": text}]
    result = compress(messages, rtk_settings(**config))
    return result.messages[1]["content"], result.stats.rules_applied


def test_assistant_text_is_folded_on_request_but_not_inside_a_fence():
    fenced = f"```\n{WAITING * 5}```\n"
    assert said(WAITING * 5 + fenced)[0] == WAITING * 5 + fenced
    folded = said(WAITING * 5 + fenced, applyToAssistantMessages=True)[0]
    assert folded == f"{WAITING}[tersely: line above repeated 4 more times]\n{fenced}"


SPACED = "Try:\n\n```python\n" + repeated("step({n})  \t \n \n\t", 30) + "```\n\nDone."
REMARKS = repeated("// remark number {n}, which says little", 10)
SCRIPT = (
    f"""/** Adds. */\n{REMARKS}const glob = "src/*", url = `http://a/${{b}}`, r = /\\/*x/; // why\nlet c = "*/";\n"""
)
STRIPS = {"applyToCodeBlocks": True, "stripCodeComments": True}


def test_code_blocks_lose_blank_lines_and_trailing_spaces_on_request():
    assert said(SPACED)[0] == SPACED
    trimmed = said(SPACED, applyToCodeBlocks=True)[0]
    assert trimmed.startswith("Try:\n\n```python\n" + repeated("step({n})", 30) + "```\n\nDone.\n[tersely: ")
    assert "step(1)\nstep(2)" in rtk(SPACED, "./tool", applyToCodeBlocks=True).text
    assert rtk(SPACED, "cat README.md", applyToCodeBlocks=True).text == SPACED


@pytest.mark.parametrize("docstrings", [True, False])
def test_comments_go_and_their_look_alikes_stay(docstrings):
    text, rules = said(f"```ts\n{SCRIPT}```", **STRIPS, preserveDocstrings=docstrings)
    code = 'const glob = "src/*", url = `http://a/${b}`, r = /\\/*x/;\nlet c = "*/";\n```\n'
    assert text.startswith("```ts\n" + "/** Adds. */\n" * docstrings + code)
    assert "rtk:code-strip" in rules


@pytest.mark.parametrize(
    ("language", "code", "config"),
    [
        ("js", SCRIPT, {"stripCodeComments": True}),
        ("js", SCRIPT, {"applyToCodeBlocks": True}),
        ("jsx", SCRIPT, STRIPS),
        ("js", f"const a = <p>\n{REMARKS}</p>;\n", STRIPS),
        ("c", REMARKS, STRIPS),
        ("ts", repeated("// @ts-expect-error number {n}\nf();", 20), STRIPS),
        ("diff", repeated("+a{n}  \t \n \n\t", 30), STRIPS),
    ],
    ids=range(7),
)
def test_blocks_that_stay_as_they_are(language, code, config):
    text = f"```{language}\n{code}```"
    assert said(text, **config)[0] == text


PIECES = st.sampled_from(
    [
        *pytest_log(3).split("\n"),
        "=== RUN   TestA",
        "--- PASS: TestA (0.00s)",
        "cc -c a.c",
        "Killed",
        "",
        "\r",
        "\ud800",
    ]
)


@given(
    lines=st.lists(PIECES | st.text(max_size=20), max_size=60),
    command=st.sampled_from([None, "pytest -v", "make check", "go test -v; make", "docker logs a", "./tool"]),
    intensity=st.sampled_from(["minimal", "standard", "aggressive"]),
)
def test_any_output_keeps_its_error_and_never_grows(lines, command, intensity):
    text = "\n".join([*lines, "error: the one that matters", *lines])
    result = rtk(text, command, intensity=intensity, maxLinesPerResult=6, enableGrouping=True)
    assert not result.record.rewrite.faults
    assert "error: the one that matters" in result.text
    assert result.compressed_tokens <= result.original_tokens


def test_large_outputs_are_shortened():
    assert len(sent([shell("pytest -v", pytest_log(20_000))])[0]) < 300
    line = "10:00:00 INFO " + " " * 500_000 + "x\ry\n"
    assert "omitted" in rtk(service_log() + line + service_log(), LOGS, rawOutputRetention="always").text
