"""Each rule of a JSON filter, and the order in which they run."""

import pytest

from support.rtk import repeated, rtk, spec, with_global
from tersely.filters.filter import Filter
from tersely.filters.lines import joined
from tersely.filters.schema import FilterSpec

LONG = [f"line {n} of a rather long build" for n in range(10)]


def run(text, rules, *, at_aggressive=False, **fields):
    item = Filter(FilterSpec.parse(spec(rules=rules, **fields)), "global", "acme.json")
    return joined(item.run(text, aggressive=at_aggressive))


def swap(pattern, replacement):
    return {"pattern": pattern, "replacement": replacement}


def say(pattern, message="fine", **more):
    return [{"pattern": pattern, "message": message, **more}]


RULES = {
    "none": ({}, "\x1b[31ma\x1b[0m\nb\n", "\x1b[31ma\x1b[0m\nb"),
    "stripAnsi": ({"stripAnsi": True}, "\x1b[1;31ma\x1b[0m \x1b]8;;x\x07b", "a b"),
    "filterStderr": ({"filterStderr": True}, "stderr: a\nerr | b\nmy stderr: c", "a\nb\nmy stderr: c"),
    "replace an empty match once": ({"replace": [swap(r"\b", "|"), swap("$", ";")]}, "ab cd", "|ab| |cd|;"),
    "replace a group and a digit": ({"replace": [swap("(a)", "$10")]}, "a", "a0"),
    "a surrogate pair is one character": ({"dropPatterns": [r"\ud83d\udce6"]}, "📦 a\nb", "b"),
    "maxLines on short lines": (
        {"maxLines": 3, "headLines": 1, "tailLines": 1},
        "1\n2\n3\n4",
        "1\n[tersely: 2 lines omitted]\n4",
    ),
    "deduplicate short lines": ({"deduplicate": True}, "a\na\na", "a\n[tersely: line above repeated 2 more times]"),
    "replace every match": ({"replace": [swap("a", "b")]}, "aa\nca", "bb\ncb"),
    "replace heeds case": ({"replace": [swap("a", "b")]}, "Aa", "Ab"),
    "replace is chained": ({"replace": [swap("a", "b"), swap("b", "c")]}, "a", "c"),
    "replace is per line": ({"replace": [swap(r"a\sb", "x")]}, "a\nb", "a\nb"),
    "replace templates": ({"replace": [swap(r"(\d)(?<unit>s)", "$1|$&|$<unit>|$$|\\1")]}, "5s", "5|5s|s|$|\\1"),
    "replace an unset group": ({"replace": [swap("(a)|b", "[$1]")]}, "ab", "[a][]"),
    "matchOutput takes the first": ({"matchOutput": say("zzz") + say("^DONE", "one") + say("a")}, "a\ndone", "one"),
    "matchOutput unless": ({"matchOutput": say("done", unless="warn")}, "WARN\ndone", "WARN\ndone"),
    "dropPatterns ignore case": ({"dropPatterns": ["^get "]}, "GET a\nforget b", "forget b"),
    "includePatterns": ({"includePatterns": ["keep"]}, "a\nKeep\nb", "Keep"),
    "includePatterns without a match": ({"includePatterns": ["keep"]}, "a\nb", "a\nb"),
    "collapsePatterns": ({"collapsePatterns": ["^w"]}, "w1\nx\nw1\nx\nw2", "w1\nx\nx\nw2"),
    "truncateLineAt": ({"truncateLineAt": 5}, "🙂🙂🙂🙂🙂\n🙂🙂🙂🙂🙂🙂", "🙂🙂🙂🙂🙂\n🙂🙂..."),
    "deduplicate is off": ({}, f"{LONG[0] * 2}\n{LONG[0] * 2}", f"{LONG[0] * 2}\n{LONG[0] * 2}"),
    "deduplicate": (
        {"deduplicate": True},
        f"{LONG[0] * 2}\n{LONG[0] * 2}",
        f"{LONG[0] * 2}\n[tersely: line above repeated 1 more time]",
    ),
    "maxLines": (
        {"maxLines": 9, "headLines": 1, "tailLines": 2},
        "\n".join(LONG),
        "\n".join([LONG[0], "[tersely: 7 lines omitted]", *LONG[-2:]]),
    ),
    "maxLines not passed": ({"maxLines": 10, "headLines": 1, "tailLines": 1}, "\n".join(LONG), "\n".join(LONG)),
    "onEmpty": ({"dropPatterns": ["a"], "onEmpty": "nothing"}, "a\n \na", "nothing"),
    "onEmpty with output": ({"onEmpty": "nothing"}, "a", "a"),
    "dropBlocks": ({"dropBlocks": [{"start": "^usage", "end": r"^\S"}]}, "usage\n a\n b\nc\n d", "c\n d"),
    "leadPatterns": (
        {"leadPatterns": ["^run"], "dropPatterns": ["^ok"]},
        "run a\nok\nrun b\nrun c\nlog\nrun d\nok\nlog\nrun e",
        "run c\nlog\nlog\nrun e",
    ),
    "headingPatterns": (
        {"headingPatterns": [":$"], "dropPatterns": ["^ok"]},
        "a:\nok\nb:\nok\nlog\nc:\nok",
        "b:\nlog",
    ),
    "CRLF": ({"dropPatterns": ["^a$"]}, "a\r\nb\r\n", "b"),
}
ORDER = {
    "stripAnsi, filterStderr": ({"stripAnsi": True, "filterStderr": True}, "\x1b[31mstderr: a", "a"),
    "filterStderr, replace": ({"filterStderr": True, "replace": [swap("^a", "b")]}, "stderr: a", "b"),
    "replace, matchOutput": ({"replace": [swap("a", "b")], "matchOutput": say("b")}, "a", "fine"),
    "matchOutput ends it": (
        {"matchOutput": say("a", "a long word"), "dropPatterns": ["a"], "truncateLineAt": 5},
        "a",
        "a long word",
    ),
    "drop, include": ({"dropPatterns": ["a"], "includePatterns": ["a"]}, "a\nb", "b"),
    "collapse, truncate": ({"collapsePatterns": ["a"], "truncateLineAt": 4}, "aaaa1\naaaa2", "a...\na..."),
    "truncate, deduplicate": (
        {"truncateLineAt": 20, "deduplicate": True},
        repeated("a" * 30 + "{n}", 5),
        "a" * 17 + "...\n[tersely: line above repeated 4 more times]",
    ),
    "deduplicate, maxLines": (
        {"deduplicate": True, "maxLines": 2, "headLines": 1, "tailLines": 0},
        repeated(LONG[0], 9),
        f"{LONG[0]}\n[tersely: line above repeated 8 more times]",
    ),
}


@pytest.mark.parametrize(("rules", "text", "expected"), RULES.values(), ids=RULES)
def test_rule(rules, text, expected):
    assert run(text, rules) == expected


@pytest.mark.parametrize(("rules", "text", "expected"), ORDER.values(), ids=ORDER)
def test_order(rules, text, expected):
    assert run(text, rules) == expected


def test_head_and_tail_are_twenty_lines_by_default():
    lines = run(repeated("step number {n}", 100), {"maxLines": 50}).split("\n")
    assert lines[19:22] == ["step number 19", "[tersely: 60 lines omitted]", "step number 80"]


@pytest.mark.parametrize(
    "preserve",
    [{"errorPatterns": ["^VITAL"]}, {"summaryPatterns": ["^vital"]}, {"blocks": [{"start": "^vital", "end": "^line"}]}],
)
@pytest.mark.parametrize(
    "rules",
    [
        {"matchOutput": say(".")},
        {"dropPatterns": ["."]},
        {"dropBlocks": [{"start": "."}]},
        {"includePatterns": ["line 1"]},
        {"collapsePatterns": ["."]},
        {"truncateLineAt": 4},
        {"deduplicate": True},
        {"maxLines": 1, "headLines": 0, "tailLines": 0},
    ],
    ids=lambda rules: next(iter(rules)),
)
def test_preserved_lines_survive_every_rule(rules, preserve):
    vital = ["vital " * 20] * 2
    assert "\n".join(vital) in run("\n".join([*LONG, *vital, *LONG]), rules, preserve=preserve)


def test_preserved_lines_survive_the_engine(data_dir):
    filters = with_global(
        data_dir, spec(match={"commands": ["make"]}, preserve={"summaryPatterns": ["^step 15[0-4] "]})
    )
    text = rtk(repeated("step {n} of the build", 300), "make", filters=filters, enableGrouping=True).text
    assert "step 100 " not in text
    assert all(f"step {n} of" in text for n in range(150, 155))


def test_aggressive_rules_are_laid_over_the_others():
    rules, above = {"dropPatterns": ["^a"], "truncateLineAt": 9}, {"dropPatterns": ["^b"], "truncateLineAt": 4}
    assert run("a\nb\nccccc", rules, aggressive=above) == "b\nccccc"
    assert run("a\nb\nccccc", rules, aggressive=above, at_aggressive=True) == "c..."


@pytest.mark.parametrize("line", ["a" * 20_000, "a" * 257])
def test_replace_leaves_a_line_that_would_cost_too_much(line):
    assert run(line, {"replace": [swap("a*b|a", "x")]}) == line


def test_a_regex_that_backtracks_elsewhere_is_harmless():
    assert run("a" * 100_000 + "!", {"dropPatterns": ["^(a+)+$", "(a|aa)*b"]}).endswith("!")


NOISY = "acme 2.0\n" + repeated("fetching part {n} of the bundle", 20) + "built\n"


@pytest.mark.parametrize(
    ("match", "command", "applies"),
    [
        ({"commands": ["acme"]}, "cd x && sudo ./bin/acme build 2>&1 | tail -50", True),
        ({"commands": ["acme"]}, "acme-lint", False),
        ({"commands": ["acme"]}, "run acme", False),
        ({"commands": ["acme"]}, "acme build; other", False),
        ({"commands": ["acme"]}, "acme build; other | sort", False),
        ({"commands": ["acme"]}, "acme clean && acme build && echo done", True),
        ({"commands": ["acme"]}, None, False),
        ({"commands": ["^acme (build|b)"]}, "acme b -v", True),
        ({"commands": ["npx acme"]}, "npx acme", True),
        ({"commands": ["acme"], "patterns": [r"^ACME \d"]}, "acme", True),
        ({"commands": ["acme"], "patterns": [r"^ACME \d"]}, None, True),
        ({"commands": ["acme"], "patterns": [r"^ACME \d"]}, "other", False),
        ({"commands": ["acme"], "patterns": ["absent"]}, "acme", False),
        ({"commands": ["acme"], "unlessCommands": ["--list"]}, "acme --list", False),
        ({"patterns": ["^built"]}, "other", True),
        ({"patterns": ["^built"]}, "cat build.txt", False),
    ],
)
def test_match(data_dir, match, command, applies):
    filters = with_global(data_dir, spec(match=match, rules={"dropPatterns": ["^fetching"]}))
    assert ("fetching" not in rtk(NOISY, command, filters=filters).text) == applies


@pytest.mark.parametrize(
    ("output_type", "ending", "applies"),
    [
        ("test-pytest", "== 1 passed in 0.1s ==", True),
        ("test-failure", "== 1 passed in 0.1s ==", False),
        ("test-failure", "== 1 failed in 0.1s ==", True),
        ("error-traceback", "Traceback (most recent call last):", True),
        ("error-traceback", "== 1 failed in 0.1s ==", False),
    ],
)
def test_output_types(data_dir, output_type, ending, applies):
    filters = with_global(data_dir, spec(match={"outputTypes": [output_type]}, rules={"dropPatterns": ["^fetching"]}))
    assert (rtk(NOISY + ending, "pytest", filters=filters).filter_id == "acme") == applies
