import json
import re
import tomllib

import pytest
from playwright.async_api import expect

from support.browsing import MARKUP, TESTS, UNKNOWN, button, come_back, converse, go_to, region, signed_link
from support.conversations import chat_body, messages_body, pytest_log, responses_body, shell
from support.servers import ADMIN_KEY, proxy_here
from support.tool_traffic import converse_with_tools
from tersely.config.settings import CavemanConfig

pytestmark = pytest.mark.asyncio(loop_scope="module")

VIEWS = (
    *("Spend", "Savings", "Conversations", "Requests", "Tools", "Keys"),
    *("Playground", "Filters", "Settings", "Combos"),
)
TOML = """schema_version = 1
[filters.my-build]
match_command = "^my-build"
strip_lines_matching = ["^compiling"]
[[tests.my-build]]
name = "drops progress"
input = "compiling a\\ndone"
expected = "done"
"""


async def test_a_link_signs_in_once_and_no_address_holds_the_key(page, proxy):
    link, fetched = signed_link(proxy.url), []

    def note(request):
        fetched.append(request.url)

    page.on("request", note)
    await page.goto(link)
    await expect(page.get_by_role("heading", name="Spend")).to_be_visible()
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
    await expect(page.get_by_role("heading", name="Spend")).to_be_visible()
    proxy.services.keys.admin = "a new key"
    await come_back(page)
    await expect(page.get_by_role("alert")).to_contain_text("no longer accepts")


async def test_empty_views_say_what_to_do_and_are_reached_by_keyboard(page, proxy, visit):
    await visit("Savings")
    await expect(page.locator("main")).to_contain_text(
        f"OPENAI_BASE_URL={proxy.url}/v1 or ANTHROPIC_BASE_URL={proxy.url}."
    )
    for view, advice in (("Requests", "tersely wrap"), ("Playground", "Paste some"), ("Combos", "Press New combo")):
        await page.get_by_role("link", name=view, exact=True).press("Enter")
        await expect(page.get_by_role("heading", name=view, exact=True)).to_be_focused()
        await expect(page.locator("main")).to_contain_text(advice)
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("Name")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(button(page, "New combo")).to_be_focused()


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
    await expect(page.locator("main")).to_contain_text("from before this change")
    await page.get_by_label("Mode").select_option("off")
    await expect(page.locator("main")).to_contain_text("Compression was off.")
    assert await after.text_content() == f"{TESTS.output}\n"

    await page.get_by_label("Kind").select_option("messages")
    await button(page, "Compress").click()
    await expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    await text.fill(json.dumps(chat_body([UNKNOWN])))
    await button(page, "Compress").click()
    await expect(before).to_contain_text(UNKNOWN.output)
    assert not upstream.received


async def test_the_playground_gives_the_proxys_saving_in_each_protocol_and_says_when_that_is_none(page, proxy, visit):
    await proxy.configure(autoTriggerTokens=10)
    await visit("Playground")
    for route, build in (("messages", messages_body), ("responses", responses_body)):
        body = build([shell(f"pytest -v {route}", pytest_log(len(route) * 10))])
        saved = int((await proxy.post(f"/v1/{route}", body)).headers["x-tersely-compression"].rpartition("=")[2])
        await page.get_by_label("Text").fill(json.dumps(body))
        await button(page, "Compress").click()
        await expect(page.locator("h2[role=status]")).to_have_text(re.compile(f"^{saved:,} tokens removed"))
    await proxy.configure(enabled=False)
    for view in ("Settings", "Playground"):
        await go_to(page, view)
    await expect(page.locator("h2[role=status]")).to_have_text("Nothing was removed")
    await page.get_by_label("Mode").select_option("rtk")
    await expect(page.locator("h2[role=status]")).to_contain_text("tokens removed")
    await expect(page.locator("main")).to_contain_text("Compression is off in Settings")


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
    newer = TOML.replace("^compiling", "^(?:compiling|linking)")
    await upload(newer.replace("\n", "\r\n").encode("utf-8-sig"))
    await expect(panel).to_contain_text("Valid:")
    for choice, answer, content in (("Cancel", "Nothing was changed", TOML), ("Replace", "Installed:", newer)):
        await button(page, "Install").click()
        await button(page, choice).click()
        await expect(panel).to_contain_text(answer)
        assert tomllib.loads(installed.read_text()) == tomllib.loads(content)
    assert installed.with_suffix(".toml.bak").read_text() == TOML


async def test_filters_add_up_even_on_a_double_click_and_each_can_be_removed(page, visit):
    await visit("Filters")
    own = region(page, "Catalogue").locator("tr", has=button(page, "Remove"))
    for name in ("first", "second"):
        await page.get_by_label("Paste TOML").fill(TOML.replace("my-build", name))
        await button(page, "Install").dblclick()
        await expect(region(page, "Add your own")).to_contain_text("Installed: 1 filter")
        await expect(page.get_by_role("dialog")).to_have_count(0)
    for left in (["first", "second"], ["second"]):
        await expect(own.locator("strong")).to_have_text(left)
        await button(own.first, "Remove").click()
        await button(page.get_by_role("dialog"), "Remove").click()
    await expect(own).to_have_count(0)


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
    await expect(page.get_by_role("alert")).to_contain_text(["Entry 1: ", "Not saved: see Exclude commands."])
    await expect(page.get_by_label("Exclude commands")).to_be_focused()

    await page.get_by_label("Exclude commands").fill("make\n\ncargo test\n")
    for view in ("Combos", "Settings"):
        await go_to(page, view)
    await page.get_by_label("Max lines per result").press("Enter")
    await expect(page.get_by_role("status")).to_have_text("Saved 6 changes.")
    assert proxy.services.active.saved_settings == {
        "defaultMode": "rtk",
        "stackedPipeline": [{"engine": "rtk"}],
        "excludeCommands": ["make", "cargo test"],
        "rtkConfig": {"enableGrouping": True, "maxLinesPerResult": 77},
        "cavemanConfig": {"compressRoles": [*CavemanConfig().compress_roles, "user"]},
    }
    await page.get_by_label("Max lines per result").fill("5")
    await button(page, "Discard").click()
    await expect(page.get_by_label("Max lines per result")).to_have_value("77")


async def test_a_setting_returns_to_the_config_files_value(page, data_dir, upstream):
    env = {"TERSELY_COMPRESSION": '{"autoTriggerTokens": 8000}'}
    async with proxy_here(data_dir, f"{upstream.url}/v1", env=env) as proxy:
        prices = {"a": {"input": 1}, "b": {"input": 2}}
        await proxy.configure(autoTriggerTokens=1, defaultMode="rtk", cacheConfig={"prices": prices})
        await page.goto(signed_link(proxy.url))
        await go_to(page, "Settings")
        trigger = page.locator(".field", has=page.get_by_label("Auto trigger tokens"))
        await expect(trigger).to_contain_text("without that it is 8000")
        await page.get_by_label("Default mode").select_option("lite")
        await page.get_by_label("Prices", exact=True).fill('{"b": {"input": 2}}')
        await button(trigger, "Reset").click()
        await expect(trigger.locator("input")).to_have_value("8000")
        await button(page, "Save").click()
        await expect(page.get_by_role("status")).to_have_text("Saved 2 changes.")
        assert proxy.services.active.saved_settings == {"cacheConfig": {"prices": {"b": {"input": 2}}}}


async def test_on_a_phone_a_refusal_stands_by_its_field_and_no_edit_is_lost(page, proxy, visit):
    await page.set_viewport_size({"width": 360, "height": 640})
    await visit("Settings")
    for label, wrong, right, advice in (
        ("Enabled filters", "pytest", "test-pytest", "There is no filter 'pytest'; did you mean test-pytest?"),
        ("Skip rules", "zzz", "", "There is no rule 'zzz'; the rules are"),
    ):
        await page.get_by_label(label).fill(wrong)
        await button(page, "Save").click()
        await expect(page.locator(".problem:not(:empty)")).to_contain_text(advice)
        await page.get_by_label(label).click()  # nothing covers it
        assert (await page.locator(".save-bar").bounding_box())["height"] < 110
        await page.get_by_label(label).fill(right)

    async with proxy.services.active._changing:  # the save has to wait
        await button(page, "Save").click()
        await page.get_by_label("Max lines per result").fill("77")
    await expect(page.get_by_role("status")).to_have_text("Saved 1 change. 1 unsaved change.")
    await expect(page.get_by_label("Max lines per result")).to_be_focused()
    await page.reload()
    await expect(page.get_by_label("Max lines per result")).to_have_value("77")
    assert proxy.services.active.saved_settings == {"rtkConfig": {"enabledFilters": ["test-pytest"]}}


async def test_a_combos_card_works_in_each_protocol_and_a_stale_page_erases_nothing(page, proxy, upstream, visit):
    await visit("Combos")
    await button(page, "New combo").click()
    await page.get_by_label("Name").fill("my pipe")
    await page.get_by_label("Compression").select_option("Own settings")
    await page.get_by_label("Settings", exact=True).fill('{"stackedPipeline": [{"engine": "rtk"}]}')
    await button(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("a name begins with a letter or a digit")
    await page.get_by_label("Name").fill("pipe")
    await button(page, "Save").click()
    card = region(page, "pipe")
    openai, anthropic = [
        await card.locator("dl div", has_text=api).locator("code").inner_text() for api in ("OpenAI", "Anthropic")
    ]
    await expect(card).not_to_contain_text("as the model")
    for url, build in (
        (f"{openai}/chat/completions", chat_body),
        (f"{openai}/responses", responses_body),
        (f"{anthropic}/v1/messages", messages_body),
    ):
        reply = await proxy.post(url, build([TESTS]))
        assert reply.headers["x-tersely-compression"].startswith("stacked; source=combo")
        assert b"PASSED" not in upstream.last.body

    routing = {"targets": [{"model": "small"}]}
    await proxy.api("PUT", "/combos/pipe", {"routing": routing})
    await button(page, "Edit").click()
    await button(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("Not saved: someone changed pipe")
    await button(page, "Cancel").click()
    await expect(card).to_contain_text("as the model")
    await button(page, "Edit").click()
    await button(page, "Save").click()
    await expect(page.get_by_role("status")).to_have_text("Saved pipe.")
    assert (await proxy.api("GET", "/combos/pipe"))["routing"] == routing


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
    await converse_with_tools(proxy, 1, agent="a" * 100)
    await visit("Savings")
    await page.set_viewport_size({"width": 320, "height": 640})
    overflows = {}
    for view in VIEWS:
        await go_to(page, view)
        overflows[view] = await page.evaluate("document.documentElement.scrollWidth - innerWidth")
    assert overflows == dict.fromkeys(VIEWS, 0)
    for scheme in ("dark", "light"):
        await page.emulate_media(color_scheme=scheme)
        colour = await page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) < 128) == (scheme == "dark")
