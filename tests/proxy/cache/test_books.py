"""The books, held against the bills of a provider that saw each request through tersely and direct."""

import random

import pytest

from support.caching import DOLLARS_A_TOKEN, MINUTE, PROMPT, SHORT, Session
from support.conversations import shell
from support.servers import ANTHROPIC
from support.wire import stored_rows
from tersely.config.cache import CacheConfig
from tersely.engines.model.tokens import count_tokens
from tersely.proxy.cache import ledger
from tersely.proxy.telemetry.prices import prices_of


def total(rows, side):
    return sum(sum(row["cost"][side].values()) for row in rows) / DOLLARS_A_TOKEN


@pytest.mark.parametrize("mark", [SHORT, None])
@pytest.mark.parametrize("seed", [1, 2])
async def test_spend_is_exact_savings_are_not_overstated_and_never_below_zero(proxy, provider, mark, seed):
    chance = random.Random(seed)
    for n in range(4):
        session = Session(provider, mark, f"Task {n}")
        for _ in range(3):
            await session.work(proxy, chance.randint(1, 3))
            await provider.pause(chance.choice([1, 6, 12, 40]) * MINUTE, proxy)
            assert provider.saved > (0 if mark else -0.25 * count_tokens(PROMPT))  # the premium on a first write
    rows = await stored_rows(proxy)
    assert total(rows, "spent") == pytest.approx(provider.proxied.bill)
    assert 0.85 * provider.saved < total(rows, "saved") < 1.03 * provider.saved
    (account,) = (await ledger.accounts(proxy.services.database)).values()
    assert 0 < account.balance / DOLLARS_A_TOKEN <= provider.saved


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("pause", lambda session: setattr(session.provider.clock, "now", session.provider.clock.now + 400)),
        ("tools", lambda session: session.fields.update(tools=[{"name": "new"}])),
        ("system-prompt", lambda session: session.fields.update(system=f"Today: {PROMPT}")),
        ("model", lambda session: session.fields.update(model="claude-sonnet-4-5")),
        ("edited-message", lambda session: session.steps.__setitem__(0, shell("pytest -v tests/part0", "[cleared]"))),
        (
            "compaction",
            lambda session: vars(session).update(
                steps=[], task="This session is being continued from a previous conversation."
            ),
        ),
    ],
)
async def test_each_miss_names_its_cause(proxy, provider, cause, change):
    session = Session(provider)
    await session.work(proxy)
    change(session)
    await session.work(proxy, 2)
    rows = await stored_rows(proxy)
    assert [row["miss"] and row["miss"]["cause"] for row in rows] == [None] * 3 + [cause, None]
    spent = rows[3]["cost"]["spent"]
    assert (spent["expiredCache"] > 0, spent["brokenCache"] > 0) == (cause == "pause", cause != "pause")


async def test_a_miss_that_our_own_settings_caused_counts_against_us(proxy, provider):
    session = Session(provider)
    await session.work(proxy)
    await proxy.configure(enabled=False)
    await session.work(proxy, 1)
    row = (await stored_rows(proxy))[-1]
    assert (row["miss"]["cause"], row["cost"]["saved"]["text"] < 0) == ("tersely", True)


async def test_each_key_has_its_own_account_and_no_key_is_stored(proxy, provider, data_dir):
    await Session(provider, headers=ANTHROPIC | {"x-api-key": "sk-ant-rich"}).work(proxy)
    poor = Session(provider, task="Another", headers=ANTHROPIC | {"x-api-key": "sk-ant-poor"})
    await poor.ask(proxy)
    accounts, key_of = await ledger.accounts(proxy.services.database), proxy.services.ledger.key_of
    assert accounts[key_of("sk-ant-rich")].balance > 0 == accounts[key_of("sk-ant-poor")].balance
    assert not any(b"sk-ant" in path.read_bytes() for path in data_dir.rglob("*") if path.is_file())


def test_prices_have_tiers_lifetimes_and_overrides():
    def shares(*arguments, **options):
        prices = prices_of(*arguments, **options)
        return [round(price / prices.input, 3) for price in prices[2:]], round(prices.input * 1e6, 3)

    assert shares("claude-opus-5-6") == ([0.05, 1.25, 2], 4)
    assert shares("claude-fable-5-1")[0][0] == 0.025
    assert shares("us.anthropic.claude-opus-5-6", provider="aws")[1] == 4.4
    assert shares("gpt-6-sol")[0] == [0.1, 1.25, 2.5]
    assert shares("claude-sonnet-4-5", tokens=200_001)[1] == 2 * shares("claude-sonnet-4-5", tokens=200_000)[1]
    own = CacheConfig.parse({"prices": {"claude-opus-*": {"input": 2}, "mine": {"input": 1, "cacheRead": 0.5}}})
    assert shares("claude-opus-5-6", own) == ([0.05, 1.25, 2], 2)
    assert (shares("mine", own), prices_of("mine")) == (([0.5, 1, 1], 1), None)
