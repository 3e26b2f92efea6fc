"""Made-up agent sessions for property tests: an agent reads, searches, edits and runs things in a small project."""

import json
import random

from hypothesis import strategies as st

from .conversations import Step, numbered, pytest_log, read, shell

PATHS = ("/srv/app/src/orders.py", "/srv/app/src/index.ts", "/srv/app/lib/index.ts", "/srv/app/src/util.go")
ODD_LINES = (
    *("", "", "}", "}", "\t}", "    ", "    return result", "\tif err != nil {", "\t\treturn err"),
    *(
        "    raise ValueError: not a real failure",
        "ชื่อ = '名前'  # 🙂",
        "   12\tlooks numbered",
        "a.py:3:looks like a hit",
    ),
    *("trailing spaces   ", "crlf line\r", "\x1b[31mescape\x1b[0m", "lone \ud800 surrogate", '{"k":  [1,  2]}'),
)
SAID = (
    "",
    "Sure! Let me just take a look at the file in order to see what is going on there.",
    "I think the fix is basically to not call `load_all` twice; please note that `a` is a list.",
)
FAILURE = """=================================== FAILURES ===================================
__________________________________ test_total __________________________________

    def test_total():
        order = make_order(items=three_items_with_a_discount, currency=the_default_currency)
        expected_total = compute_expected_total(order.items, order.discounts, order.taxes)
>       assert total(order) == expected_total
E       assert 41 == 42

tests/test_app.py:12: AssertionError
=========================== short test summary info ============================
FAILED tests/test_app.py::test_total - assert 41 == 42
========================= 1 failed, 40 passed in 0.42s =========================
"""
REMINDER = "\n\n<system-reminder>\nPlease just remember that the plan is actually still open.\n</system-reminder>"


class Project:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.files = {}
        self.odd_lines = self.random.choice([ODD_LINES, [line for line in ODD_LINES if "\t" not in line]])
        for path in PATHS:
            self.files[path] = self._lines(self.random.randrange(20, 140))

    def _lines(self, count):
        """Fresh lines, awkward ones, and stretches copied from this file or another."""
        pick, lines = self.random, []
        while len(lines) < count:
            donor = pick.choice([lines, *self.files.values()])
            if donor and pick.random() < 0.05:
                start = pick.randrange(len(donor))
                lines += donor[start : start + pick.randrange(3, 30)]
            elif pick.random() < 0.3:
                lines.append(pick.choice(self.odd_lines))
            else:
                lines.append(f"    value_{pick.randrange(30)} = transform(value, option={pick.randrange(4)})")
        return lines

    def _some(self):
        path = self.random.choice(PATHS)
        lines = self.files[path]
        first = self.random.choice([1, 1, self.random.randrange(len(lines)) + 1])
        last = self.random.choice([len(lines), self.random.randrange(first, len(lines) + 1)])
        return path, first, last, lines[first - 1 : last]

    def read_tool(self):
        path, first, _, lines = self._some()
        separator = self.random.choice("\t→")
        return read(path, "\n".join(f"{n:6}{separator}{line}" for n, line in enumerate(lines, first)))

    def sed(self):
        path, first, last, lines = self._some()
        return shell(f"cd /work && sed -n '{first},{last}p' {path}", "\n".join(lines) + "\n")

    def nl(self):
        path, first, last, lines = self._some()
        text = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(lines, first))
        return shell(f"nl -ba {path} | sed -n '{first},{last}p'", text)

    def diff(self):
        path, first, _, lines = self._some()
        hunk = f"--- a{path}\n+++ b{path}\n@@ -{first},{len(lines)} +{first},{len(lines)} @@\n"
        return shell("git diff", f"diff --git a{path} b{path}\n{hunk}" + "".join(f" {line}\n" for line in lines))

    def edit(self):
        path, first, last, lines = self._some()
        new = [*lines[:1], *self._lines(self.random.randrange(1, 30)), *lines[1:][-1:]]
        self.files[path][first - 1 : last] = new
        return Step("Edit", {"file_path": path, "old_string": "\n".join(lines), "new_string": "\n".join(new)}, "Done.")

    def tweak(self):
        """An edit that leaves every line its number, so that two reads of one range differ."""
        path, first, _, lines = self._some()
        new = self.files[path][first - 1] = f"    tweaked = {self.random.randrange(1000)}"
        return Step("Edit", {"file_path": path, "old_string": lines[0], "new_string": new}, "Done.")

    def grep(self):
        word = self.random.choice(["value", "option=1", "return"])
        hits = [f"{p}:{n}:{line}\n" for p in PATHS for n, line in enumerate(self.files[p], 1) if word in line]
        return shell(f"grep -rn {word} /srv/app", "".join(hits) or "\n")

    def find(self):
        folders = ["./src/components/forms/", "./src/components/", "./", "./docs/reference/"]
        paths = sorted(f"{self.random.choice(folders)}file_{n}.ts" for n in range(self.random.randrange(1, 25)))
        return shell("find . -type f", "\n".join(paths) + "\n")

    def api(self):
        rows = [{"identifier": 10**29 + n, "display_name": f"run {n}", "labels": ["a  b"]} for n in range(9)]
        return shell(
            "gh api repos/o/r/runs", json.dumps({"total": 9, "runs": rows[: self.random.randrange(10)]}, indent=2)
        )

    def ci_log(self):
        lines = [f"build\tRun tests\t2026-01-02T03:04:{n:02}.0000000Z step {n} says hello\n" for n in range(12)]
        return shell("gh run view 1 --log", "".join(lines))

    def tests(self):
        log = pytest_log(40)
        return shell("pytest -v", log if self.random.random() < 0.5 else log[: log.rindex("\n\n") + 2] + FAILURE)

    def unknown_tool(self):
        return Step("peek_at", {"target": "orders"}, numbered("\n".join(self.files[PATHS[0]]).replace("\x1b", "")))


READS = ("read_tool", "sed", "nl")
KINDS = (*READS, *READS, "diff", "edit", "tweak", "grep", "find", "api", "ci_log", "tests", "unknown_tool")


def session(seed, kinds):
    project = Project(seed)
    return [getattr(project, kind)()._replace(said=project.random.choice(SAID)) for kind in kinds]


def sessions(kinds=KINDS, longest=14):
    return st.builds(session, st.integers(0, 2**32), st.lists(st.sampled_from(kinds), min_size=3, max_size=longest))


def _code(step):
    return int(" failed, " in step.output)


ENVELOPES = {
    "bare": lambda step: step.output,
    "claude": lambda step: ("Exit code 1\n" * _code(step)) + step.output + REMINDER,
    "codex": lambda step: (
        f"Chunk ID: 3f72fa\nWall time: 0.0093 seconds\nProcess exited with code {_code(step)}\n"
        f"Original token count: 2\nOutput:\n{step.output}"
    ),
    "mini": lambda step: json.dumps({"returncode": _code(step), "output": step.output}, indent=2),
}


def enveloped(steps, envelope):
    """An envelope comes from its agent's own tool."""
    tool = {"claude": "Bash", "codex": "exec_command"}.get(envelope, "bash")
    wrapped = ENVELOPES[envelope]
    return [step._replace(tool=tool, output=wrapped(step)) if step.tool == "bash" else step for step in steps]
