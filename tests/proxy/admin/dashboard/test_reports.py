"""The views that show figures."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from aiohttp import web
from playwright.async_api import expect

from support.browsing import MARKUP, TESTS, UNKNOWN, button, come_back, converse, region, signed_link
from support.caching import MINUTE, Provider, Session
from support.conversations import chat_body, read, results_of, shell, source_file
from support.servers import ANTHROPIC, free_port, proxy_here
from support.stores import suite
from support.tool_traffic import OWN, converse_with_tools, tools_sent
from tersely.proxy.telemetry import listings
from tersely.proxy.telemetry import totals as requests
from tersely.proxy.telemetry.money import dollars
from tersely.proxy.telemetry.rows import Cost, Savings, Spend

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def copy_latest(proxy, changes):
    await proxy.services.recorder.flush()
    (row,) = (await listings.recent_requests(proxy.services.database, 1)).requests
    await proxy.services.database.write(*requests.adding([row.model_copy(update=each) for each in changes]))


async def test_spend_leads_to_a_conversation_with_its_pauses_misses_and_refreshes(page, data_dir, upstream):
    provider, env = Provider(upstream), {"TERSELY_COMPRESSION": '{"defaultMode": "rtk"}'}
    async with proxy_here(data_dir, f"{upstream.url}/v1", env=env, clock=provider.clock) as proxy:
        await Session(provider, task="Another").work(proxy, 1)
        session = Session(provider, headers=ANTHROPIC | {"x-tersely-project": MARKUP})
        await session.work(proxy)
        await provider.pause(12 * MINUTE, proxy)
        await session.work(proxy, 1)
        session.fields["tools"] = [{"name": "new"}]
        await session.work(proxy, 1)
        money = (await proxy.api("GET", "/analytics/compression"))["money"]

        await page.goto(signed_link(proxy.url))
        await expect(region(page, "Spent").locator("strong")).to_have_text(dollars(money["spent"]))
        await expect(region(page, "Saved")).to_contain_text(
            f"{dollars(money['saved'])} {money['savedPct']:.1f}% of the"
        )
        await expect(region(page, "Spent on")).to_contain_text("Broken cache")
        await expect(region(page, "Cache misses")).to_contain_text("Changed tools")
        await page.get_by_role("radio", name="Project").check()
        await page.get_by_role("link", name=MARKUP).click()
        await region(page, "1 conversation").get_by_role("link").first.click()
        turns = page.get_by_role("table", name="Turns").locator("tbody tr")
        await expect(turns).to_contain_text(["", "", "", "Refresh", "Refresh", "12 min", "Miss: changed tools"])
        await expect(page.locator(".column .refreshed")).to_have_count(2)
        await expect(page.locator(".readout")).to_contain_text("billed again after changed tools")


async def test_savings_show_three_figures_a_chart_and_breakdowns(page, proxy, upstream, visit):
    async def billed(request, body):
        usage = {"prompt_tokens": 2000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 500}}
        return web.json_response({"usage": usage})

    upstream.handler = billed
    await converse(proxy, TESTS, TESTS, UNKNOWN)
    report = await proxy.api("GET", "/analytics/compression")
    await visit("Savings")
    await expect(region(page, "Tokens removed").locator("strong")).to_have_text(f"{report['totalTokensSaved']:,}")
    await expect(region(page, "Provider usage")).to_contain_text("6,000 input tokens25.0% cache hit rate")
    money = await region(page, "Saved").locator("strong").inner_text()
    assert float(money.removeprefix("$")) == pytest.approx(report["estimatedUsdSaved"], abs=0.0001)
    await expect(region(page, "Asked for again").get_by_role("cell")).to_have_text(["test-pytest", "1"])
    await expect(region(page, "Programs without a filter")).to_contain_text("frobnicate")

    await expect(page.locator(".readout")).to_contain_text("tokens removed in")
    await page.locator(".chart").press("Home")
    await expect(page.locator(".readout")).to_contain_text("No requests")
    await page.get_by_role("radio", name="Filter").check()
    await expect(region(page, "Breakdown")).to_contain_text("test-pytest")
    await page.get_by_role("radio", name="24 hours").press("ArrowRight")
    await expect(page.locator(".column")).to_have_count(7)


async def test_money_may_be_unknown_or_negative(page, proxy, visit):
    await converse(proxy, TESTS, model=MARKUP)
    await visit("Spend")
    await expect(region(page, "Spent")).to_contain_text(f"unknown Without 1 request. No price is known for {MARKUP};")

    (row,) = (await listings.recent_requests(proxy.services.database, 1)).requests
    cost = Cost(spent=Spend(history=2), saved=Savings(text=-1.5))
    loss = row.model_copy(update={"id": "loss", "model": "gpt-4o", "cost": cost})
    await proxy.services.database.write(*requests.adding([loss]))
    await button(page, "Refresh").click()
    await expect(region(page, "Saved").locator("strong")).to_have_text("-$1.50")
    await expect(page.locator(".column .loss")).to_be_visible()


async def test_requests_name_the_filter_or_the_reason_and_show_raw_output_as_text(page, proxy, upstream, visit):
    async def refuse(request, body):
        return web.json_response({}, status=429)

    await proxy.configure(rtkConfig={"rawOutputRetention": "always"})
    await converse(proxy, TESTS, TESTS, read("app.py", source_file()), shell("true", "ok"), UNKNOWN)
    upstream.handler = refuse
    await proxy.post("/v1/chat/completions", b"not JSON")
    await visit("Requests")
    await expect(page.locator(".summary").first).to_contain_text("429")
    newest_first = ("not understood", "No filter knew", "too short", "stay exact", "asked again", "test-pytest")
    for at, words in enumerate(newest_first):
        await page.locator(".opener").nth(at).press("Enter")
        await expect(page.locator(".detail").nth(at)).to_contain_text(words)
    await button(page, "Raw output").press("Enter")
    await expect(page.locator("dialog pre")).to_contain_text(MARKUP)
    assert await page.locator("dialog pre").text_content() == TESTS.output
    await page.keyboard.press("Escape")
    await proxy.api("DELETE", "/context/rtk/raw-output")
    await button(page, "Raw output").press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("no raw output is retained")


async def test_today_and_days_are_the_browsers_and_say_so(page, proxy, visit):
    midnight = datetime.now(ZoneInfo("America/Los_Angeles")).replace(hour=0, minute=0, second=0, microsecond=0)
    await converse(proxy, TESTS)
    times = {"last-night": midnight.timestamp() - 1, "this-morning": midnight.timestamp()}
    await copy_latest(proxy, [{"id": name, "model": name, "at": at} for name, at in times.items()])
    await visit("Savings")
    await page.get_by_role("radio", name="Today").check()
    await expect(region(page, "Breakdown").locator("td:first-child")).to_have_text(["gpt-4o", "this-morning"])
    await expect(region(page, "Tokens over time")).to_contain_text("Hours in America/Los_Angeles")
    await page.get_by_role("radio", name="7 days").check()
    await expect(region(page, "Tokens over time")).to_contain_text("Days in America/Los_Angeles")
    await expect(page.locator(".readout")).to_have_text(re.compile(f"^{midnight:%b} {midnight.day} .* in 2 requests"))
    await page.locator(".chart").press("ArrowLeft")
    await expect(page.locator(".readout")).to_contain_text("in 1 request")


async def test_when_all_requests_fail_the_cause_is_named(page, data_dir):
    async with proxy_here(data_dir, f"http://127.0.0.1:{free_port()}/v1") as proxy:
        await converse(proxy, TESTS, UNKNOWN)
        await page.goto(signed_link(proxy.url))
        await expect(page.get_by_role("alert")).to_have_text(
            re.compile("All 2 requests failed: 2 × 502.*could not reach")
        )


async def test_a_notice_comes_and_goes_with_the_proxy_and_the_figures_stay_and_follow(page, data_dir, upstream):
    def started():
        return proxy_here(data_dir, f"{upstream.url}/v1", port=port)

    port, count, notice = free_port(), region(page, "Requests").locator("strong"), page.get_by_role("alert")
    async with started() as proxy:
        await converse(proxy, TESTS)
        await page.goto(signed_link(proxy.url))
        await expect(count).to_have_text("1")
    await expect(notice).to_contain_text("does not answer")
    await button(page, "Refresh").click()
    await expect(count).to_have_text("1")
    async with started() as proxy:
        await converse(proxy, UNKNOWN)
        await expect(count).to_have_text("2")
        await expect(notice).to_have_count(0)
        async with proxy.services.active._changing:  # every route now hangs
            await come_back(page)
            await expect(notice).to_contain_text("does not answer")
        await converse(proxy, UNKNOWN)
        await expect(count).to_have_text("3")
        await expect(notice).to_have_count(0)


async def test_requests_give_the_true_reason_and_own_up_to_a_cut_original(page, proxy, visit):
    async def open_latest(steps, mode=None):
        before = await page.locator(".opener").count()
        await proxy.post("/v1/chat/completions", chat_body(steps), mode and {"x-tersely-compression": mode})
        await button(page, "Refresh").click()
        await expect(page.locator(".opener")).to_have_count(before + 1)
        await page.locator(".opener").first.click()
        return page.locator(".detail").first

    await proxy.configure(rtkConfig={"rawOutputRetention": "always", "rawOutputMaxBytes": 500})
    await visit("Requests")
    await expect(await open_latest([UNKNOWN])).to_contain_text("The mode lite runs no filter")
    long = [shell(f"grep -rn part{n} .", source_file(300, f"part{n}")) for n in range(20)]
    await expect(await open_latest(long, "aggressive")).to_contain_text("earlier turns went out as outlines")
    await button(await open_latest([suite(1)], "rtk"), "Raw output").click()
    await expect(page.get_by_role("dialog")).to_contain_text("only its start: retention stops at 500 bytes")


async def test_what_was_sent_stands_beside_the_original(page, proxy, upstream, visit):
    await proxy.configure(rtkConfig={"rawOutputRetention": "always"})
    await converse(proxy, TESTS)
    await visit("Requests")
    await page.locator(".opener").click()
    await button(page, "Compare").click()
    await expect(page.locator("dialog pre").first).to_contain_text(MARKUP)
    texts = [f"{text}\n" for text in (TESTS.output, *results_of(upstream.last.json))]
    assert await page.locator("dialog pre").all_text_contents() == texts


async def test_requests_are_paged_show_every_column_and_stay_open(page, proxy, visit):
    await converse(proxy, TESTS, model="m" * 120)
    await copy_latest(proxy, [{"id": f"0000{n:03}", "model": f"model-{n}"} for n in range(510)])
    await visit("Requests")
    await page.locator(".opener").first.click()
    await converse(proxy, UNKNOWN)
    await button(page, "Refresh").click()
    await expect(page.locator(".summary").first).to_contain_text("frobnicate")
    await expect(page.locator(".detail").nth(1)).to_contain_text("test-pytest")
    for width in (1280, 360):
        await page.set_viewport_size({"width": width, "height": 720})
        boxes = [await cell.bounding_box() for cell in await page.locator(".summary").nth(1).locator("td").all()]
        assert [box["x"] + box["width"] <= width for box in boxes] == [True] * 8
    await page.get_by_label("500 a page").check()
    await expect(page.locator(".summary")).to_have_count(500)
    await page.locator("button", has_text="Older").click()
    await expect(page.locator(".summary")).to_have_count(12)
    await expect(page.locator(".summary").last).to_contain_text("model-0")
    await expect(button(page, "Older")).to_be_disabled()


async def test_suggested_tools_are_hidden_in_one_step_and_shown_again(page, proxy, upstream, visit):
    await converse_with_tools(proxy, 2)
    await visit("Tools")
    await expect(region(page, "Suggestions")).to_contain_text("No tool went uncalled")
    await page.get_by_label("Uncalled in conversations").fill("2")
    await page.get_by_label("Over days").fill("0")
    await button(page, "Hide all of these").click()
    await expect(region(page, "Hidden")).to_contain_text("playwright_*")
    await button(region(page, "opencode").locator("tr", has_text="webfetch"), "Show").click()
    await expect(page.get_by_role("status")).to_have_text("New conversations get back webfetch.")
    assert await tools_sent(proxy, upstream) == [*OWN, "github_get_issue"]


async def test_keys_are_named_and_show_their_ledgers(page, proxy, visit):
    await proxy.post(
        "/v1/chat/completions",
        chat_body([TESTS]),
        {"Authorization": "Bearer sk-of-ann", "x-tersely-compression": "rtk"},
    )
    (key,) = (await proxy.api("GET", "/keys"))["keys"]
    await visit("Keys")
    await button(page, "Name a key").click()
    await page.get_by_label("Name", exact=True).fill("Ann")
    await page.get_by_label("Provider's key").fill("sk-of-ann")
    await button(page, "Save").click()
    await expect(page.locator("tbody tr")).to_contain_text([f"Ann{key['id']}"])
    await button(page, "Rename").click()
    await page.get_by_label("Name", exact=True).fill(MARKUP)
    await button(page, "Save").click()
    await expect(page.locator("tbody strong")).to_have_text(MARKUP)
    await button(page, "Ledger").click()
    await expect(page.get_by_role("dialog")).to_contain_text(f"Shorter text{dollars(key['ledger']['text']['saved'])}")
    await expect(page.get_by_role("dialog")).to_contain_text(f"Balance: {dollars(key['balance'])}")
