import json

import pytest

from support.caching import DOLLARS_A_TOKEN, MINUTE, Provider, Session
from support.caching import LONG as HOUR_MARK
from support.conversations import messages_body, shell
from support.replaying import THINKING, assistant, claude_log, run, text, user
from support.servers import proxy_here
from support.stores import suite

SETTINGS = {"defaultMode": "rtk"}


class LoggedSession(Session):
    """It keeps what Claude Code would have logged, had it gone direct."""

    def __init__(self, *arguments, **fields):
        super().__init__(*arguments, **fields)
        self.exchanges = []

    async def take_turn(self, proxy):
        """Three tests are run; then it answers in words, and waits for the user."""
        for left in (2, 1, 0):
            self.steps.append(suite(len(self.steps)))
            self.provider.stop_reason = "tool_use" if left else "end_turn"
            body, now = self.body(), self.provider.clock.now
            self.exchanges.append((now, body["messages"], self.provider.direct.usage(body, now)))
            if proxy:
                assert (await proxy.post("/v1/messages", body, self.headers)).status == 200
                await proxy.services.recorder.flush()
            self.provider.clock.now += 1

    def body(self):
        body = super().body()
        for turn in reversed(range(3, len(self.steps), 3)):
            body["messages"][2 * turn + 1 : 2 * turn + 1] = [assistant(text("Done.")), user([text("Go on.")])]
        return body


async def play(provider, proxy, pauses, name="a", **fields):
    session = LoggedSession(provider, task=f"Fix {name}.", **fields)
    for minutes in pauses:
        await session.take_turn(proxy)
        await provider.pause(minutes * MINUTE, *([proxy] if proxy else []))
    return claude_log(name, session.exchanges)


@pytest.fixture
def provider(upstream, monkeypatch):
    monkeypatch.setenv("TERSELY_COMPRESSION", json.dumps(SETTINGS))
    return Provider(upstream)


@pytest.mark.parametrize(
    ("lever", "fields", "cache"),
    [("refreshes", {}, {}), ("lifetime", {}, {"refresh": False}), ("marks", {"mark": None}, {})],
)
async def test_the_saving_is_near_what_the_proxy_makes(data_dir, provider, recorded, monkeypatch, lever, fields, cache):
    env = {"TERSELY_COMPRESSION": json.dumps(SETTINGS | {"cacheConfig": cache})}
    async with proxy_here(data_dir, f"{provider.upstream.url}/v1", env=env, clock=provider.clock) as proxy:
        rows = await play(provider, proxy, [1, 7, 12, 7, 1, 9, 7, 12, 7, 300], **fields)
    monkeypatch.setenv("TERSELY_COMPRESSION", env["TERSELY_COMPRESSION"])
    invoice = recorded(rows)
    simulated = invoice["modes"]["current"]
    assert invoice["spent"] == pytest.approx(provider.direct.bill * DOLLARS_A_TOKEN)
    assert simulated["savedPct"] == pytest.approx(100 * provider.saved / provider.direct.bill, abs=2)
    assert simulated["refreshes"] == pytest.approx(len(provider.refreshes), abs=2)
    assert simulated["savedByLever"][lever] > 0.05 * invoice["spent"]
    assert sum(simulated["savedByLever"].values()) == pytest.approx(simulated["saved"])
    assert simulated["saved"] + simulated["spent"] == pytest.approx(invoice["spent"])


def refreshes(invoice):
    return invoice["modes"]["current"]["refreshes"]


def route(credential):
    return {"type": "api-request-route", "credential": credential}


async def test_a_subscription_gets_no_refreshes(provider, recorded, save):
    rows = await play(provider, None, [1, 7, 7, 7])
    assert refreshes(recorded(rows)) > 0 and recorded(rows)["assumedApiKeyRequests"] == 12
    for invoice in (
        recorded([route("login"), *rows], "--billing", "api-key"),
        recorded(rows, "--billing", "subscription"),
    ):
        assert (refreshes(invoice), invoice["atListPrices"], invoice["assumedApiKeyRequests"]) == (0, True, 0)
    assert refreshes(recorded([route("key"), *rows], "--billing", "subscription")) > 0
    assert "At list prices" in run(save("login.jsonl", [route("login"), *rows])).stdout


async def test_an_hours_cache_suggests_a_subscription_also_for_the_logs_that_follow(provider, recorded):
    rows = await play(provider, None, [1], mark=HOUR_MARK) + await play(provider, None, [1, 7, 7, 7], "b")
    assert (recorded(rows)["subscriptionRequests"], refreshes(recorded(rows))) == (15, 0)
    assert refreshes(recorded(rows, "--billing", "api-key")) > 0


async def test_a_refresh_is_paid_out_of_what_earlier_conversations_saved(provider, recorded):
    """The conversation that pauses has nothing to shorten. Its rows stand first in the file either way."""

    def quiet(start):
        usage = {"input_tokens": 0, "output_tokens": 1, "cache_creation_input_tokens": 20_000}
        bodies = [messages_body([shell("true", "")] * turn)["messages"] for turn in range(2)]
        return claude_log("quiet", [(start + 400 * turn, body, usage) for turn, body in enumerate(bodies)])

    def rescued(rows):
        return recorded(rows)["modes"]["current"]["savedByLever"]["refreshes"] > 0

    began = provider.clock.now
    saving = await play(provider, None, [1, 1, 1])
    assert rescued(quiet(began + 9000) + saving)
    assert not rescued(quiet(began - 9000) + saving)
    assert recorded(quiet(began))["modes"]["current"]["saved"] == 0


async def test_a_model_that_thinks_on_a_budget_cannot_be_refreshed(provider, recorded):
    rows = await play(provider, None, [1, 7, 7, 7])

    def with_thinking(model):
        def changed(message):
            return message | {"model": model, "content": [THINKING, *message["content"]]}

        return [each | {"message": changed(each["message"])} if each["type"] == "assistant" else each for each in rows]

    assert refreshes(recorded(with_thinking("claude-opus-4-5-20251101"))) == 0
    assert refreshes(recorded(with_thinking("claude-opus-4-6"))) > 0


async def test_off_saves_and_costs_nothing(provider, recorded):
    invoice = recorded(await play(provider, None, [7, 7], mark=None), "--mode", "off")
    assert (invoice["modes"]["off"]["spent"], invoice["modes"]["off"]["refreshes"]) == (invoice["spent"], 0)
