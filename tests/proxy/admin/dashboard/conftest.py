"""A browser for each module. Its tests share its event loop, so the servers here do too."""

import os

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from support.browsing import CHROMIUM, NAMES, go_to, launch, signed_link
from support.servers import mock_upstream, proxy_here

expect.set_options(timeout=20_000)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not CHROMIUM:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"the dashboard's tests need a browser on PATH: {', '.join(NAMES)}")
    async with async_playwright() as playwright, await launch(playwright) as started:
        yield started


@pytest_asyncio.fixture(loop_scope="module")
async def upstream():
    async with mock_upstream() as started:
        yield started


@pytest_asyncio.fixture(loop_scope="module")
async def proxy(data_dir, upstream):
    async with proxy_here(data_dir, f"{upstream.url}/v1", upstreams={"spare": {"url": f"{upstream.url}/spare"}}) as it:
        yield it


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def tab(browser):
    return await browser.new_page(timezone_id="America/Los_Angeles")


@pytest_asyncio.fixture(loop_scope="module")
async def page(tab):
    """A test fails if a script raises, or if the page tries what its security policy forbids."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: "Failed to load resource" in message.text or faults.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    await tab.set_viewport_size({"width": 1280, "height": 720})
    yield tab
    await tab.evaluate("location.protocol === 'http:' && sessionStorage.clear()")
    await tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


@pytest.fixture
def visit(page, proxy):
    async def signed_in_at(view):
        await page.goto(signed_link(proxy.url))
        await go_to(page, view)

    return signed_in_at
