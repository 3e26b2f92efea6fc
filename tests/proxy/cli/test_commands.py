"""The commands that work on the store and the filters."""

import asyncio
import json
import re

import pytest
from click.testing import CliRunner

from support.conversations import chat_body, pytest_log
from support.servers import free_port
from support.stores import WIDGET_FILTER, WIDGET_OUTPUT, obey_file_modes, read_only, run_tersely, suite
from tersely.proxy.cli import main

RETAINING = {"TERSELY_COMPRESSION": '{"rtkConfig": {"rawOutputRetention": "always"}}'}


def tersely(*arguments, code=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def test_compress_reads_a_file_or_standard_input_and_makes_no_store(tmp_path, data_dir):
    (tmp_path / "log").write_text(pytest_log())
    result = tersely("compress", "--command", "pytest -v", input=pytest_log())
    assert "150 passed" in result.stdout
    assert "PASSED" not in result.stdout
    assert result.stderr.startswith("test-pytest: ")
    assert tersely("compress", "--command", "pytest -v", tmp_path / "log").stdout == result.stdout
    assert "PASSED" in tersely("compress", "--command", "pytest", "--intensity", "minimal", tmp_path / "log").stdout
    for arguments in (["config"], ["stats"], ["combos"], ["filters", "list"]):
        tersely(*arguments)
    assert not data_dir.exists()


@pytest.mark.parametrize("content", [b"", b"caf\xe9\r\n\0" * 20])
def test_compress_keeps_the_bytes_of_a_file_that_was_read(content):
    assert tersely("compress", "--command", "cat notes", input=content).stdout_bytes == content


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_compress_names_utf_16(encoding):
    result = tersely("compress", input=f"\ufeff{pytest_log()}".encode(encoding), code=1)
    assert (result.stdout, "UTF-16" in result.stderr) == ("", True)


def test_compress_in_a_read_only_data_folder_uses_what_is_saved_there(tmp_path, data_dir):
    (tmp_path / "widget.toml").write_text(WIDGET_FILTER)
    tersely("filters", "import", tmp_path / "widget.toml")
    with read_only(data_dir):
        how = {"env": RETAINING, "input": WIDGET_OUTPUT, "preexec_fn": obey_file_modes}
        result = run_tersely(data_dir, "compress", "--command", "widget", **how)
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "done")
    assert "tersely raw" not in result.stdout
    assert "not retained" in result.stderr


def test_raw_prints_what_compress_retained():
    shortened = tersely("compress", "--command", "pytest -v", input=pytest_log(), env=RETAINING).stdout
    raw_id = re.search(r"tersely raw (\w{24})", shortened)[1]
    assert tersely("raw", raw_id).stdout == pytest_log()
    tersely("raw", "--purge")
    assert "nothing is retained" in tersely("raw", raw_id, code=1).stderr
    assert "24 hex digits" in tersely("raw", "nonsense", code=2).stderr


def test_filters_import(tmp_path, data_dir):
    file = tmp_path / "widget.toml"
    file.write_text(WIDGET_FILTER.replace('expected = "done"', 'expected = "other"'))
    assert "FAILED widget: drops polishing" in tersely("filters", "import", file, code=1).stderr
    file.write_text(WIDGET_FILTER, encoding="utf-8-sig", newline="\r\n")
    assert tersely("filters", "import", "--validate", file).stdout == "valid: widget\n"
    assert not data_dir.exists()
    tersely("filters", "import", file)
    assert "overwrite" in tersely("filters", "import", file, code=1).stderr
    tersely("filters", "import", "--overwrite", file)
    assert re.search(r"widget +\w+ +global", tersely("filters", "list").stdout)


def test_a_new_project_filter_loads_once_trusted_and_is_verified(tmp_path):
    def loaded():
        listed = json.loads(tersely("filters", "list", "--json", "--project", tmp_path).stdout)
        return "fetcher" in [each["id"] for each in listed["filters"]]

    tersely("filters", "new", "fetcher", "--project", tmp_path)
    assert "exists already" in tersely("filters", "new", "fetcher", "--project", tmp_path, code=1).stderr
    assert "id" in tersely("filters", "new", "Not Kebab", code=1).stderr
    assert not loaded()
    tersely("filters", "trust", tmp_path)
    assert loaded()
    file = tmp_path / ".rtk" / "filters" / "fetcher.json"
    file.write_text(file.read_text().replace('"Done"', '"Other"'))
    assert not loaded()
    tersely("filters", "trust", tmp_path)
    verdict = json.loads(tersely("filters", "verify", "--json", "--project", tmp_path, code=1).stdout)
    assert [each["filterId"] for each in verdict["outcomes"] if not each["passed"]] == ["fetcher"]


def test_combos():
    tersely("combos", "set", "mine", "--engine", "rtk", "--intensity", "aggressive", "--target", "=gpt-5.5")
    shown = tersely("combos", "show", "mine").stdout
    assert json.loads(shown) == {
        "combo": "mine",
        "routing": {"targets": [{"model": "gpt-5.5"}]},
        "compression": {"engine": "rtk", "intensity": "aggressive"},
    }
    tersely("combos", "set", "copy", "--from", "-", input=shown)
    assert "no upstream is named" in tersely("combos", "set", "x", "--target", "nowhere", code=1).stderr
    tersely("combos", "delete", "mine")
    assert [line.split()[:2] for line in tersely("combos").stdout.splitlines()[1:]] == [["copy", "default=gpt-5.5"]]
    assert "no combo named" in tersely("combos", "delete", "mine", code=1).stderr


async def test_stats_prints_what_the_api_returns(proxy):
    assert "No requests" in (await asyncio.to_thread(tersely, "stats")).stdout
    await proxy.post("/v1/chat/completions", chat_body([suite(1)], model="[bold]x"), {"x-tersely-compression": "rtk"})
    report = await proxy.api("GET", "/analytics/compression?since=7d")
    assert (
        json.loads((await asyncio.to_thread(tersely, "stats", "--since", "7d", "--json", "--time-zone", "UTC")).stdout)
        == report
    )
    text = (await asyncio.to_thread(tersely, "stats")).stdout
    assert f"Tokens removed   {report['totalTokensSaved']:,} of" in text
    assert "unknown; 1 of the requests left out, as no price is known for [bold]x" in text
    assert re.search(r"^\[bold\]x +1 ", text, re.MULTILINE)


async def test_doctor_on_a_working_set_up(proxy, upstream):
    env = {"OPENAI_BASE_URL": f"{proxy.url}/v1", "OPENAI_API_KEY": "secret", "TERSELY_PROT": "1"}
    env["TERSELY_COMPRESSION"] = '{"rtkConfig": {"disabledFilters": ["pytset", "read-gutter"]}}'
    flags = "--port", proxy.url.rpartition(":")[2], "--upstream", f"{upstream.url}/v1"
    text = (await asyncio.to_thread(tersely, "doctor", *flags, env=env)).stdout
    checks = ["settings", "store", "filters", "upstream", "proxy", "shell"]
    assert re.findall(r"^ok +(\w+)", text, re.MULTILINE) == checks
    assert "TERSELY_PROT is set" in text
    assert "no filter 'pytset'; did you mean test-pytest?" in text
    assert "read-gutter" not in text
    assert "Authorization" not in upstream.last.headers


def test_doctor_on_a_broken_one(data_dir):
    data_dir.write_text("a file is in the way")
    port = free_port()
    url = f"http://127.0.0.1:{port}/v1"
    text = tersely("doctor", "--port", port, "--upstream", url, env={"OPENAI_BASE_URL": url}, code=1).stdout
    assert re.findall(r"^FAIL +(\w+)", text, re.MULTILINE) == ["store", "upstream", "shell"]


@pytest.mark.parametrize(("name", "path", "told"), [("OPENAI", "", "must end"), ("ANTHROPIC", "/v1", "must not end")])
def test_doctor_on_a_base_url_with_the_wrong_path(name, path, told):
    url = f"http://127.0.0.1:{(port := free_port())}"
    text = tersely("doctor", "--port", port, "--upstream", url, env={f"{name}_BASE_URL": url + path}, code=1).stdout
    assert f"{name}_BASE_URL {told} in /v1" in text


async def test_a_new_result_is_retained_again_after_a_purge(proxy, upstream):
    await proxy.configure(defaultMode="rtk", rtkConfig={"rawOutputRetention": "always"})
    for _ in range(2):
        await asyncio.to_thread(tersely, "raw", "--purge")
        await proxy.post("/v1/chat/completions", chat_body([suite(1)]))
        raw_id = re.search(r"tersely raw (\w{24})", upstream.last.body.decode())[1]
        assert (await asyncio.to_thread(tersely, "raw", raw_id)).stdout == suite(1).output
