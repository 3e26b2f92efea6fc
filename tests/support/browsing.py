"""Finds and starts Chromium, makes sign-in links, and finds things on a page."""

import shutil

from support.conversations import chat_body, pytest_log, shell
from support.servers import ADMIN_KEY
from tersely.proxy.admin.dashboard import tickets

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<img src=x><b>bold</b>"
TESTS = shell("pytest -v", f"{pytest_log()}{MARKUP}\n")
UNKNOWN = shell("frobnicate", "The quick brown fox, 17; jumps=over/the lazy dog 42 times.")


async def launch(playwright):
    return await playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, "--disable-sync"])


def signed_link(url):
    return f"{url}/dashboard#ticket={tickets.issue(ADMIN_KEY)}"


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def converse(proxy, *steps, **fields):
    """One request a step, as an agent sends them."""
    await proxy.configure(defaultMode="stacked")
    for count in range(1, len(steps) + 1):
        await proxy.post("/v1/chat/completions", chat_body(steps[:count], **fields))


async def go_to(page, view):
    await page.get_by_role("link", name=view, exact=True).click()
    await page.get_by_role("heading", name=view, exact=True).wait_for()


async def come_back(page):
    """As when its window gets the focus, the page asks for news at once."""
    await page.evaluate("dispatchEvent(new Event('focus'))")
