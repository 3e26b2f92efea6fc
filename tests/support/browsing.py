"""Finds and starts Chromium, and makes sign-in links."""

import shutil

from support.servers import ADMIN_KEY
from tersely.proxy.admin.dashboard import tickets

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


async def launch(playwright):
    return await playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, "--disable-sync"])


def signed_link(url):
    return f"{url}/dashboard#ticket={tickets.issue(ADMIN_KEY)}"
