"""Takes screenshots of every view, filled with sample traffic: `python tests/dashboard/screenshots.py FOLDER`.

The conversations are made up from tests/golden and this project's source. They go through a real proxy to a mock,
while the proxy's clock is set back so that they spread over a day. `readme.png` is docs/dashboard.png.
"""

import asyncio
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from aiohttp import web
from playwright.async_api import async_playwright

ROOT = Path(__file__).parents[4]
sys.path.insert(0, str(ROOT / "tests"))

from support.browsing import launch, signed_link  # noqa: E402
from support.conversations import chat_body, messages_body, numbered, read, shell  # noqa: E402
from support.servers import ANTHROPIC, mock_upstream, proxy_here  # noqa: E402
from tersely.engines.model.tokens import count_tokens  # noqa: E402

TOOLS = ("test-pytest", "test-vitest", "git-status", "git-diff", "git-log", "shell-grep", "pip", "cargo-build")
TURNS_BY_HOUR = (14, 22, 18, 9, 0, 0, 0, 0, 0, 8, 15, 24, 27, 20, 11, 17, 25, 29, 23, 26, 16, 12, 19, 24)


def captured(path):
    command, _, output = path.read_text().split("\n", 2)
    return shell(command.removeprefix("$ "), output)


def conversation(chance, turns):
    captures = sorted(path for tool in TOOLS for path in (ROOT / "tests/golden" / tool).glob("*.txt"))
    sources = sorted(path for part in ("engines", "filters", "config") for path in (ROOT / part).rglob("*.py"))
    steps = []
    for _ in range(turns):
        source, roll = chance.choice(sources), chance.random()
        name = source.relative_to(ROOT).as_posix()
        if roll < 0.65:
            steps.append(read(name, numbered(source.read_text())))
        elif roll < 0.7:
            steps.append(shell(f"pygmentize {name}", source.read_text()))
        else:
            steps.append(steps[-1] if steps and roll > 0.97 else captured(chance.choice(captures)))
    return steps


class Provider:
    """Bills what it receives, and as cached the messages that the request before began with too."""

    def __init__(self):
        self.before = []

    async def __call__(self, request, body):
        messages = [json.dumps(message) for message in json.loads(body)["messages"]]
        total = sum(map(count_tokens, messages))
        cached = sum(map(count_tokens, self.before)) if messages[: len(self.before)] == self.before else 0
        self.before = messages
        usage = {"prompt_tokens": total, "completion_tokens": 120, "prompt_tokens_details": {"cached_tokens": cached}}
        if request.path.endswith("/messages"):
            usage = {"input_tokens": 0, "output_tokens": 120}
            usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": total - cached}
        return web.json_response({"usage": usage})


async def send_traffic(proxy):
    chance = random.Random(1)
    await proxy.configure(rtkConfig={"rawOutputRetention": "always"})
    await proxy.api("POST", "/combos", {"combo": "logs", "compression": {"engine": "rtk", "intensity": "standard"}})
    await proxy.api("POST", "/combos", {"combo": "review", "routing": {"targets": [{"model": "gpt-5"}, {}]}})
    for hours_ago, turns in zip(range(23, -1, -1), TURNS_BY_HOUR):
        steps, prefix = conversation(chance, turns), "" if hours_ago % 4 else "/c/logs"
        with mock.patch("tersely.proxy.forward.forwarder.time", wraps=time) as clock:
            clock.time = lambda back=hours_ago * 3600: time.time() - back
            for turn in range(1, turns + 1):
                if hours_ago % 3:
                    await proxy.post(f"{prefix}/v1/messages", messages_body(steps[:turn]), ANTHROPIC)
                else:
                    await proxy.post(f"{prefix}/v1/chat/completions", chat_body(steps[:turn], model="gpt-5"))


async def photograph(page, url, folder, suffix):
    async def shot(name):
        await page.wait_for_timeout(400)
        await page.screenshot(path=folder / f"{name}-{suffix}.png", full_page=name in ("savings", "playground"))

    await page.goto(f"{url}/dashboard")
    await shot("sign-in")
    await page.goto(signed_link(url))
    await page.get_by_role("heading", name="Breakdown").wait_for()
    await shot("savings")
    if suffix == "light":
        await page.screenshot(path=folder / "readme.png")
    for view, button in (
        ("Requests", ".opener >> nth=1"),
        ("Playground", "text=Try an example"),
        ("Filters", None),
        ("Settings", "[name=enabled]"),
        ("Combos", None),
    ):
        await page.get_by_role("link", name=view).click()
        await page.get_by_role("heading", name=view, exact=True).wait_for()
        if button:
            await page.click(button)
        await shot(view.lower())
    await page.get_by_role("button", name="Edit").last.click()
    await shot("combo-editor")


async def main(folder):
    with tempfile.TemporaryDirectory() as data:
        async with mock_upstream() as upstream, proxy_here(data, f"{upstream.url}/v1") as proxy:
            upstream.handler = Provider()
            await send_traffic(proxy)
            async with async_playwright() as playwright:
                browser = await launch(playwright)
                for suffix, width in (("light", 1240), ("dark", 1240), ("narrow", 375)):
                    scheme = "dark" if suffix == "dark" else "light"
                    page = await browser.new_page(viewport={"width": width, "height": 852}, color_scheme=scheme)
                    page.on("pageerror", lambda error: print(error, file=sys.stderr))
                    await photograph(page, proxy.url, folder, suffix)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
