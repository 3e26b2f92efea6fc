"""From the cost of unused tools to a request that no longer carries them."""

import asyncio
import json
import re
import shlex

import pytest
from click.testing import CliRunner

from support.conversations import chat_body
from support.tool_traffic import DEFINITIONS, OWN, converse_with_tools, tools_sent
from support.wrapping import Machine
from tersely.proxy.cli import main

SOON = ("--conversations", "2", "--days", "0")
SUGGESTED = {"playwright_*": 3, "github_create_*": 2, "github_list_issues": 1, "webfetch": 1}


async def tools(*arguments, code=0, env=None):
    result = await asyncio.to_thread(CliRunner().invoke, main, ["tools", *arguments], env=env, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


async def test_the_report_and_its_suggestions(either_proxy, store_env):
    proxy = either_proxy
    assert "No request has carried tools" in await tools(env=store_env)
    await converse_with_tools(proxy, 2)
    assert (await proxy.api("GET", "/analytics/tools"))["suggestions"] == []
    assert (await proxy.api("GET", "/analytics/tools?conversations=2"))["suggestions"] == []
    report = await proxy.api("GET", "/analytics/tools?conversations=2&days=0")
    assert json.loads(await tools("--json", *SOON, env=store_env)) == report
    assert {each["glob"]: len(each["tools"]) for each in report["suggestions"]} == SUGGESTED
    assert {it["server"]: (it["tools"], it["calls"]) for it in report["servers"]} == {
        "playwright": (3, 0),
        "github": (4, 2),
    }
    (agent,), by_name = report["agents"], {each["name"]: each for each in report["tools"]}
    assert agent["cost"] == pytest.approx(sum(each["cost"] for each in report["tools"]))
    assert (
        0 < agent["cost"] <= (await proxy.api("GET", "/analytics/compression"))["spentByCause"]["promptAndTools"] + 1e-6
    )
    assert (by_name["webfetch"]["calledAt"], by_name["bash"]["calledAt"] > 0) == (None, True)

    await converse_with_tools(proxy, 1, agent="claude-cli", called=["playwright_browser_click"])
    text = await tools(*SOON, env=store_env)
    assert "ENABLE_TOOL_SEARCH" in text
    assert re.search(r"^playwright \(3 tools\) +[\d,]+ +\$[\d.]+ +0 +never", text, re.MULTILINE)
    assert "playwright_*" not in text and re.search(r"^playwright_browser_type +1 ", text, re.MULTILINE)


async def test_the_printed_step_hides_them_and_show_gives_one_back(proxy, upstream):
    await converse_with_tools(proxy, 2)
    step = shlex.split((await tools(*SOON)).rpartition("tersely tools ")[2])
    assert "hidden: playwright_* (3 tools" in await tools(*step)
    assert "No tool went uncalled" in await tools(*step)
    assert await tools_sent(proxy, upstream) == ["bash", "ToolSearch", "github_get_issue"]

    await tools("show", "playwright_browser_click", "webfetch")
    assert await tools_sent(proxy, upstream) == [*OWN, "playwright_browser_click", "github_get_issue"]
    assert "nothing that is hidden matches bash" in await tools("show", "bash", code=1)
    assert "matches no tool" in await tools("hide", "typo_*")
    assert "still hidden: nothing" in await tools("show", "*")
    assert "--suggested" in await tools("hide", code=2)


@pytest.mark.parametrize("compression", [None, {"engine": "rtk"}])
async def test_a_combo_hides_its_own_and_keeps_the_rest_of_itself(proxy, upstream, compression):
    routing = {"targets": [{"model": "small"}]}
    await proxy.api("POST", "/combos", {"combo": "lean", "routing": routing, "compression": compression})
    await proxy.api("POST", "/tools/hide", {"globs": ["playwright_*"]})
    await tools("--combo", "lean", "hide", "github_*")
    assert await tools_sent(proxy, upstream, "/c/lean") == OWN
    assert (await proxy.api("GET", "/analytics/tools"))["hide"] == ["playwright_*"]
    assert await proxy.api("POST", "/tools/show", {"globs": ["playwright_*"], "combo": "lean"}) == {
        "hide": ["github_*"]
    }
    compression = (compression or {}) | {"toolsConfig": {"hide": ["github_*"]}}
    assert await proxy.api("GET", "/combos/lean") == {"combo": "lean", "routing": routing, "compression": compression}
    await proxy.api("POST", "/tools/hide", {"globs": ["x"], "combo": "none"}, status=404)
    await proxy.api("POST", "/tools/hide", {"globs": [""]}, status=400)


async def test_wrap_mentions_a_large_suggestion_until_it_is_taken(proxy, upstream, tmp_path):
    async def said(task):
        body = json.dumps(chat_body([], tools=DEFINITIONS, messages=[{"role": "user", "content": task}])).encode()
        machine.install(
            "tool", f'urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", {body!r})'
        )
        return (await machine.wrap("--upstream", f"{upstream.url}/v1", "tool", OPENAI_API_KEY="k"))[2]

    await converse_with_tools(proxy, 20)
    machine = Machine(tmp_path)
    await proxy.services.database.write(("UPDATE tools SET idle_since = idle_since - 7 * 86400", [()]))
    mention = r"\ntersely: uncalled tools such as \S+ add [\d,]+ tokens .* cost \$.*`tersely tools`\n"
    assert re.search(mention, await said("One"))
    await tools("hide", "--suggested")
    await proxy.services.database.write(("UPDATE tools SET used_at = used_at - 60", [()]))
    assert "tersely tools" not in await said("Two")
