"""Where filters come from: precedence, trust, diagnostics, and the verify gate."""

import hashlib
import json

import pytest
from click.testing import CliRunner

from support.rtk import captured, repeated, rtk, spec, with_global, write
from tersely.config.errors import InvalidInput
from tersely.filters import Catalogue, builtin, load_filters, loading, trust_project, verify
from tersely.filters.filter import Filter
from tersely.filters.schema import FilterSpec
from tersely.proxy.cli import compress

TOML = 'schema_version = 1\n[filters.from-toml]\nmatch_command = "acme"\n'
TEXT = repeated("step {n} of the build", 10)
FILES = {"filters.toml": TOML, "filters.json": [spec("from-json")], "filters/one.json": spec("from-folder")}


def custom(filters):
    return [item.id for item in filters.filters if not item.builtin]


@pytest.fixture
def project(tmp_path):
    for name, content in FILES.items():
        write(tmp_path / "app" / ".rtk" / name, content)
    return tmp_path / "app"


def test_project_comes_before_global_and_toml_before_json(project, data_dir):
    write(data_dir / "rtk" / "filters.json", spec("from-global", priority=100))
    filters = load_filters(data_dir, project, trust=True)
    assert custom(filters) == ["from-toml", "from-json", "from-folder", "from-global"]
    assert rtk(TEXT, "acme", filters=filters).filter_id == "from-toml"


def test_higher_priority_comes_first_within_a_source(data_dir):
    filters = with_global(data_dir, [spec("low", priority=10), spec("usual"), spec("high", priority=90)])
    assert custom(filters) == ["high", "usual", "low"]
    assert rtk(TEXT, "acme", filters=filters).filter_id == "high"


def test_a_custom_filter_comes_before_a_built_in(data_dir):
    filters = with_global(data_dir, spec(match={"commands": ["pytest"]}, priority=0))
    assert rtk(captured("test-pytest/pytest-9.2.0-verbose-pass"), "pytest", filters=filters).filter_id == "acme"


def test_a_custom_filter_replaces_the_built_in_of_its_id(data_dir):
    filters = with_global(data_dir, spec("test-pytest"))
    text = captured("test-pytest/pytest-9.2.0-verbose-pass")
    assert rtk(text, "pytest", filters=filters).text == text


def test_there_is_no_project_by_default(project, monkeypatch):
    trust_project(project)
    monkeypatch.chdir(project)
    assert custom(load_filters()) == []


def test_an_untrusted_project_loads_nothing_and_says_why(project):
    filters = load_filters(None, project)
    assert custom(filters) == []
    assert ["tersely filters trust" in problem.message for problem in filters.diagnostics] == [True] * 3


@pytest.mark.parametrize("edited", FILES)
def test_trust_ends_for_the_file_that_changes(project, edited):
    trust_project(project)
    assert len(custom(load_filters(None, project))) == 3
    path = project / ".rtk" / edited
    write(path, path.read_text() + "\n")
    filters = load_filters(None, project)
    assert len(custom(filters)) == 2 and [problem.path for problem in filters.diagnostics] == [str(path)]


@pytest.mark.parametrize(
    ("key", "name", "loaded"),
    [
        ("filtersSha256", "filters.json", ["from-json"]),
        ("filtersTomlSha256", "filters.toml", ["from-toml"]),
        ("filtersSha256", "filters.toml", []),
    ],
)
def test_each_key_of_trust_json_counts_on_its_own(project, key, name, loaded):
    write(project / ".rtk" / "trust.json", {key: hashlib.sha256((project / ".rtk" / name).read_bytes()).hexdigest()})
    assert custom(load_filters(None, project)) == loaded


@pytest.mark.parametrize("record", ["{", "[]", '{"filtersSha256": true, "filterFilesSha256": 1}', b"\xff"])
def test_a_broken_trust_file_trusts_nothing(project, record):
    write(project / ".rtk" / "trust.json", record)
    filters = load_filters(None, project)
    assert custom(filters) == [] and filters.diagnostics


def test_an_edit_changes_the_stamps_that_prompt_a_reload(project, data_dir):
    seen = [loading.file_stamps(data_dir, project)]
    for change in (
        lambda: write(data_dir / "rtk" / "filters" / "new.json", spec()),
        lambda: write(project / ".rtk" / "filters.toml", TOML + "\n"),
        lambda: trust_project(project),
    ):
        change()
        assert loading.file_stamps(data_dir, project) not in seen
        seen.append(loading.file_stamps(data_dir, project))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (spec("Bad Id"), "filter Bad Id: id: "),
        (spec(match={}), "filter acme: match: one of"),
        (spec(priority=101), "filter acme: priority: "),
        (spec(category="other"), "filter acme: category: "),
        (spec(rules={"dropPattern": []}), "filter acme: rules.dropPattern: unknown key"),
        (spec(rules={"dropPatterns": ["a", "(?<=a)b"]}), "filter acme: rules.dropPatterns.1: invalid regex"),
        (spec(match={"commands": ["\\Qacme"]}), "filter acme: invalid regex"),
        ("text", "filter 1: "),
    ],
)
def test_a_bad_filter_is_skipped_and_named(data_dir, bad, cause):
    filters = with_global(data_dir, [bad, spec("good")])
    (problem,) = filters.diagnostics
    assert custom(filters) == ["good"]
    assert problem.path.endswith("filters.json") and problem.level == "error" and cause in problem.message
    assert not verify(filters).passed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"id": ', "invalid JSON"),
        ("", "invalid JSON"),
        (json.dumps(spec()).encode("utf-16"), "not UTF-8"),
        pytest.param(" " * (1 << 20) + "[]", "1 MiB", id="too large"),
    ],
)
def test_a_bad_file_is_skipped_and_named(data_dir, content, cause):
    assert cause in with_global(data_dir, content).diagnostics[0].message


@pytest.mark.parametrize(
    ("name", "text"), [("filters.toml", TOML), ("filters/ACME.JSON", json.dumps(spec(), indent=1))]
)
def test_a_file_as_windows_saves_it_loads(data_dir, name, text):
    filters = with_global(data_dir, text.replace("\n", "\r\n").encode("utf-8-sig"), name)
    assert len(custom(filters)) == 1 and not filters.diagnostics


def test_a_bad_built_in_is_fatal(tmp_path, monkeypatch):
    write(tmp_path / "build" / "bad.json", spec(match={}))
    monkeypatch.setattr(builtin, "_BUILTIN_FOLDER", tmp_path)
    with pytest.raises(ValueError, match="must be non-empty"):
        builtin.builtin_catalogue.__wrapped__()


def test_trusting_an_empty_project_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="no filter files"):
        trust_project(tmp_path)


def test_the_built_ins_pass_the_gate():
    verdict = verify(load_filters())
    assert [outcome for outcome in verdict.outcomes if not outcome.passed] == []
    assert (verdict.passed, verdict.diagnostics, verdict.filters_without_tests) == (True, [], [])


def test_built_ins_use_no_rule_that_could_write_a_verdict_or_cut_an_unknown_line():
    allowed = {"replace", "drop_patterns", "drop_blocks", "lead_patterns", "heading_patterns", "collapse_patterns"}
    allowed |= {"drop_within", "pass_patterns", "pass_count", "bulk_patterns", "routine_patterns"}
    for item in load_filters().filters:
        for rules in filter(None, (item.spec.rules, item.spec.aggressive)):
            assert rules.model_fields_set <= allowed, item.id


def gate(source, **fields):
    return verify(Catalogue([Filter(FilterSpec.parse(spec(**fields)), source, "acme.json")]))


def test_the_gate_reports_each_inline_test():
    tests = [{"name": "good", "input": "a\nb\n", "expected": "b\n\n"}, {"name": "bad", "input": "c", "expected": "d"}]
    assert gate("global", rules={"dropPatterns": ["a"]}, tests=tests).model_dump() == {
        "passed": False,
        "outcomes": [
            {"filterId": "acme", "testName": "good", "passed": True, "actual": "b", "expected": "b"},
            {"filterId": "acme", "testName": "bad", "passed": False, "actual": "c", "expected": "d"},
        ],
        "filtersWithoutTests": [],
        "diagnostics": [],
    }


def test_the_gate_lists_filters_without_tests():
    verdict = gate("global")
    assert verdict.passed and verdict.filters_without_tests == ["acme"]


def test_the_gate_warns_of_a_custom_filter_that_loses_an_error():
    tests = [{"name": "t", "input": "error: no disk\ndone", "expected": "error: no disk\ndone"}]
    verdict = gate("global", aggressive={"dropPatterns": ["disk"]}, tests=tests)
    (problem,) = verdict.diagnostics
    assert verdict.passed and problem.level == "warning" and "'error: no disk' at aggressive" in problem.message


@pytest.mark.parametrize(
    ("command", "warns"),
    [("acme build", False), ("cd x && uv run bin/acme", False), (None, False), ("acne", True), ("acme --json", True)],
)
def test_the_gate_warns_of_a_test_whose_command_would_not_pick_the_filter(command, warns):
    tests = [{"name": "t", "command": command, "input": "a", "expected": "a"}]
    verdict = gate("global", match={"commands": ["acme"], "unlessCommands": ["--json"]}, tests=tests)
    assert verdict.passed and ["would not be given" in found.message for found in verdict.diagnostics] == [True] * warns


def test_the_gate_fails_a_built_in_with_a_bad_regex():
    unchecked = FilterSpec.model_validate(spec(rules={"dropPatterns": ["("]}), context="unchecked")
    assert not verify(Catalogue([Filter(unchecked, "builtin", "acme.json")])).passed


@pytest.mark.parametrize(
    ("variables", "used"),
    [
        ({}, "generic-output"),
        ({"TERSELY_COMPRESSION": '{"rtkConfig": {"trustProjectFilters": true}}'}, "from-toml"),
        ({"TERSELY_RTK_TRUST_PROJECT_FILTERS": "1"}, "from-toml"),
        ({"OMNIROUTE_RTK_TRUST_PROJECT_FILTERS": "1"}, "from-toml"),
        ({"TERSELY_RTK_TRUST_PROJECT_FILTERS": "0"}, "generic-output"),
    ],
)
def test_a_setting_or_a_variable_waives_trust(project, variables, used):
    arguments = ["--command", "acme", "--project", str(project)]
    assert f"{used}: " in CliRunner().invoke(compress.command, arguments, input=TEXT, env=variables).stderr
