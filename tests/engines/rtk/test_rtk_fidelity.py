"""What must stay although it looks like noise, and what may go although no command names its tool."""

import re
import subprocess
import sys
from textwrap import indent

import pytest

from support.conversations import Step, pytest_log
from support.rtk import captured, repeated, rtk, rtk_settings, sent

REQUESTS = [f"2027-01-05T10:{n // 60:02}:{n % 60:02}Z INFO GET /items/{n} 200 {n * 7 % 40 + 2}ms\n" for n in range(300)]
PINO = [f'{{"level":30,"time":{1700000000 + n},"id":"9f86d0a{n:03}","rows":{n + 5}}} 10:00:00\n' for n in range(300)]


@pytest.mark.parametrize("intensity", ["standard", "aggressive"])
@pytest.mark.parametrize(
    ("log", "rare"),
    [
        (REQUESTS, "2027-01-05T10:01:20Z INFO GET /items/7 500 31ms\n"),
        (REQUESTS, "2027-01-05T10:01:20Z INFO GET /items/7 302 31ms\n"),
        (REQUESTS, "2027-01-05T10:01:20Z INFO GET /items/7 200 30012ms\n"),
        (REQUESTS, repeated("2027-01-05T10:01:20Z INFO POST /pay/{n} 503 3ms", 30)),
        (REQUESTS, repeated("2027-01-05T10:01:20Z INFO GET /items/{n} 429 3ms", 30)),
        (REQUESTS, "2027-01-05T10:01:20Z ERR GET /items/7 200 3ms\n"),
        (REQUESTS, "2027-01-05T10:01:20Z FEHLER Verbindung fehlgeschlagen\n"),
        (REQUESTS, "connect ECONNREFUSED 127.0.0.1:6379\n"),
        (PINO, PINO[9].replace(":30,", ":50,")),
        (PINO, PINO[9].replace(":14}", ":0}")),
    ],
    ids=range(10),
)
def test_a_rare_line_stays_wherever_it_stands(log, rare, intensity):
    text = rtk("".join([*log[:150], rare, *log[150:]]), "docker logs api", intensity=intensity).text
    assert rare in text and log[100] not in text


def test_a_log_behind_ssh_is_a_log():
    assert REQUESTS[100] not in rtk("".join(REQUESTS), "ssh box docker logs api").text


def test_a_warning_that_each_worker_repeats_goes_and_another_stays():
    same = "(node:{n}) [DEP0040] DeprecationWarning: The `punycode` module is deprecated."
    other = "(node:7) [DEP0005] DeprecationWarning: Buffer() is deprecated.\n"
    text = rtk(repeated(same, 20) + other + repeated(same, 20) + "Test Suites: 1 passed, 1 total\n", "jest").text
    assert other in text and 0 < text.count("punycode") < 4


def test_a_log_of_unlike_lines_is_cut_only_at_aggressive():
    log = "".join(f"10:00:00 met {chr(97 + n % 26) * (n // 26 + 1)}\n" for n in range(300))
    assert rtk(log, "docker logs api").text == log
    assert "268 lines omitted" in rtk(log, "docker logs api", intensity="aggressive").text


def test_what_tests_print_is_not_capped():
    prints = repeated("checked account {n}", 300)
    assert prints in rtk(f"== test session starts ==\n{prints}.\n== 1 passed in 0.06s ==\n", "pytest -s").text


@pytest.mark.parametrize(
    ("command", "passes", "printed", "summary"),
    [
        ("mocha", "    ✓ case {n}", "    ✓ connected to the replica", "  30 passing (9ms)"),
        ("jest", "    ✓ case {n}", "    ✓ connected", "Test Suites: 1 passed, 1 total\nTests:  30 passed, 30 total"),
        ("bun test", "(pass) case {n}", "(pass) migration", " 30 pass"),
        ("node --test", "✔ case {n} (1.5ms)", "✔ connected (3ms)", "ℹ tests 30\nℹ suites 0\nℹ pass 30"),
        ("node --test", "✔ case {n} (1.5ms)", "▶ step two\n1..5", "ℹ tests 30\nℹ suites 0\nℹ pass 30"),
        ("cargo test", "test case_{n} ... ok", "test replica ... ok", "test result: ok. 30 passed; 0 failed"),
        ("cargo test", "test case_{n} ... ok", "test a ... replica ... ok", "test result: ok. 31 passed; 0 failed"),
        ("pytest -v", "a.py::test_{n} PASSED", "db.py::ping PASSED", "== 30 passed in 0.1s =="),
        ("python -m unittest -v", "test_{n} (a.T) ... ok", "test_a (a.T) ... replica ... ok", "Ran 31 tests in 0.1s"),
        ("python -m unittest -v", "test_{n} (a.T) ... ok", "  Applying shop.0007... OK", "Ran 31 tests in 0.1s"),
        ("python -m unittest -v", "test_{n} (a.T)\nAdds up. ... ok", "replica ... ok", "Ran 30 tests in 0.1s"),
    ],
)
def test_a_print_that_looks_like_a_verdict_stays(command, passes, printed, summary):
    assert rtk(f"{repeated(passes, 30)}{summary}\n", command).text.count("\n") < 6
    assert printed in rtk(f"{repeated(passes, 30)}{printed}\n{summary}\n", command).text


@pytest.mark.parametrize("intensity", ["standard", "aggressive"])
@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("bundle add dep20", "Installing dep{n} 1.{n}.0"),
        ("apt-get -y install dep20", "Setting up dep{n} (1.{n}) ..."),
        ("poetry add 'dep20>=1'", "Package operations: 40 installs\n  - Installing dep{n} (1.{n})"),
        ("composer require a/dep20:^1", "Package operations: 40\n  - Installing a/dep{n} (1.{n}): Extracting archive"),
        ("npm i dep20@1", "npm warn deprecated dep{n}@1.{n}: no longer supported"),
        ("./configure --with-dep20", "checking for dep{n}... yes"),
    ],
)
def test_what_the_command_names_stays(command, line, intensity):
    text = rtk(repeated(line, 40), command, intensity=intensity).text
    assert line.format(n=20) in text and "dep21" not in text


def test_a_few_versions_and_deprecations_all_stay():
    for command, line in (("bundle install", "Installing a{n} 1.0"), ("npm ci", "npm warn deprecated a{n}@1: old")):
        assert rtk(repeated(line, 10), command).text == repeated(line, 10)


def test_a_few_tests_that_the_command_picks_are_named():
    assert "test_case_7 PASSED" in rtk(pytest_log(20), "pytest -v -k case").text
    assert "PASSED" not in rtk(pytest_log(21), "pytest -v -k case").text


def test_configure_keeps_its_news():
    news = "checking whether getcwd is broken... yes\nchecking whether to enable debug... yes\n"
    news += "checking for broken_poll... yes\n"
    assert rtk(repeated("checking for f{n}... yes", 30) + news, "./configure").text.startswith(news)


@pytest.mark.parametrize(
    ("command", "before", "other", "after"),
    [
        ("pytest -v a; ./report; pytest -v b", pytest_log(), "PASSED billing::export\n", pytest_log()),
        ("./report && pip install a", "", "Collecting metrics\n", captured("pip/pip-23.2.1-install")),
        ("echo Collecting wheels; pip install a", "", "Collecting wheels\n", captured("pip/pip-23.2.1-install")),
        ("./report && mocha", "", "  ✓ config is valid\n", repeated("    ✓ case {n}", 30) + "  30 passing (9ms)\n"),
    ],
    ids=range(4),
)
def test_another_commands_lines_stay(command, before, other, after):
    assert other in rtk(before + other + after, command).text


def test_an_unknown_command_that_only_quotes_a_run_is_left_alone():
    text = repeated("line {n} of the report", 20) + pytest_log(3)
    assert rtk(text, "./report").text == text


@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("gh run view 1 --log", "test\tRun tests\t2027-01-05T10:00:00.1234567Z "),
        ("./ci-log 12", "[2027-01-05T10:00:00.123Z] "),
        ("docker build .", "#9 12.34 "),
        ("docker compose up tests", "tests-1  | "),
        ("pnpm -r test", "packages/api test: "),
    ],
)
def test_a_run_behind_a_prefix_loses_its_noise_and_keeps_its_failures(command, prefix):
    run = captured("test-pytest/pytest-9.2.0-verbose-fail")
    text = rtk(indent(run, prefix, lambda _: True), command, exit_code=1).text
    assert "test_sorts_by_date" not in text
    assert indent(run[run.index("\n=", run.index("[100%]")) + 1 :], prefix, lambda _: True) in text


@pytest.mark.parametrize("line", ["{path}:{n}:total", "{path}:total {n}", "{path}:{n}:total\n{path}-{n}-b\n--"])
def test_a_cut_search_names_every_file_with_its_count(line):
    hits = "".join(repeated(line.replace("{path}", f"src/part-{file}.py"), 30) for file in range(10))
    text = rtk(hits, "rg total", intensity="aggressive").text
    assert len(text) < len(hits) / 2
    assert all(f"src/part-{file}.py ({30 * line.count('{path}')})" in text for file in range(1, 9))


@pytest.mark.parametrize("entry", ["src/part{n}.py", "src/part{n}.py:\n" + "  Line 7: total = add(total, 1)\n" * 9])
def test_a_cut_search_keeps_every_name_that_stands_alone(entry):
    (text,) = sent([Step("grep", {"pattern": "total"}, repeated(entry, 200))], rtk_settings(intensity="aggressive"))
    assert all(f"src/part{n}.py" in text for n in range(200))


def test_a_cut_search_keeps_the_hit_that_is_an_error():
    hits = [f"logs/app.log:{n}:INFO request {n} served" for n in range(300)]
    hits[150] = "logs/app.log:150:ERROR request 150 lost its connection"
    text = rtk("\n".join(hits), "grep -rn request logs", intensity="aggressive").text
    assert "ERROR request 150 lost its connection" in text
    assert "request 151 " not in text


SUITE = """import unittest
def connect(name):
    raise ConnectionError("no route to " + name)
def session(name):
    return connect(name)
def load(name):
    return session(name)
def fetch(name):
    return load(name)
class Shop(unittest.TestCase):
""" + repeated("    def test_{n}(self):\n        fetch('db{n}')", 6)


def unfolded(text):
    """As a reader would: a note stands for what follows the first copy of the line above it."""
    lines = []
    for line in text.split("\n"):
        if found := re.fullmatch(r"\[tersely: (\d+) lines as .+ above\]", line):
            start = lines.index(lines[-1]) + 1
            lines += lines[start : start + int(found[1])]
        else:
            lines.append(line)
    return "\n".join(lines)


@pytest.mark.parametrize("runner", ["unittest", "pytest --tb=short", "pytest"])
def test_frames_that_failures_share_are_printed_once(tmp_path, runner):
    (tmp_path / "test_shop.py").write_text(SUITE)
    run = subprocess.run([sys.executable, "-m", *runner.split()], cwd=tmp_path, capture_output=True, text=True)
    output = run.stdout + run.stderr
    text = rtk(output, "./go", exit_code=1).text
    assert text.count("as in `") >= 5 and "test_0` above" in text
    assert all(f"no route to db{n}" in text and f"fetch('db{n}')" in text for n in range(6))
    assert unfolded(text) == output


def test_a_result_past_the_limit_passes_untouched():
    assert rtk("a\n" * 100_001, "./tool").text == "a\n" * 100_001
