import json
import re

import pytest
from aiohttp import web
from playwright.async_api import expect

from support.browsing import signed_link
from support.conversations import chat_body, pytest_log, read, shell, source_file
from support.servers import ADMIN_KEY
from tersely.proxy.telemetry import listings
from tersely.proxy.telemetry import totals as requests
from tersely.proxy.telemetry.rows import Cost, Savings, Spend

pytestmark = pytest.mark.asyncio(loop_scope="module")

VIEWS = ("Savings", "Requests", "Playground", "Filters", "Settings", "Combos")
MARKUP = "<img src=x><b>bold</b>"
TESTS = shell("pytest -v", f"{pytest_log()}{MARKUP}\n")
UNKNOWN = shell("frobnicate", "The quick brown fox, 17; jumps=over/the lazy dog 42 times.")
TOML = """schema_version = 1
[filters.my-build]
match_command = "^my-build"
strip_lines_matching = ["^compiling"]
[[tests.my-build]]
name = "drops progress"
input = "compiling a\\ndone"
expected = "done"
"""


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def converse(proxy, *steps, **fields):
    """One request a step, as an agent sends them."""
    await proxy.configure(defaultMode="stacked")
    for count in range(1, len(steps) + 1):
        await proxy.post("/v1/chat/completions", chat_body(steps[:count], **fields))


async def test_a_link_signs_in_once_and_no_address_holds_the_key(page, proxy):
    link, fetched = signed_link(proxy.url), []

    def note(request):
        fetched.append(request.url)

    page.on("request", note)
    await page.goto(link)
    await expect(page.get_by_role("heading", name="Savings")).to_be_visible()
    assert page.url == f"{proxy.url}/dashboard"
    await page.reload()
    await button(page, "Sign out").click()
    await page.goto(link)
    await expect(page.get_by_role("alert")).to_have_text("This link was used already.")
    page.remove_listener("request", note)
    assert fetched
    assert all(url.startswith(proxy.url) and ADMIN_KEY not in url for url in fetched)


async def test_a_pasted_key_signs_in_until_the_proxy_refuses_it(page, proxy):
    await page.goto(proxy.url)
    key = page.get_by_label("Admin key")
    await key.fill("wrong ✓")
    await key.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("not this proxy's admin key")
    await key.fill(f" {ADMIN_KEY} ")
    await key.press("Enter")
    await expect(page.get_by_role("heading", name="Savings")).to_be_visible()
    proxy.services.keys.admin = "a new key"
    await button(page, "Refresh").click()
    await expect(page.get_by_role("alert")).to_contain_text("no longer accepts")


async def test_empty_views_say_what_to_do_and_are_reached_by_keyboard(page, visit):
    await visit("Savings")
    await expect(page.locator("main")).to_contain_text("tersely wrap")
    for view, advice in (("Requests", "tersely wrap"), ("Playground", "Paste some"), ("Combos", "Press New combo")):
        await page.get_by_role("link", name=view).press("Enter")
        await expect(page.get_by_role("heading", name=view, exact=True)).to_be_focused()
        await expect(page.locator("main")).to_contain_text(advice)
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("Name")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(button(page, "New combo")).to_be_focused()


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
    money = await region(page, "Estimated money saved").locator("strong").inner_text()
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
    await visit("Savings")
    money = region(page, "Estimated money saved")
    await expect(money).to_contain_text(f"unknown No price is known for {MARKUP}.")

    (row,) = (await listings.recent_requests(proxy.services.database, 1)).requests
    cost = Cost(spent=Spend(history=2), saved=Savings(text=-1.5))
    loss = row.model_copy(update={"id": "loss", "model": "gpt-4o", "cost": cost})
    await proxy.services.database.write(*requests.adding([loss]))
    await button(page, "Refresh").click()
    await expect(money.locator("strong")).to_have_text(re.compile(r"^-\$\d"))
    await page.get_by_role("radio", name="Money").check()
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
    newest_first = ("not understood", "No filter", "too short", "stay exact", "asked again", "test-pytest")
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


async def test_the_playground_shows_before_and_after_side_by_side(page, upstream, visit):
    await visit("Playground")
    before, after = (region(page, name).locator("pre") for name in ("Before", "After"))
    await button(page, "Try an example").click()
    await expect(before.locator("del").last).to_contain_text("PASSED")
    await expect(after).to_contain_text("assert 100 == 90")
    await expect(after).not_to_contain_text("PASSED")
    left, right = await before.bounding_box(), await after.bounding_box()
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]

    text = page.get_by_label("Text")
    await text.fill(TESTS.output)
    await page.get_by_label("Mode").select_option("off")
    await button(page, "Compress").click()
    await expect(page.locator("main")).to_contain_text("Compression was off.")
    assert await after.text_content() == f"{TESTS.output}\n"

    await page.get_by_label("Kind").select_option("messages")
    await button(page, "Compress").click()
    await expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    await text.fill(json.dumps(chat_body([UNKNOWN])))
    await button(page, "Compress").click()
    await expect(before).to_contain_text(UNKNOWN.output)
    assert not upstream.received


async def test_the_catalogue_is_searched_and_shows_diagnostics(page, data_dir, visit):
    (data_dir / "rtk").mkdir(exist_ok=True)
    (data_dir / "rtk" / "filters.json").write_text('{"id": "half-done"}')
    await visit("Filters")
    await expect(region(page, "Diagnostics")).to_contain_text("half-done")
    await page.get_by_role("searchbox").fill("TEST-PYTEST")
    await expect(region(page, "Catalogue").locator("tbody strong")).to_have_text(["test-pytest"])
    await page.get_by_role("searchbox").fill("no such thing")
    await expect(region(page, "Catalogue")).to_contain_text("No filter matches")


async def test_toml_is_validated_installed_and_replaced_only_when_confirmed(page, data_dir, visit):
    async def upload(content):
        await page.get_by_label("upload").set_input_files(
            {"name": "f.toml", "mimeType": "text/plain", "buffer": content}
        )

    await visit("Filters")
    panel, installed = region(page, "Add your own"), data_dir / "rtk" / "filters.toml"
    for content, action, answer in (
        ("schema_version = 2", "Validate", "schema_version"),
        (TOML.replace('expected = "done"', f'expected = "{MARKUP}"'), "Install", f"drops progressExpected{MARKUP}"),
        (TOML, "Validate", "Valid: 1 filter, 1 of 1 test passed."),
    ):
        await page.get_by_label("Paste TOML").fill(content)
        await button(page, action).click()
        await expect(panel).to_contain_text(answer)
        assert not installed.exists()
    await button(page, "Install").click()
    await expect(region(page, "Catalogue").locator("tbody tr").first).to_contain_text("my-build")

    for content, answer in ((TOML.encode("utf-16"), "not UTF-8"), (b"#" * (2**20 + 1), "1 MiB at most")):
        await upload(content)
        await expect(panel).to_contain_text(answer)
    newer = TOML.replace("my-build", "newer-build")
    await upload(newer.replace("\n", "\r\n").encode("utf-8-sig"))
    await expect(panel).to_contain_text("Valid:")
    for choice, answer, content in (("Cancel", "Nothing was installed", TOML), ("Replace", "Installed:", newer)):
        await button(page, "Install").click()
        await button(page, choice).click()
        await expect(panel).to_contain_text(answer)
        assert installed.read_text() == content
    assert installed.with_suffix(".toml.bak").read_text() == TOML


async def test_settings_have_a_control_each_and_only_changes_are_saved(page, proxy, visit):
    def names(values, prefix=""):
        for key, value in values.items():
            yield from names(value, f"{prefix}{key}.") if value and isinstance(value, dict) else [prefix + key]

    await visit("Settings")
    controls = await page.locator("main [name]").evaluate_all("all => all.map(each => each.getAttribute('name'))")
    assert sorted(controls) == sorted(names(await proxy.api("GET", "/settings/compression")))

    await page.get_by_label("Default mode").select_option("rtk")
    await page.get_by_label("Enable grouping").press("Space")
    await page.get_by_label("Max lines per result").fill("77")
    await page.get_by_label("user", exact=True).check()
    await page.get_by_label("Stacked pipeline").fill('[{"engine": "rtk"}]')
    await page.get_by_label("Exclude commands").fill("(")
    await button(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("excludeCommands")
    await expect(page.get_by_label("Exclude commands")).to_be_focused()

    await page.get_by_label("Exclude commands").fill("make\n\ncargo test\n")
    for view in ("Combos", "Settings"):
        await page.get_by_role("link", name=view).click()
        await expect(page.get_by_role("heading", name=view, exact=True)).to_be_visible()
    await page.get_by_label("Max lines per result").press("Enter")
    await expect(page.get_by_role("status")).to_have_text("Saved 6 changes.")
    assert proxy.services.active.saved_settings == {
        "defaultMode": "rtk",
        "stackedPipeline": [{"engine": "rtk"}],
        "excludeCommands": ["make", "cargo test"],
        "rtkConfig": {"enableGrouping": True, "maxLinesPerResult": 77},
        "cavemanConfig": {"compressRoles": ["assistant", "tool", "user"]},
    }
    await page.get_by_label("Max lines per result").fill("5")
    await button(page, "Discard").click()
    await expect(page.get_by_label("Max lines per result")).to_have_value("77")


async def test_a_combo_is_created_used_changed_and_deleted(page, proxy, upstream, visit):
    await visit("Combos")
    await button(page, "New combo").click()
    await page.get_by_label("Name").fill("lite")
    await page.get_by_label("Compression").select_option("rtk")
    await page.get_by_label("Intensity").select_option("aggressive")
    await page.get_by_label("Raw output").select_option("Keep")
    await button(page, "Add a target").click()
    await page.get_by_label("Upstream").select_option("spare")
    await page.get_by_label("Model").fill("small")
    await button(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("a mode has this name")
    await page.get_by_label("Name").fill("team:a")
    await page.keyboard.press("Enter")
    await expect(region(page, "team:a")).to_contain_text("rtk, aggressive, raw output kept")
    await proxy.post("/c/team:a/v1/chat/completions", chat_body([TESTS]))
    assert (upstream.last.path, upstream.last.json["model"]) == ("/spare/chat/completions", "small")

    await button(page, "Edit").click()
    await page.get_by_label("Compression").select_option("Own settings")
    await page.get_by_label("Settings", exact=True).fill('{"defaultMode": "off"}')
    await button(page, "Remove").click()
    await button(page, "Save").click()
    await expect(region(page, "team:a")).to_contain_text("defaultMode")
    assert await proxy.api("GET", "/combos/team:a") == {"combo": "team:a", "compression": {"defaultMode": "off"}}

    await button(page, "Delete").click()
    await button(page.get_by_role("dialog"), "Delete").click()
    await expect(page.get_by_role("status")).to_have_text("Deleted team:a.")
    assert not proxy.services.active.combos


async def test_every_view_fits_a_phone_and_follows_the_colour_scheme(page, proxy, visit):
    await converse(proxy, TESTS, UNKNOWN, model="m" * 120)
    await proxy.api("POST", "/combos", {"combo": "c" * 100})
    await visit("Savings")
    wide = page.viewport_size
    await page.set_viewport_size({"width": 320, "height": 640})
    overflows = {}
    for view in VIEWS:
        await page.get_by_role("link", name=view).click()
        await expect(page.get_by_role("heading", name=view, exact=True)).to_be_visible()
        overflows[view] = await page.evaluate("document.documentElement.scrollWidth - innerWidth")
    await page.set_viewport_size(wide)
    assert overflows == dict.fromkeys(VIEWS, 0)
    for scheme in ("dark", "light"):
        await page.emulate_media(color_scheme=scheme)
        colour = await page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) < 128) == (scheme == "dark")
