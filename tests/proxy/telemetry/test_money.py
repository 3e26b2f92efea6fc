"""One figure in every report, held against the bills of a provider that saw each request through tersely and direct."""

import asyncio
import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.caching import DOLLARS_A_TOKEN, MINUTE, MODEL, Provider, Session
from support.servers import ADMIN, ANTHROPIC, proxy_here
from support.stores import run_tersely
from support.wrapping import Machine
from tersely.proxy.telemetry.money import Money

ANN = ANTHROPIC | {"x-api-key": "sk-ant-of-ann", "user-agent": "claude-cli/2", "x-tersely-project": "shop"}
LOGIN = ANTHROPIC | {"x-api-key": "sk-ant-oat-1", "user-agent": "opencode/1", "x-tersely-project": "blog"}


@pytest.fixture
def provider(upstream):
    return Provider(upstream)


@pytest.fixture
async def proxy(data_dir, upstream, provider, store_env):
    """Ann's conversation has a pause that refreshes bridge and then changes its tools; the login's cache expires."""
    env = store_env | {"TERSELY_COMPRESSION": '{"defaultMode": "rtk"}'}
    async with proxy_here(data_dir, f"{upstream.url}/v1", env=env, clock=provider.clock) as running:
        ann, login = Session(provider, headers=ANN), Session(provider, task="Write.", headers=LOGIN)
        await login.work(running, 1)
        await ann.work(running, 3)
        await provider.pause(12 * MINUTE, running)
        await ann.work(running, 1)
        ann.fields["tools"] = [{"name": "new"}]
        await ann.work(running, 1)
        await login.work(running, 1)
        yield running


async def test_the_report_equals_the_bill_and_its_parts_add_up(proxy, provider, data_dir, store_env):
    report = await proxy.api("GET", "/analytics/compression")
    money = report["money"]
    assert money["spent"] == pytest.approx(provider.proxied.bill * DOLLARS_A_TOKEN)
    assert money["savedPct"] == pytest.approx(100 * provider.saved / provider.direct.bill, rel=0.15)
    assert money["savedPct"] == round(100 * money["saved"] / (money["spent"] + money["saved"]), 2)
    assert (report["totalRequests"], report["refreshes"]) == (7, len(provider.refreshes)) == (7, 2)
    assert (report["unpricedRequests"], report["estimatedUsdSaved"]) == (0, round(money["saved"], 6))
    assert sum(report["spentByCause"].values()) == pytest.approx(money["spent"])
    assert sum(report["savedByLever"].values()) == pytest.approx(money["saved"])
    assert all(report["spentByCause"].values())
    misses = report["missesByCause"]
    assert {cause: each["misses"] for cause, each in misses.items()} == {"pause": 1, "tools": 1}
    assert misses["pause"]["spent"] == pytest.approx(report["spentByCause"]["expiredCache"])
    listed = (await proxy.api("GET", "/analytics/conversations"))["conversations"]
    named = (report[name].values() for name in ("byModel", "byProject", "byAgent", "byKey", "byMode"))
    for parts in (listed, report["byTime"], *named):
        assert sum(part["money"]["spent"] for part in parts) == pytest.approx(money["spent"])
        assert sum(part["requests"] for part in parts) == 7
    at_list_prices = {"shop": False, "blog": True}
    assert {name: each["money"]["atListPrices"] for name, each in report["byProject"].items()} == at_list_prices
    assert {each["project"]: each["money"]["atListPrices"] for each in listed} == at_list_prices

    async with proxy.client.get("/metrics", headers=ADMIN) as reply:
        families = text_string_to_metric_families(await reply.text())
        samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert samples["tersely_saved_ratio",] == money["savedPct"] / 100
    assert samples["tersely_spent_dollars_total", "refreshes"] == report["spentByCause"]["refreshes"]
    assert samples["tersely_model_spent_dollars_total", MODEL] == pytest.approx(money["spent"])
    assert (samples["tersely_refreshes_total", "200"], samples["tersely_cache_misses_total", "tools"]) == (2, 1)

    text = (await asyncio.to_thread(run_tersely, data_dir, "stats", env=store_env)).stdout
    assert f"({money['savedPct']:.1f}% of the invoice), at list prices\n" in text
    for line in ("Cache refreshes  2", "expired cache ", "tools +1 ", "shop +5 ", "opencode +2 ", listed[0]["id"]):
        assert re.search(f"^{line}", text, re.MULTILINE), text


async def test_conversations_and_requests_are_filtered_and_paged(proxy):
    async def projects(query):
        page = await proxy.api("GET", f"/analytics/conversations?{query}")
        return [each["project"] for each in page["conversations"]], page["total"]

    assert await projects("order=spent") == (["shop", "blog"], 2)
    assert await projects("limit=1&offset=1&since=24h") == (["shop"], 2)
    assert await projects(f"agent=opencode&model={MODEL}&kind=main&parent=") == (["blog"], 1)
    assert await projects(f"key={proxy.services.ledger.key_of('sk-ant-of-ann')}") == (["shop"], 1)
    assert await projects("project=' OR 1=1 --") == await projects("project=") == ([], 0)

    (shop,) = (await proxy.api("GET", "/analytics/conversations?project=shop"))["conversations"]
    assert (shop["requests"], shop["refreshes"], shop["misses"], shop["kind"]) == (5, 2, 1, "main")
    first = await proxy.api("GET", f"/analytics/conversations/{shop['id']}?limit=4")
    rest = await proxy.api("GET", f"/analytics/conversations/{shop['id']}?after={first['next']}")
    turns = first["turns"] + rest["turns"]
    assert (first.items() >= shop.items(), rest["next"]) == (True, None)
    assert [turn["isRefresh"] for turn in turns] == [False] * 3 + [True] * 2 + [False] * 2
    assert (turns[5]["pauseSeconds"], turns[6]["miss"]["cause"]) == (pytest.approx(12 * MINUTE, abs=2), "tools")
    assert sum(sum(turn["cost"]["spent"].values()) for turn in turns) == pytest.approx(shop["money"]["spent"])

    ids, before = [], ""
    while before is not None:
        page = await proxy.api("GET", f"/analytics/requests?limit=3&before={before}")
        ids, before = ids + [row["id"] for row in page["requests"]], page["next"]
    assert ids == sorted(set(ids), reverse=True) and len(ids) == 9
    own = await proxy.api("GET", f"/analytics/requests?conversation={shop['id']}")
    assert [row["id"] for row in own["requests"]] == [turn["id"] for turn in reversed(turns)]


async def test_keys_are_named_and_show_their_ledgers_and_none_is_stored(proxy, data_dir, store_env, caplog):
    def tersely(*arguments, **options):
        return asyncio.to_thread(run_tersely, data_dir, "keys", *arguments, env=store_env, **options)

    caplog.set_level("INFO", "tersely")
    ann, login = (await proxy.api("GET", "/keys"))["keys"]
    assert await proxy.api("POST", "/keys", {"key": "sk-ant-of-ann", "name": "Ann"}) == {"id": ann["id"], "name": "Ann"}
    assert (await proxy.api("GET", "/analytics/compression"))["keyNames"] == {ann["id"]: "Ann"}
    assert (await proxy.api("GET", "/analytics/conversations?project=shop"))["conversations"][0]["keyName"] == "Ann"
    assert 0 < ann["ledger"]["refreshes"]["cost"] < ann["ledger"]["refreshes"]["saved"]
    assert sum(it["saved"] - it["cost"] for it in ann["ledger"].values()) == pytest.approx(ann["money"]["saved"])
    assert 0 < ann["balance"] < ann["money"]["saved"]

    assert (await tersely("name", "Team", input="sk-ant-oat-2\r\n")).stdout == f"{login['id']} is now Team\n"
    for method, path, body in (
        ("PUT", f"/keys/{ann['id']}", {"name": "sk-ant-of-ann"}),
        ("PUT", "/keys/sk-ant-of-ann", {"name": "Ann"}),
        ("POST", "/keys", {"key": "Ann", "name": "sk-ant-of-ann"}),
        ("POST", "/keys", {"key": ["sk-ant-of-ann"], "name": "Ann"}),
        ("POST", "/keys", {"key": " ", "name": "Ann"}),
        ("PUT", f"/keys/{ann['id']}", {"name": "two\nlines"}),
    ):
        assert "sk-ant" not in json.dumps(await proxy.api(method, path, body, status=400))
    text = (await tersely()).stdout
    assert re.search(rf"^Ann {ann['id']} +5 +\$.*^refreshes +\$.*^balance.*subscription paid: Team", text, re.M | re.S)
    await proxy.api("DELETE", f"/keys/{ann['id']}")
    await proxy.api("DELETE", f"/keys/{ann['id']}", status=404)
    assert [each["name"] for each in (await proxy.api("GET", "/keys"))["keys"]] == ["", "Team"]
    assert "sk-ant" not in caplog.text
    assert not any(b"sk-ant" in path.read_bytes() for path in data_dir.rglob("*") if path.is_file())


async def test_wrap_gives_the_figure_that_stats_gives(tmp_path, upstream):
    machine = Machine(tmp_path)
    machine.install("tool", "chat()")
    settings = '{"defaultMode": "rtk", "cacheConfig": {"prices": {"m": {"input": 5, "output": 25}}}}'
    env = {"OPENAI_API_KEY": "k", "TERSELY_COMPRESSION": settings}
    *_, said = await machine.wrap("--upstream", f"{upstream.url}/v1", "tool", **env)
    money = Money.parse(json.loads(run_tersely(tmp_path / "data", "stats", "--json").stdout)["money"])
    assert money.spent == pytest.approx(10 * 5e-6 + 25e-6)
    assert said.endswith(f" tokens removed; {money}\n")


@pytest.mark.parametrize(
    ("spent", "saved", "words"),
    [
        (1500, 500, "$1,500.00 spent, $500.00 saved (25.0% of the invoice)"),
        (0.011, -0.001, "$0.0110 spent, $0.0010 lost (10.0% of the invoice)"),
        (0, 0, "$0.00 spent, $0.00 saved (0.0% of the invoice)"),
    ],
)
def test_the_figure_in_words(spent, saved, words):
    assert str(Money.of(spent, saved)) == words
