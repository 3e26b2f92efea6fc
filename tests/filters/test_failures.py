"""What counts as a failure in any tool's output, and how much of it the cap spares."""

import pytest

from support.rtk import repeated, rtk, service_log
from tersely.filters.failures import shows_failure


@pytest.mark.parametrize(
    "line",
    [
        "[INFO] Tests run: 15, Failures: 0, Errors: 0, Skipped: 0",
        "Passed!  - Failed:     0, Passed:    12, Skipped:     0",
        "     Failed: 0",
        "web : ok=5 changed=1 unreachable=0 failed=0 skipped=2",
        "12 passed, 0 failed",
        "test result: ok. 180 passed; 0 failed; 1 ignored",
        "test error::tests::parses ... ok",
        "tests/test_api.py::test_raises[ValueError: bad] PASSED      [ 10%]",
        "[gw1] [ 10%] PASSED tests/test_log.py::test_level[ERROR]",
        "=== RUN   TestParse/error:_empty",
        "    --- PASS: TestParse/FAILED (0.00s)",
        "    ✓ error: reports that it failed to connect (3 ms)",
        "api:test:  ✓ a.test.js > throws TypeError: x 1ms",
        "(pass) logs an ERROR",
        "ok 3 - permission denied is reported",
        "CartTest > failed to pay() PASSED",
    ],
)
def test_not_a_failure(line):
    assert not shows_failure(line)
    assert not shows_failure(f"starting\n{line}\ndone\n")
    assert shows_failure(f"{line}\nerror: disk full\n")


@pytest.mark.parametrize(
    "line",
    [
        "Tests run: 15, Failures: 1, Errors: 0, Skipped: 0",
        "Tests run: 15, Failures: 0, Errors: 2, Skipped: 0",
        "[ERROR] Tests run: 0, Failures: 0, Errors: 0",
        "2 passed, 10 failed",
        "worker 0 failed",
        "rank: 0 failed to start",
        "error: 0 is not a port",
        "assertion failed: 0",
        "test parses ... FAILED",
        "tests/test_a.py::test_b[x PASSED] FAILED [ 10%]",
        "not ok 3 - works",
    ],
)
def test_a_failure(line):
    assert shows_failure(line)


DETAIL = repeated("row {n} holds 'apples' where the snapshot holds 'pears'", 200)
FAILURES = {
    "below an exception": f"AssertionError: the tables differ\n{DETAIL}",
    "below a traceback": f'Traceback (most recent call last):\n  File "a.py", line 3, in f\nValueError: rows\n{DETAIL}',
    "with blank lines and rules": f"Error: mismatch\n\n{DETAIL}\n=======\n\n{DETAIL}",
    "past repeated lines": "Error: mismatch\nwanted\n" + "0\n" * 12 + DETAIL,
    "above a bare verdict": f"{DETAIL}make: *** [Makefile:3: check] Error 1\n",
    "above a failed test": f"{DETAIL}--- FAIL: TestRows (0.00s)\n",
    "stamped as one event": "10:59:00 ERROR the tables differ\n" + repeated("10:59:00 row {n} is apples", 200),
    "a linter's findings": repeated("shop/cart.py:{n}:1: W291 trailing whitespace", 200),
}


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
@pytest.mark.parametrize(("command", "intensity"), [("docker logs api", "standard"), ("lsof", "aggressive")])
@pytest.mark.parametrize("grouping", [False, True])
def test_long_unindented_detail_stays_whole_while_the_log_around_it_is_capped(failure, command, intensity, grouping):
    text = rtk(service_log() + failure + service_log(), command, intensity=intensity, enableGrouping=grouping).text
    assert failure in text
    assert "request 150\n" not in text


def test_one_error_does_not_keep_the_rest_of_a_journal():
    log = service_log(level="api[7]:")
    text = rtk(f"{log}2026-03-01 10:59:00 api[7]: Failed to bind\n{log}", "journalctl -u api").text
    assert "Failed to bind" in text and "request 150\n" not in text


def test_a_failed_run_that_gives_no_reason_is_neither_capped_nor_grouped():
    assert rtk(service_log(), "docker logs api", exit_code=1, enableGrouping=True).text == service_log()
