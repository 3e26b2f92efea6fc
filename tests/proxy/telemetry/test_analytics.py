"""The figures, held against what a mock upstream really received."""

import json
import time
from datetime import datetime, timedelta

import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from support.conversations import chat_body, results_of, shell
from support.servers import ADMIN
from support.stores import WIDGET_OUTPUT, suite
from tersely.config.cache import CacheConfig
from tersely.engines.model.tokens import count_tokens
from tersely.proxy.store.database import StoreError
from tersely.proxy.telemetry import totals as requests
from tersely.proxy.telemetry.analytics import analytics
from tersely.proxy.telemetry.listings import recent_requests
from tersely.proxy.telemetry.periods import PERIODS, Period, zone_named
from tersely.proxy.telemetry.prices import prices_of
from tersely.proxy.telemetry.rows import RequestRow

DAY = 86400


def result_tokens(body):
    return sum(map(count_tokens, results_of(body)))


@pytest.fixture
async def row(proxy):
    """A real row, to make others from."""
    await proxy.post("/v1/chat/completions", chat_body([suite(1)]), {"x-tersely-compression": "rtk"})
    (found,) = (await proxy.api("GET", "/analytics/requests"))["requests"]
    await proxy.services.database.write(("DELETE FROM requests", [()]), ("DELETE FROM totals", [()]))
    return RequestRow.model_validate_json(json.dumps(found))


async def test_the_figures_equal_what_the_upstream_received(either_proxy, upstream):
    proxy, steps = either_proxy, [suite(1), shell("widget run", WIDGET_OUTPUT), suite(2), suite(2)]

    async def answer(request, body):
        if json.loads(body)["model"] == "busy":
            return web.json_response({}, status=429)
        cached = {"cached_tokens": 0 if len(upstream.received) == 1 else 600}
        return web.json_response(
            {"usage": {"prompt_tokens": 1000, "completion_tokens": 7, "prompt_tokens_details": cached}}
        )

    upstream.handler = answer
    await proxy.api("POST", "/combos", {"combo": "thrifty", "compression": {"engine": "rtk"}})
    removed = []
    for turn in range(1, 5):
        body = chat_body(steps[:turn])
        reply = await proxy.post("/c/thrifty/v1/chat/completions", body)
        removed.append(result_tokens(body) - result_tokens(upstream.last.json))
        assert reply.headers["x-tersely-compression"] == f"rtk; source=combo; saved={removed[-1]}"
    await proxy.post("/c/thrifty/v1/chat/completions", chat_body(steps, model="busy"))
    await proxy.post("/v1/embeddings", {"input": "not a conversation"})

    report = await proxy.api("GET", "/analytics/compression?since=24h")
    assert (report["totalRequests"], report["failedRequests"]) == (5, 1)
    assert report["totalTokensSaved"] == sum(removed) > 0
    for name in ("byMode", "byModel", "byCombo", "byEngine"):
        assert sum(share["tokensSaved"] for share in report[name].values()) == sum(removed)
    assert report["realUsage"] == {
        "requests": 4,
        "inputTokens": 4000,
        "outputTokens": 28,
        "cacheReadTokens": 1800,
        "cacheWriteTokens": 0,
        "cacheHitPct": 45.0,
    }
    prices = prices_of("gpt-4o")  # a removed token would have cost at most its list price, and at least a cached one's
    assert sum(removed) * prices.cache_read / 2 < report["estimatedUsdSaved"] < sum(removed) * prices.input * 1.5
    assert report["byFilter"]["test-pytest"]["requests"] == 2
    assert report["askedAgain"] == {"test-pytest": 1}
    widget_tokens = count_tokens(results_of(upstream.received[1].json)[1])
    assert report["unfilteredPrograms"] == [{"program": "widget", "results": 1, "tokens": widget_tokens}]

    async with proxy.client.get("/metrics", headers=ADMIN) as reply:
        families = text_string_to_metric_families(await reply.text())
        samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert samples["tersely_saved_tokens_total", "rtk"] == sum(removed)
    assert samples["tersely_provider_cache_read_tokens_total", "rtk"] == 1800
    assert samples["tersely_requests_total", "429"] == 1


async def test_an_unknown_model_has_tokens_but_no_money(proxy):
    await proxy.post("/v1/chat/completions", chat_body([suite(1)], model="my-own"), {"x-tersely-compression": "rtk"})
    report = await proxy.api("GET", "/analytics/compression")
    assert report["totalTokensSaved"] > 0
    assert (report["estimatedUsdSaved"], report["unpricedModels"]) == (None, ["my-own"])
    assert (report["money"], report["unpricedRequests"]) == (None, 1)

    await proxy.configure(cacheConfig={"prices": {"my-*": {"input": 1000, "output": 0}}})
    await proxy.post("/v1/chat/completions", chat_body([], model="my-own"))
    report = await proxy.api("GET", "/analytics/compression")
    assert (report["money"]["spent"], report["unpricedModels"], report["unpricedRequests"]) == (0.01, [], 1)


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Kolkata", "Pacific/Auckland", "-03:30", "UTC"])
async def test_today_and_days_are_local(row, proxy, zone):
    local = datetime.now(zone_named(zone))
    midnight = local.replace(hour=0, minute=0, second=0, microsecond=0)
    times = [midnight.timestamp() - 1, midnight.timestamp(), local.timestamp()]
    rows = [row.model_copy(update={"id": f"{n}", "at": at}) for n, at in enumerate(times)]
    await proxy.services.database.write(*requests.adding(rows))
    today, week = [
        await proxy.api("GET", f"/analytics/compression?since={since}&timeZone={zone}") for since in ("today", "7d")
    ]
    assert (today["totalRequests"], today["start"], today["byTime"][0]["start"]) == (2, times[1], times[1])
    days = [((midnight - timedelta(days=1)).timestamp(), 1), (times[1], 2)]
    assert [(bucket["start"], bucket["requests"]) for bucket in week["byTime"]] == days


def test_the_day_on_which_the_clocks_go_back_is_one_bucket():
    zone = zone_named("America/New_York")
    start = datetime(2026, 11, 1, tzinfo=zone).timestamp()
    hours = [start + 3600 * n + 1800 for n in range(25)]
    assert {Period("7d", zone).bucket_of(at) for at in hours} == {start}
    assert len({Period("24h", zone).bucket_of(at) for at in hours}) == 25


@pytest.mark.parametrize(
    "name",
    ["anthropic/claude-sonnet-4.5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929"],
)
def test_a_gateways_name_for_a_model_has_its_price(name):
    assert prices_of(name).input == pytest.approx(prices_of("claude-sonnet-4-5").input, rel=0.2)


async def test_roll_up_and_purge_keep_every_total(row, database):
    now = time.time()
    ages = [0, 2, 50, 100, 101, 500, 501, 31 * 24, 32 * 24, 8000, 8001]
    models = ["gpt-4o", "claude-sonnet-4-5"]
    rows = [
        row.model_copy(update={"id": f"{n}", "at": now - h * 3600, "model": models[n % 2]}) for n, h in enumerate(ages)
    ]
    await database.write(*requests.adding(rows))

    async def state():
        reports = [await analytics(database, Period(since), CacheConfig()) for since in PERIODS[1:]]
        return reports, (await database.fetch("SELECT COUNT(*) FROM totals"))[0][0]

    before, many = await state()
    await requests.purge(database, int(now))
    await requests.purge(database, int(now))
    after, fewer = await state()
    assert after == before
    assert [report.total_requests for report in after] == [2, 5, 7, 11]
    assert fewer < many
    assert len((await recent_requests(database, 50)).requests) == 7


async def test_rows_whose_commit_went_unanswered_count_once(proxy):
    database, write = proxy.services.database, proxy.services.database.write

    async def commit_and_fail(*statements, **how):
        await write(*statements, **how)
        if "requests" in statements[0][0]:
            raise StoreError("the connection was lost")

    database.write = commit_and_fail
    await proxy.post("/v1/chat/completions", chat_body([suite(1)]))
    await proxy.services.recorder.flush()
    assert (await proxy.api("GET", "/analytics/compression"))["totalRequests"] == 1
