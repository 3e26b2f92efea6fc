"""With a stand-in for Claude Code that sends one result, and logs it with the signed reply."""

import asyncio
import json

import pytest

from support.wrapping import GOLDEN

CLAUDE = f"""
from pathlib import Path
given = sys.argv[2]
settings = json.loads(given if given.startswith("{{") else open(given).read())
print(settings.get("model"), sys.argv[3:])
call = {{"type": "tool_use", "id": "1", "name": "Bash", "input": {{"command": "pytest -v"}}}}
result = {{"type": "tool_result", "tool_use_id": "1", "content": open({str(GOLDEN)!r}).read()}}
messages = [{{"role": "assistant", "content": [call]}}, {{"role": "user", "content": [result]}}]
url, body = settings["env"]["ANTHROPIC_BASE_URL"] + "/v1/messages", {{"model": "m", "messages": messages}}
for _ in range(2):  # by the second reply, the first has been noted
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), {{"anthropic-version": "1"}})).read()
result["content"] += os.environ.get("ADDED", "")
messages.append({{"role": "assistant", "content": [{{"type": "thinking", "signature": "s"}}]}})
folder = Path.home() / ".claude/projects" / re.sub("[^a-zA-Z0-9]", "-", os.getcwd())
(folder / "the-id/subagents").mkdir(parents=True, exist_ok=True)
for name in ("the-id.jsonl", "the-id/subagents/agent-1.jsonl"):
    (folder / name).write_text("".join(json.dumps({{"type": m["role"], "message": m}}) + "\\n" for m in messages))
if os.environ.get("KILL"):
    os.kill(os.getppid(), 9)
"""


@pytest.fixture(autouse=True)
def _claude(machine, upstream):
    machine.write({".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": upstream.url}}})
    machine.install("claude", CLAUDE)
    machine.env["TERSELY_COMPRESSION"] = '{"defaultMode": "rtk"}'


def logged(machine):
    logs = machine.home.glob(".claude/projects/**/*.jsonl")
    return [json.loads(log.read_text().splitlines()[1])["message"]["content"][0]["content"] for log in logs]


def sent(upstream):
    return upstream.last.json["messages"][1]["content"][0]["content"]


def notes(machine):
    return [*machine.home.glob("data/claude/sent-*")]


async def test_the_logs_get_what_was_sent(machine, upstream):
    code, out, err = await machine.wrap("claude", "--", "-p", "x")
    assert (code, out, "resume" in err) == (0, "None ['-p', 'x']\n", False)
    assert logged(machine) == [sent(upstream)] * 2 != [GOLDEN.read_text()] * 2
    assert not notes(machine)


async def test_a_log_that_differs_is_left_and_the_way_to_resume_is_printed(machine):
    _, _, err = await machine.wrap("--project", ".", "claude", ADDED="!")
    assert err.endswith("would be lost): tersely wrap --project . claude -- --resume the-id\n")
    assert logged(machine) == [GOLDEN.read_text() + "!"] * 2


async def test_the_users_own_settings_stay_off_the_command_line(machine):
    _, out, err = await machine.wrap("claude", "--", "--settings", '{"model": "m"}')
    assert out == "m []\n"
    assert err.endswith("a file that is gone): tersely wrap claude -- --resume the-id\n")


async def test_after_a_kill_the_logs_are_changed_once_the_session_has_ended(machine, upstream):
    session = await asyncio.create_subprocess_exec("cat", stdin=-1)
    machine.write({f".claude/sessions/{session.pid}.json": {"sessionId": "the-id"}})
    assert (await machine.wrap("claude", KILL="1"))[0] == -9
    assert logged(machine) == [GOLDEN.read_text()] * 2
    assert notes(machine)[0].stat().st_mode & 0o777 == 0o600
    left = notes(machine)[0], notes(machine)[0].read_bytes()
    await session.communicate(b"")
    async with asyncio.timeout(60):
        while notes(machine):
            await asyncio.sleep(0.05)
    assert logged(machine) == [sent(upstream)] * 2

    for log in machine.home.glob(".claude/projects/**/*.jsonl"):  # as if the power had gone
        rows = map(json.loads, log.read_text().splitlines())
        log.write_text(
            "\n".join(json.dumps(row | {"message": row.get("terselyOriginal", row["message"])}) for row in rows)
        )
    left[0].write_bytes(left[1] + b'\n["2", "to')
    machine.plan("claude")
    assert (logged(machine), notes(machine)) == ([sent(upstream)] * 2, [])
