"""The RTK TOML schema, version 1: its rules, what it rejects, and import."""

import hashlib
import stat

import pytest

from support.rtk import repeated, rtk, with_global
from tersely.config.errors import InvalidInput
from tersely.filters import install_toml, load_filters, validate_toml, verify
from tersely.filters.lines import joined
from tersely.filters.toml_v1 import TomlFile

HEAD = 'schema_version = 1\n[filters.acme]\nmatch_command = "^acme"\n'
TEST = '[[tests.acme]]\nname = "drops"\ninput = "noise\\nkept\\n"\nexpected = "kept\\n"\n'
GOOD = f'{HEAD}strip_lines_matching = ["^noise"]\n{TEST}'
FIVE = "1\n2\n3\n4\n5\n"

RULES = [
    ("strip_ansi = true", "\x1b[31ma\x1b[0m", "a"),
    ("replace = [{pattern = '\\s*$', replacement = ';'}]", "a\nb  ", "a;\nb;"),
    ("filter_stderr = true", "stderr: a", "stderr: a"),
    ('replace = [{pattern = "a", replacement = "b"}, {pattern = "b", replacement = "c"}]', "aAa", "cAc"),
    ("replace = [{pattern = '(a)(?P<n>b)', replacement = '$1-${1}x-$n-${n}x-$$-$1x-$&'}]", "ab", "a-ax-b-bx-$--$&"),
    pytest.param(f"replace = [{{pattern = 'a', replacement = '${'9' * 5000}'}}]", "ab", "b", id="no such group"),
    ('match_output = [{pattern = "^b", message = "hit"}]', "a\nb", "a\nb"),
    ('match_output = [{pattern = "(?m)^b", message = "hit"}]', "a\nb", "hit"),
    ('match_output = [{pattern = "a", message = "1", unless = "b"}, {pattern = "a", message = "2"}]', "a\nb", "2"),
    ('strip_lines_matching = ["^a"]', "a\nA", "A"),
    ('strip_lines_matching = ["(?i)^a"]', "a\nA\nb", "b"),
    ('keep_lines_matching = ["a", "c"]', "a\nb\nc", "a\nc"),
    ('keep_lines_matching = ["z"]', "a\nb", ""),
    ("truncate_lines_at = 5", "ééééé\néééééé", "ééééé\néé..."),
    ("truncate_lines_at = 2", "abc\nab", "...\nab"),
    ("head_lines = 2", FIVE, "1\n2\n... (3 lines omitted)"),
    ("tail_lines = 2", FIVE, "... (3 lines omitted)\n4\n5"),
    ("head_lines = 1\ntail_lines = 2", FIVE, "1\n... (2 lines omitted)\n4\n5"),
    ("head_lines = 3\ntail_lines = 2", FIVE, "1\n2\n3\n4\n5"),
    ("head_lines = 0", FIVE, "... (5 lines omitted)"),
    ("max_lines = 5", FIVE, "1\n2\n3\n4\n5"),
    ("max_lines = 2", FIVE, "1\n2\n... (3 lines truncated)"),
    ("max_lines = 0", FIVE, "... (5 lines truncated)"),
    ('on_empty = "none"', " \n", "none"),
    # In order:
    ('strip_ansi = true\nreplace = [{pattern = "^a", replacement = "b"}]', "\x1b[1ma", "b"),
    ('replace = [{pattern = "a", replacement = "b"}]\nmatch_output = [{pattern = "b", message = "hit"}]', "a", "hit"),
    ('match_output = [{pattern = "a", message = "a hit"}]\nstrip_lines_matching = ["a"]', "a", "a hit"),
    ('keep_lines_matching = ["z$"]\ntruncate_lines_at = 4', "abcdz\nb", "a..."),
    ("truncate_lines_at = 4\nhead_lines = 1", FIVE, "1\n... (4 lines omitted)"),
    ("head_lines = 1\ntail_lines = 2\nmax_lines = 2", FIVE, "1\n... (2 lines omitted)\n... (2 lines truncated)"),
    ('keep_lines_matching = ["z"]\non_empty = "none"', "a", "none"),
]


@pytest.mark.parametrize(("rules", "text", "expected"), RULES)
def test_rules(rules, text, expected):
    (item,) = TomlFile.read(HEAD + rules).loaded("global", "filters.toml")
    assert joined(item.run(text)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(GOOD + "#" * (1 << 20), "1 MiB", id="too large"),
        ("[filters", "invalid TOML"),
        (GOOD.replace("= 1", "= 2"), "schema_version"),
        (GOOD.replace("= 1", "= true"), "schema_version"),
        ("schema_version = 1\n[filters.acme]\n", "filters.acme.match_command"),
        (HEAD + "colour = 1", "filters.acme.colour: unknown key"),
        (HEAD + "max_lines = -1", "filters.acme.max_lines"),
        (HEAD + 'strip_lines_matching = ["("]', "filters.acme.strip_lines_matching.0: invalid regex"),
        (HEAD + "strip_lines_matching = ['(a)\\1']", "no backreferences"),
        (HEAD + 'strip_lines_matching = ["(a{999}){999}"]', "invalid regex"),
        (HEAD + 'strip_lines_matching = ["a"]\nkeep_lines_matching = ["b"]', "cannot be used together"),
        (GOOD.replace("tests.acme", "tests.other"), "tests.other"),
        pytest.param("a = " + "[" * 5000, "invalid TOML", id="deep"),
        pytest.param("a = " + "9" * 5000, "invalid TOML", id="long number"),
    ],
)
def test_rejected(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        validate_toml(content)


def test_validate_reports_and_writes_nothing(data_dir):
    content = f'{GOOD}[filters.Other_one]\nmatch_command = "other"\nfilter_stderr = true\n'
    report = validate_toml(content)
    assert report.passed and report.sha256 == hashlib.sha256(content.encode()).hexdigest()
    assert [item.id for item in report.filters] == ["acme", "Other_one"]
    assert report.filters_without_tests == ["Other_one"]
    assert "filter_stderr" in report.warnings[0]
    assert not data_dir.exists()


def test_a_file_whose_tests_fail_is_neither_installed_nor_loaded(data_dir):
    failing = GOOD.replace("^noise", "^other")
    assert not validate_toml(failing).passed
    with pytest.raises(InvalidInput, match="'drops' of filter acme fails"):
        install_toml(failing, data_dir)
    assert not data_dir.exists()
    filters = with_global(data_dir, failing, "filters.toml")
    assert "acme" not in filters.by_id and "'drops' fails" in filters.diagnostics[0].message


def test_install_is_private_and_replaces_only_on_request_with_a_backup(data_dir):
    path = data_dir / "rtk" / "filters.toml"
    assert install_toml(GOOD, data_dir).backup_created is False
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert load_filters(data_dir).by_id["acme"].source == "global"
    with pytest.raises(InvalidInput, match="overwrite"):
        install_toml(HEAD, data_dir)
    assert path.read_text() == GOOD
    assert install_toml(HEAD, data_dir, overwrite=True).backup_created
    assert {file.name: file.read_text() for file in path.parent.iterdir()} == {
        "filters.toml": HEAD,
        "filters.toml.bak": GOOD,
    }


@pytest.mark.parametrize(("command", "applies"), [("cd x && acme build", True), ("ACME", False), ("x acme", False)])
def test_match_command_heeds_case(data_dir, command, applies):
    result = rtk(
        repeated("noise number {n}", 30) + "kept\n", command, filters=with_global(data_dir, GOOD, "filters.toml")
    )
    assert result.text.startswith("kept\n[tersely: 30 lines omitted by the user's filter `acme`") == applies


MAKE = '[filters.make]\nmatch_command = "^make\\\\b"\ntruncate_lines_at = 60\n'
STEPS = repeated("INFO step {n} is done", 90)
FAILURE = f"cart.c:3:1: error: expected ';' before {'x' * 80}\nmake: *** [Makefile:8: cart.o] Error 1\n"


def test_a_single_filters_file_needs_no_version():
    assert validate_toml(GOOD.replace("schema_version = 1", "")).schema_version == 1


@pytest.mark.parametrize("limit", ["max_lines = 20", "head_lines = 20", "tail_lines = 5", "max_lines = 0"])
def test_limits_spare_a_failure(data_dir, limit):
    filters = with_global(data_dir, MAKE + limit, "filters.toml")
    text = rtk(STEPS + FAILURE + STEPS, "make", filters=filters).text
    assert FAILURE in text and "step 40 " not in text and "routine" not in text
    assert rtk(STEPS, "make", exit_code=2, filters=filters).text == STEPS


@pytest.mark.parametrize(
    ("name", "command", "shadowed"),
    [
        ("make", r"^make\b", "make"),
        ("mvn-build", r"^mvn\s+(compile|package)\b", "maven"),
        ("lock", r"^(poetry\s+lock|uv\s+sync)\b", "poetry-install, uv-sync"),
        ("df", "^acme", "df"),
        ("acme", "^acme build", None),
    ],
)
def test_import_and_verify_name_the_built_ins_that_a_filter_shadows(data_dir, name, command, shadowed):
    content = f"[filters.{name}]\nmatch_command = '{command}'\n"
    verdict = verify(with_global(data_dir, content, "filters.toml"))
    said = [*validate_toml(content).warnings, *(found.message for found in verdict.diagnostics)]
    assert verdict.passed and len(said) == 2 * bool(shadowed)
    assert all(message.endswith(f"runs in place of the built-in {shadowed}") for message in said)
