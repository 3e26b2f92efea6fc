"""Takes screenshots of every view, filled with sample traffic: `python screenshots.py FOLDER`.

The conversations are made up from tests/golden and this project's source. They go through a real proxy to a mock,
while the proxy's clock is set back so that they spread over a day. `readme.png` is docs/dashboard.png.
"""

import asyncio
import random
import sys
import tempfile
from pathlib import Path

from playwright.async_api import async_playwright

ROOT = Path(__file__).parents[4]
sys.path.insert(0, str(ROOT / "tests"))

from support.browsing import launch, signed_link  # noqa: E402
from support.caching import MINUTE, Provider, Session  # noqa: E402
from support.conversations import numbered, read, shell  # noqa: E402
from support.servers import ANTHROPIC, mock_upstream, proxy_here  # noqa: E402
from support.tool_traffic import OF_SERVERS  # noqa: E402

TOOLS = ("test-pytest", "test-vitest", "git-status", "git-diff", "git-log", "shell-grep", "pip", "cargo-build")
TURNS_BY_HOUR = (14, 22, 18, 9, 0, 0, 0, 0, 0, 8, 15, 24, 27, 20, 11, 17, 25, 29, 23, 26, 16, 12, 19, 24)
PEOPLE = {"Ann": ("claude-cli", "shop"), "Bo": ("opencode", "blog"), "CI": ("opencode", "shop")}
DEFINITIONS = [{"name": name, "description": "Does one thing well. " * 60} for name in ("bash", "Read", *OF_SERVERS)]
VIEWS = {
    "Spend": None,
    "Savings": None,
    "Conversations": None,
    "Requests": ".opener >> nth=1",
    "Tools": "summary",
    "Keys": None,
    "Playground": "text=Try an example",
    "Filters": None,
    "Settings": "[name=enabled]",
    "Combos": None,
}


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


async def converse(proxy, provider, chance, turns):
    name = chance.choice(list(PEOPLE))
    agent, project = PEOPLE[name]
    headers = ANTHROPIC | {"x-api-key": f"key of {name}", "user-agent": agent, "x-tersely-project": project}
    session = Session(provider, task=f"Task {chance.random()}", headers=headers, tools=DEFINITIONS)
    session.fields["model"] = chance.choice(["claude-opus-5-6", "claude-sonnet-4-5"])
    for step in conversation(chance, turns):
        session.steps.append(step)
        waits = chance.random() < 0.1
        provider.stop_reason = "end_turn" if waits else "tool_use"
        await session.ask(proxy)
        await provider.pause(chance.choice([2, 7, 12, 25]) * MINUTE if waits else 20, proxy)
        if chance.random() < 0.02:
            session.fields["tools"] = session.fields["tools"][:-1]


async def send_traffic(proxy, provider):
    chance, now = random.Random(1), provider.clock.now
    await proxy.configure(rtkConfig={"rawOutputRetention": "always"})
    await proxy.api("POST", "/combos", {"combo": "logs", "compression": {"engine": "rtk", "intensity": "standard"}})
    await proxy.api("POST", "/combos", {"combo": "review", "routing": {"targets": [{"model": "gpt-5"}]}})
    for name in PEOPLE:
        await proxy.api("POST", "/keys", {"key": f"key of {name}", "name": name})
    provider.clock.now = 0
    for hours_ago, turns in zip(range(23, -1, -1), TURNS_BY_HOUR):
        provider.clock.now = max(provider.clock.now, now - (hours_ago + 0.6) * 3600)
        await converse(proxy, provider, chance, turns)


async def photograph(page, url, folder, suffix):
    async def shot(name):
        await page.wait_for_timeout(400)
        whole = name not in ("requests", "filters", "settings", "ledger", "combo-editor")
        await page.screenshot(path=folder / f"{name}-{suffix}.png", full_page=whole)

    await page.goto(f"{url}/dashboard")
    await shot("sign-in")
    await page.goto(signed_link(url))
    await page.get_by_role("heading", name="Spent on").wait_for()
    if suffix == "light":
        await page.screenshot(path=folder / "readme.png")
    for view, control in VIEWS.items():
        await page.get_by_role("link", name=view, exact=True).click()
        await page.get_by_role("heading", name=view, exact=True).wait_for()
        if view == "Tools":
            await page.get_by_label("Over days").fill("0")
            await page.get_by_label("Uncalled in").fill("10")
        if control:
            await page.click(control)
        await shot(view.lower())
        if view == "Conversations":
            await page.get_by_role("radio", name="Dearest").check()
            await page.wait_for_timeout(400)
            await page.click("tbody a")
            await shot("conversation")
        if view == "Keys":
            await page.click("text=Ledger")
            await shot("ledger")
            await page.keyboard.press("Escape")
    await page.get_by_role("button", name="Edit").last.click()
    await shot("combo-editor")


async def main(folder):
    async with mock_upstream() as upstream, async_playwright() as playwright:
        provider, browser = Provider(upstream), await launch(playwright)
        with tempfile.TemporaryDirectory() as data:
            async with proxy_here(data, f"{upstream.url}/v1", clock=provider.clock) as proxy:
                await send_traffic(proxy, provider)
                for suffix, width in (("light", 1240), ("dark", 1240), ("narrow", 360)):
                    scheme = "dark" if suffix == "dark" else "light"
                    page = await browser.new_page(viewport={"width": width, "height": 960}, color_scheme=scheme)
                    page.on("pageerror", lambda error: print(error, file=sys.stderr))
                    await photograph(page, proxy.url, folder, suffix)
                    await page.close()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
