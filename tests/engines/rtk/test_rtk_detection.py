"""Which filters get an output, and how much of it: real commands, chains, and runs that were cut short."""

import pytest

from support.conversations import Step, pytest_log, shell
from support.rtk import repeated, rtk, sent
from tersely.engines import compress_output

GO_PASSES = repeated("=== RUN   TestCase{n}\n--- PASS: TestCase{n} (0.00s)", 30)
PACKAGES = repeated("example.com/app/internal/part{n}", 30)


@pytest.mark.parametrize(
    "command",
    [
        "cd /srv/app && pytest -v",
        "PYTHONPATH=src CI=1 pytest -v",
        "sudo -u app timeout 300 .venv/bin/pytest -v",
        "uv run --extra dev python -m pytest -v 2>&1 | tail -200",
        "bash -lc 'source .venv/bin/activate && python3 -m pytest -v'",
        "(cd api && poetry run pytest -v); echo done",
        "pytest -v 2>&1 | tee test.log",
        "git stash && pytest -v; git stash pop",
        "pip install -q -e . && pytest -v",
        "make test",
        "pnpm --filter api test",
        "./scripts/run_tests.sh",
        "./report",
        "python go.py",
        "docker compose -f dev.yml exec -T api pytest -v",
        "docker run --rm -v .:/app -e CI=1 img:3 sh -c 'cd /app && pytest -v'",
        "podman exec -it api python -m pytest -v",
        "kubectl -n shop exec deploy/api -c web -- pytest -v",
        "ssh -p 2222 dev@box 'cd api && uv run pytest -v'",
        "pixi run test",
        "dotenv -f .env.test run -- pytest -v",
        "op run --env-file=.env -- pytest -v",
        r".\.venv\Scripts\pytest.exe -v",
        r'cd C:\shop; $env:CI="1"; & "C:\Program Files\Python\python.exe" -m pytest -v 2>&1 | Select-Object -Last 300',
        'powershell.exe -NoProfile -Command "py -3 -m pytest -v"',
        'cmd /c "cd /d C:\\shop && pytest -v"',
        "wsl -d Ubuntu -- pytest -v",
        "pytest -v > o.log 2>&1; echo $?; tail -n 300 o.log",
        "pytest -v &> /tmp/out.txt || cat /tmp/out.txt",
        None,
    ],
)
def test_recognised(command):
    result = rtk(pytest_log(), command)
    assert result.filter_id == "test-pytest" and "PASSED" not in result.text


def test_the_library_call_recognises_output_that_comes_without_a_command():
    assert compress_output(pytest_log()).filter_id == "test-pytest"


def test_an_argument_array_and_a_prompt_line_name_the_command():
    assert "PASSED" not in sent([Step("shell", {"command": ["bash", "-lc", "pytest -v"]}, pytest_log())])[0]
    assert "PASSED" not in rtk(f"$ pytest -v\n{pytest_log()}").text
    assert rtk(f"$ cat old.log\n{pytest_log()}").text.endswith(pytest_log())


@pytest.mark.parametrize(
    "command",
    [
        "pytest -v | grep PASSED",
        "pytest --collect-only",
        "pytest -v; cat conftest.py",
        "pytest -v && git diff",
        "pytest -v; grep -rn PASSED logs",
        "tail -200 pytest.log",
        "gh issue view 7",
        "curl localhost/log",
        "./report > notes.txt; cat notes.txt",
        "pytest -v > a.log; cat b.log",
        "ssh web cat old.log",
        "./gen > fixture.py 2>&1; cat fixture.py",
        "go test ./...",
    ],
)
def test_left_alone(command):
    assert rtk(pytest_log(), command).text == pytest_log()


@pytest.mark.parametrize("intensity", ["standard", "aggressive"])
@pytest.mark.parametrize(
    ("command", "before", "own", "after"),
    [
        ("go build ./... && go list ./...", "", "", PACKAGES),
        ("go build ./... && go list ./... | sort", "", "", PACKAGES),
        (
            "gh auth status; gh run watch",
            "github.com\n" + repeated("  ✓ Token number {n} is valid", 10),
            "Refreshing run status every 3 seconds. Press Ctrl+C to quit.\n" + repeated("  ✓ Step number {n}", 30),
            "",
        ),
        ("./steps; pytest -v", repeated("cachedir: /srv/cache{n}", 10), pytest_log(), ""),
        ("pytest -v; ./steps", "", pytest_log(), repeated("cachedir: /srv/cache{n}", 10)),
        ("npm test; ./steps", "", pytest_log(), repeated("cachedir: /srv/cache{n}", 10)),
    ],
    ids=range(6),
)
def test_a_filter_reaches_only_its_own_commands_output(command, before, own, after, intensity):
    text = rtk(before + own + after, command, intensity=intensity).text
    assert text.startswith(before) and after in text
    assert not own or own.splitlines()[5] not in text


def test_go_keeps_the_name_of_a_test_above_its_log():
    failure = "=== RUN   TestTotal\nbasket is empty\n    cart_test.go:9: got 5\n--- FAIL: TestTotal (0.00s)\n"
    for intensity in ("standard", "aggressive"):
        text = rtk(f"{GO_PASSES}{failure}{GO_PASSES}FAIL\n", "go test -v", intensity=intensity).text
        assert text.startswith(f"{failure}FAIL\n[tersely: 120 lines")


def test_make_keeps_the_command_that_failed():
    failure = "cc -O2 -c cart.c\ncart.c:3:1: error: expected ';'\nmake: *** [Makefile:8: cart.o] Error 1\n"
    text = rtk(repeated("cc -O2 -c part{n}.c", 30) + failure, "make", intensity="aggressive").text
    assert text.startswith(f"{failure}[tersely: 30 lines")


def test_a_passing_test_goes_whatever_its_name():
    log = repeated("test error::tests::failed_{n} ... ok", 30) + "test result: ok. 30 passed; 0 failed; 0 ignored\n"
    assert rtk(log, "cargo test").text.startswith("test result: ok.")


XDIST = repeated("tests/test_a.py::test_{n} \n[gw0] [ 10%] PASSED tests/test_a.py::test_{n} ", 30)


@pytest.mark.parametrize(
    ("ending", "exit_code"), [("", 137), ("Killed\n", None), ("\nCommand timed out after 2m\n", None)]
)
@pytest.mark.parametrize(
    ("command", "before", "hung", "after"),
    [
        ("go test -v ./...", f"{GO_PASSES}ok  \texample.com/a\t0.1s\n", "=== RUN   TestHangs\n", ""),
        ("go test -v ./...", GO_PASSES, "=== CONT  TestHangs\n", GO_PASSES),
        ("pytest -v -n 2", "== test session starts ==\n" + XDIST, "tests/test_b.py::test_hangs \n", XDIST),
        ("node --test", "TAP version 13\n" + repeated("# Subtest: a{n}\nok {n} - a{n}", 30), "# Subtest: hangs\n", ""),
        ("gradle test", "> Task :test\n" + repeated("A > a{n}() PASSED", 30), "A > hangs() STARTED\n", ""),
        ("cargo build", repeated("   Compiling part{n} v1.0.0", 30), "   Compiling hangs v1.0.0\n", ""),
        ("make", repeated("cc -O2 -c part{n}.c", 30), "cc -O2 -c hangs.c\n", ""),
        ("pip install .", repeated("Collecting part{n}", 30), "  Building wheel for hangs (setup.py): started\n", ""),
    ],
    ids=range(8),
)
def test_a_killed_run_still_names_what_hung(command, before, hung, after, ending, exit_code):
    text = rtk(before + hung + after + ending, command, exit_code=exit_code, intensity="aggressive").text
    assert hung in text and ending.strip() in text
    assert text.count("\n") < 8


def test_output_that_is_all_noise_keeps_its_last_line():
    text = rtk(PACKAGES, "go build -v ./...", intensity="aggressive").text
    assert text.startswith("example.com/app/internal/part29\n[tersely: 29 lines of ")


def test_git_hints_go_in_a_chain_too():
    status = "On branch main\nChanges not staged for commit:\n"
    hints = (
        '  (use "git add <file>..." to update what will be committed)\n'
        '  (use "git restore <file>..." to discard changes in working directory)\n'
    )
    rest = "\tmodified:   a.py\n1a2b3c4 Add a\n"
    assert sent([shell("git status && git log --oneline", status + hints * 2 + rest)])[0].startswith(status + rest)
