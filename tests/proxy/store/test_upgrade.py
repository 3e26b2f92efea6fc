"""`format1/data` is a data folder that release 0.1.0 (commit 03e7f09) wrote, and `expected.json` what it knew."""

import json
import shutil
from pathlib import Path

import pytest

from support.conversations import shell
from support.servers import proxy_here
from support.signing import Agent, Signer
from support.stores import WIDGET_OUTPUT, run_tersely, suite

FORMAT_1 = Path(__file__).with_name("format1")
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())


@pytest.fixture
def started(data_dir, upstream):
    shutil.copytree(FORMAT_1 / "data", data_dir)
    return lambda: proxy_here(data_dir, f"{upstream.url}/v1")


def resumed(protocol, upstream):
    agent = Agent(protocol, Signer(upstream))
    vars(agent).update(json.loads(json.dumps(EXPECTED[protocol])))
    return agent


async def test_settings_combos_filters_raw_output_and_stats_open_whole(started, data_dir):
    async with started() as proxy:
        settings = await proxy.api("GET", "/settings/compression")
        assert (settings["defaultMode"], settings["rtkConfig"]["maxLinesPerResult"]) == ("stacked", 90)
        assert (proxy.services.active.ignored, list(proxy.services.active.combos)) == ([], ["thrifty"])
        assert "widget" in proxy.services.active.catalogue.by_id
        for path in (data_dir / "rtk/raw-output").iterdir():
            assert await proxy.api("GET", f"/context/rtk/raw-output/{path.stem}") == path.read_text()
        report = await proxy.api("GET", "/analytics/compression?since=all")
        for name in ("totalRequests", "totalTokensSaved", "estimatedUsdSaved"):
            assert report[name] == EXPECTED["report"][name]
        assert report["money"]["spent"] > 0
        for name in ("byModel", "byMode", "byKey"):
            assert sum(each["money"]["spent"] for each in report[name].values()) == pytest.approx(
                report["money"]["spent"]
            )
        assert len((await proxy.api("GET", "/analytics/requests"))["requests"]) == report["totalRequests"]


@pytest.mark.parametrize("protocol", ["messages", "chat"])
async def test_a_signed_conversation_goes_on(started, upstream, protocol):
    agent = resumed(protocol, upstream)
    async with started() as proxy:
        await proxy.configure(defaultMode="lite")
        await agent.turn(proxy, suite(7))
    async with started() as proxy:
        await agent.turn(proxy, shell("widget b", WIDGET_OUTPUT))
    assert agent.signer.rejections == 0


async def test_its_references_get_their_lines_back_after_a_compaction(started, upstream):
    agent = resumed("messages", upstream)
    async with started() as proxy:
        await agent.turn(proxy, suite(7))
        await agent.compact(proxy, kept_turns=2)
        (newest,) = await agent.turn(proxy, suite(8))
    assert "transform_item(value, step=31)" in json.dumps(upstream.last.json)
    assert ("38 passed" in newest, agent.signer.rejections) == (True, 0)


def test_a_folder_whose_state_was_found_through_database_url_names_the_step(data_dir):
    (data_dir / "databases").mkdir(parents=True)
    (data_dir / "databases" / ("0" * 64)).touch()
    done = run_tersely(
        data_dir, "serve", "--upstream", "http://127.0.0.1:9/v1", env={"DATABASE_URL": "postgresql://x/y"}
    )
    assert (done.returncode, 'TERSELY_DATABASE_URL="$DATABASE_URL"' in done.stderr) == (1, True)
    assert not (data_dir / "tersely.db").exists()
