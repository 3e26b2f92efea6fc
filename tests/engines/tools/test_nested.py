"""Results that hold several outputs, in the forms that Cline, Codex and the filesystem MCP server gave them."""

import json

import pytest

from support.conversations import Step, pytest_log, source_file
from support.rtk import sent
from tersely.engines import compress

LITE = {"autoTriggerTokens": 0}
RTK = {"defaultMode": "rtk"}
LOG, SOURCE = pytest_log(), source_file(60)
SAVED_LOG = pytest_log(40).replace("case", "saved")


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def test_each_of_clines_commands_is_treated_as_its_own():
    results = [
        {
            "query": "pytest -v",
            "result": f"[Command exited with code 1]\n{LOG}",
            "error": "It failed",
            "success": False,
        },
        {"query": "cat last-run", "result": SAVED_LOG, "success": True},
    ]
    (text,) = sent([Step("run_commands", {"commands": ["pytest -v", "cat last-run"]}, compact(results))], RTK)
    assert text.startswith(
        "query: pytest -v\nerror: It failed\nsuccess: false\nresult:\n[Command exited with code 1]\n"
    )
    assert "test_case_7 PASSED" not in text and "150 passed" in text
    assert text.endswith(f"\nquery: cat last-run\nsuccess: true\nresult:\n{SAVED_LOG}")


def test_clines_reads_keep_every_number_and_a_reread_points_at_its_own_file():
    def files(**texts):
        padded = {
            path: "\n".join(f"{n:3} | {line}" for n, line in enumerate(text.splitlines(), 1))
            for path, text in texts.items()
        }
        results = [{"query": path, "result": text, "success": True} for path, text in padded.items()]
        return Step("read_files", {"files": [{"path": path} for path in texts]}, compact(results))

    first, again = sent([files(a=source_file(60, "other"), b=SOURCE), files(b=SOURCE)], LITE)
    assert first.endswith("\n".join(f"{n} | {line}" for n, line in enumerate(SOURCE.splitlines(), 1)))
    assert "\n[tersely: lines 2-59 as in read of b:1-60 above]\n" in again


def result(output):
    return {
        "chunk_id": "4f64c3",
        "wall_time_seconds": 7e-06,
        "exit_code": 0,
        "original_token_count": 9,
        "output": output,
    }


def code_mode(script, *printed):
    call = {"id": "c", "type": "custom", "custom": {"name": "exec", "input": script}}
    parts = [
        "Script completed\nWall time 0.1 seconds\nOutput:\n",
        *[p if isinstance(p, str) else compact(p) for p in printed],
    ]
    message = {"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": part} for part in parts]}
    content = compress([{"role": "assistant", "tool_calls": [call]}, message], RTK).messages[1]["content"]
    return "\n".join(part["text"] for part in content[1:])


TESTS, CAT = 'tools.exec_command({cmd: "pytest -v"})', "tools.exec_command({cmd: 'cat last-run', workdir: '/w'})"
RAN, READ = result(LOG), result(SAVED_LOG)
SETTLED = [{"status": "fulfilled", "value": each} for each in (RAN, READ)]


@pytest.mark.parametrize(
    "script, printed",
    [
        (f"text(await Promise.all([{TESTS}, {CAT}]))", [[RAN, READ]]),
        (
            f"const r = await Promise.allSettled([{TESTS}, {CAT}]);\nr.forEach((x, i) => text({{i, ...x}}))",
            [{"i": i, **each} for i, each in enumerate(SETTLED)],
        ),
        ('for (const cmd of ["pytest -v", "cat last-run"]) { text(await tools.exec_command({cmd})); }', [RAN, READ]),
        (
            'const r = await Promise.allSettled(["pytest -v", `cat last-run`].map(c => tools.exec_command({cmd: c})));'
            "text(JSON.stringify(r, null, 2))",
            [json.dumps(SETTLED, indent=2)],
        ),
        (f"const a = await {TESTS}; // first\nconst b = await {CAT}; text(a); text(b)", [RAN, READ]),
        (
            f'text(await tools.apply_patch("*** Begin Patch"));\ntext(await {TESTS}); text(await {CAT})',
            ["{}", RAN, READ],
        ),
    ],
)
def test_each_command_of_a_script_is_treated_as_its_own(script, printed):
    text = code_mode(script, *printed)
    assert "test_case_7 PASSED" not in text and "150 passed" in text
    assert SAVED_LOG in text and text.count("Exit code 0\n") == 2 and "chunk_id" not in text


@pytest.mark.parametrize(
    "script, printed",
    [
        (f"const [a, b] = await Promise.all([{TESTS}, {CAT}]); text({{b, a}})", [{"b": READ, "a": RAN}]),
        (f"const r = await Promise.all([{TESTS}, {CAT}]); text(r[1])", [READ]),
        (f"text((await Promise.all([{TESTS}, {CAT}])).reverse())", [[READ, RAN]]),
        (f"await {TESTS}\ntext(await {CAT})", [READ]),
        (f"const a = await {TESTS}; text(await {CAT}); text(a)", [READ, RAN]),
        (f"const a = await {TESTS}; const b = await {CAT}; text(a.exit_code); text(b)", ["0", READ]),
        (f"text(await {TESTS}); text(await {CAT})", [compact(RAN)[:90] + "…9 tokens truncated…", READ]),
        ('const f = "last-run"; text(await tools.exec_command({cmd: `cat ${f}`}))', [READ]),
    ],
)
def test_a_read_stays_exact_where_the_order_of_results_is_in_doubt(script, printed):
    assert SAVED_LOG in code_mode(script, *printed)


def test_json_that_a_script_prints_as_a_commands_output_is_the_commands_own():
    assert code_mode(f"text((await {CAT}).output)", READ) == compact(READ)


TREE = [{"name": f"field{n}.ts", "type": "file"} for n in range(4)]
PATHS = [f"/home/dev/shop/src/forms/field{n}.ts" for n in range(8)]
MANIFEST = json.dumps({"name": "shop", "scripts": {"test": "jest", "build": "tsc"}, "private": True}, indent=2) + "\n"


@pytest.mark.parametrize(
    "tool, content, expected",
    [
        ("directory_tree", json.dumps(TREE, indent=2), compact(TREE)),
        (
            "search_files",
            "\n".join(PATHS),
            "/home/dev/shop/src/forms/:\n" + "".join(f"field{n}.ts\n" for n in range(8)),
        ),
        ("read_text_file", MANIFEST, MANIFEST),
    ],
)
def test_an_mcp_servers_structured_result_is_unescaped_and_a_file_stays_exact(tool, content, expected):
    step = Step(f"mcp__fs__{tool}", {"path": "/home/dev/shop/x"}, compact({"content": content}))
    assert sent([step], LITE) == [f"content:\n{expected}"]


def test_an_mcp_result_in_code_mode_gives_its_text_once():
    printed = {"content": [{"type": "text", "text": SOURCE}], "structuredContent": {"content": SOURCE}}
    assert code_mode('text(await tools.mcp__fs__read_text_file({path: "a.py"}))', printed) == (
        f"content[0].type: text\ncontent[0].text:\n{SOURCE}\nstructuredContent.content: the same as content[0].text\n"
    )
