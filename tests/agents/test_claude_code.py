"""What is particular to the real Claude Code: an organisation's policy, and resuming without tersely."""

import asyncio
import json
import os
import re
import signal
import time
from dataclasses import replace

import pytest
from agents.scripted_model import DONE, Call, history
from agents.setups import ANTHROPIC_PAGES, BUG, FIX, KEY, RUN_TESTS, SETUPS
from agents.terminal import in_terminal

AT_ANTHROPIC = SETUPS["claude-at-anthropic"]
DENY_BASH = {"uuid": "u", "checksum": "sha256:0", "settings": {"permissions": {"deny": ["Bash"]}}}
WITH_POLICY = replace(AT_ANTHROPIC, pages=ANTHROPIC_PAGES | {"/api/claude_code/settings": DENY_BASH})
RESUME = ["claude", "--continue", "-p", "Go on.", "--allowedTools", "Bash,Read,Edit"]


def signatures(asked):
    return json.dumps(asked["messages"]).count('"signature"')


def assert_it_went_on(before, after):
    assert not after.rejected
    assert history(after.turns[0])[: len(history(before.turns[-1]))] == history(before.turns[-1])
    assert signatures(after.turns[0]) == signatures(before.turns[-1]) + 1


async def resume_plainly(user, steps):
    """Behind a base URL, a session is another provider's to Claude Code, which asks before it goes to Anthropic."""
    if user.setup.env != AT_ANTHROPIC.env:
        return (await user.run([*RESUME, *model_options(user)], steps))[0]
    state, trusted = user.home / ".claude.json", {str(user.source.parent): {"hasTrustDialogAccepted": True}}
    settled = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}, "projects": trusted}
    state.write_text(json.dumps(json.loads(state.read_text()) | settled))
    session = next(user.home.glob(".claude/projects/*/*.jsonl")).stem
    last_words = f"Finished at {time.time_ns()}."  # it shows earlier replies again
    model = user.play([*steps, *[last_words] * 3])  # a sub-agent takes its steps from the same script
    allowed = ["--permission-mode", "default", "--allowedTools", "Bash,Read,Edit,SendMessage"]
    async with in_terminal(user, ["claude", "Go on.", "--resume", session, *allowed]) as terminal:
        if await terminal.until("Continue here", last_words) != last_words:
            await terminal.press("\x1b[B", "\r")
            await terminal.until(last_words)
        await terminal.press("/exit", "\r")
    return model


def model_options(user):
    return [word for word in user.setup.args if "model" in word or "sonnet" in word]


async def test_the_policy_and_the_request_are_as_without_tersely(user_of):
    direct_user, user = user_of(WITH_POLICY, "a"), user_of(WITH_POLICY, "b")
    direct, _ = await direct_user.run(["claude", *WITH_POLICY.args], [])
    wrapped, output = await user.wrap(steps=[DONE])
    assert "1 request" in output
    assert "thinking-binding-controls" in user.network.provider.last.headers["anthropic-beta"]
    (one,), (other,) = direct.turns, wrapped.turns
    assert "Bash" not in [tool["name"] for tool in other["tools"]]
    assert (other["tools"], [*other]) == (one["tools"], [*one])
    assert other["system"][2] == one["system"][2]
    assert other["system"][2]["cache_control"]["scope"] == "global"


async def test_a_policy_that_would_be_lost_stops_it(user_of, upstream):
    user = user_of(WITH_POLICY)
    await user.run(["claude", *WITH_POLICY.args], [])
    _, output = await user.wrap("--anthropic-upstream", upstream.url, code=1, ANTHROPIC_AUTH_TOKEN="other")
    assert "policy" in output
    assert not upstream.received


@pytest.mark.parametrize("name", ["claude-at-anthropic", "claude", "claude-sonnet"])
async def test_a_plain_resume_keeps_the_reasoning_and_can_edit_and_so_can_the_next_wrap(name, user_of):
    user = user_of(SETUPS[name])
    first, output = await user.wrap()
    assert "to resume" not in output
    undo = Call("Edit", {"file_path": str(user.source), "old_string": FIX, "new_string": BUG})
    second = await resume_plainly(user, [undo])
    assert_it_went_on(first, second)
    assert BUG in user.source.read_text()

    user.setup = replace(user.setup, args=[*RESUME[1:], *model_options(user)])
    third, output = await user.wrap()
    assert re.search(r" [1-9][\d,]* of [\d,]+ tokens", output)
    assert_it_went_on(second, third)
    assert_it_went_on(third, await resume_plainly(user, []))


async def test_a_sub_agent_goes_on_without_tersely(user_of):
    user = user_of(AT_ANTHROPIC)
    task = {"description": "Look", "prompt": "Read calc.py.", "subagent_type": "claude", "run_in_background": False}
    read = Call("Read", {"file_path": str(user.source)})
    first, _ = await user.wrap(steps=[Call("Agent", task), user.setup.shell(RUN_TESTS), read, "It subtracts."])
    agent = re.search(r"agentId: (\w+)", json.dumps(first.turns[-1]))[1]
    message = Call("SendMessage", {"to": agent, "summary": "Look again", "message": "Are you sure?"})
    second = await resume_plainly(user, [Call("ToolSearch", {"query": "select:SendMessage"}), message])
    assert not second.rejected
    assert [signatures(turn) for turn in second.turns if "Read calc.py." in json.dumps(turn["messages"][0])] == [3]


async def test_a_plain_resume_keeps_the_reasoning_after_wrap_was_killed(user_of):
    user = user_of(AT_ANTHROPIC)
    steps = [*user.setup.script(str(user.source))[:2], user.setup.shell("touch waiting; timeout 20 tail -f waiting")]
    first = user.play(steps)
    process = await user.start(user.wrapped())
    async with asyncio.timeout(60):
        while not (user.home / "project/waiting").exists():
            await asyncio.sleep(0.1)
        process.kill()
        await asyncio.sleep(2)
        assert "terselyOriginal" not in next(user.home.glob(".claude/projects/*/*.jsonl")).read_text()  # still in use
        os.killpg(process.pid, signal.SIGTERM)
        while any(user.home.rglob("sent-*.jsonl")):
            await asyncio.sleep(0.1)
    assert_it_went_on(first, await resume_plainly(user, []))


async def test_a_plain_resume_keeps_the_reasoning_although_tools_were_hidden(user_of):
    user = user_of(AT_ANTHROPIC)
    first, output = await user.wrap(TERSELY_COMPRESSION='{"toolsConfig": {"hide": ["Work*", "Skill"]}}')
    assert "to resume" not in output
    assert not {"Workflow", "Skill"} & {tool["name"] for tool in first.turns[-1]["tools"]}
    second = await resume_plainly(user, [])
    assert_it_went_on(first, second)
    assert "Workflow" in [tool["name"] for tool in second.turns[0]["tools"]]
    user.setup = replace(user.setup, args=RESUME[1:])
    third, _ = await user.wrap(steps=[DONE], TERSELY_COMPRESSION='{"toolsConfig": {"hide": ["Work*", "Skill"]}}')
    assert_it_went_on(second, third)


async def test_with_threads_it_sends_whole_histories_and_says_nothing(user_of):
    user = user_of(AT_ANTHROPIC)
    model, output = await user.wrap(CLAUDE_CODE_TETHER_LIVE="1")
    assert output.startswith(f"{DONE}\ntersely: ")
    log = next(user.home.rglob("wrap.log")).read_text()
    assert log.count("messages 400") == log.count("messages 400 - tersely needs the whole conversation") == 1
    assert_it_went_on(model, await resume_plainly(user, []))
