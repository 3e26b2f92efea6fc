from support.conversations import chat_body
from support.servers import proxy_here
from support.stores import suite

RTK = {"engine": "rtk", "intensity": "aggressive", "rawOutput": {"enabled": True, "maxBytes": 1048576}}


async def plan_of(proxy, model="gpt-4o", prefix="", header=None):
    headers = {"x-tersely-compression": header} if header else None
    reply = await proxy.post(f"{prefix}/v1/chat/completions", chat_body([suite(1)], model=model), headers)
    return reply.headers["x-tersely-compression"].rpartition(";")[0]


async def test_a_combo_is_made_used_changed_and_deleted(proxy, upstream):
    combo = {"combo": "mine", "routing": {"targets": [{"model": "gpt-5.5"}]}, "compression": RTK}
    assert await proxy.api("POST", "/combos", combo) == combo == await proxy.api("GET", "/combos/mine")
    assert (await proxy.api("GET", "/combos"))["combos"] == [combo]
    assert await plan_of(proxy, "mine") == "rtk; source=combo"
    assert upstream.last.json["model"] == "gpt-5.5"
    assert b"tersely raw" in upstream.last.body
    changed = await proxy.api("PUT", "/combos/mine", {"compression": {"defaultMode": "off"}})
    assert changed == {**combo, "compression": {"defaultMode": "off"}}
    assert await plan_of(proxy, prefix="/c/mine") == "off; source=combo"
    assert "routing" not in await proxy.api("PUT", "/combos/mine", {"routing": None})
    await proxy.api("DELETE", "/combos/mine")
    for method in ("GET", "PUT", "DELETE"):
        await proxy.api(method, "/combos/mine", {}, status=404)


async def test_the_plan_is_the_first_that_applies(proxy):
    await proxy.api("POST", "/combos", {"combo": "mine", "compression": RTK})
    assert await plan_of(proxy) == "lite; source=default"
    await proxy.configure(autoTriggerTokens=10)
    assert await plan_of(proxy) == "stacked; source=auto-trigger"
    assert await plan_of(proxy, "mine") == "rtk; source=combo"
    assert await plan_of(proxy, "mine", header="lite") == "lite; source=request-header"
    assert await plan_of(proxy, header="mine") == "rtk; source=request-header"
    await proxy.configure(enabled=False)
    assert await plan_of(proxy, "mine", header="lite") == "off; source=off"


async def test_a_bad_combo_is_refused_by_its_field(proxy):
    await proxy.api("POST", "/combos", {"combo": "mine"})
    for combo, field in [
        ({"combo": "mine"}, "combo: mine exists"),
        ({"combo": "a/b"}, "combo"),
        ({"combo": "OFF"}, "combo: a mode"),
        ({"combo": "x", "routing": {"targets": []}}, "routing.targets"),
        ({"combo": "x", "routing": {"targets": [{"upstream": "nowhere"}]}}, "routing.targets.0.upstream"),
        ({"combo": "x", "compression": {"engine": "rtk", "intensity": "ultra"}}, "intensity"),
        ({"combo": "x", "compression": {"colour": 1}}, "compression.colour"),
        ({"combo": "x", "compression": {"excludeCommands": ["\\Qopen"]}}, "excludeCommands"),
    ]:
        assert field in (await proxy.api("POST", "/combos", combo, status=400))["error"]["message"]
    await proxy.api("PUT", "/combos/mine", {"combo": "renamed"}, status=400)
    assert (await proxy.api("GET", "/combos"))["combos"] == [{"combo": "mine"}]


async def test_a_saved_combo_lies_over_the_files_and_survives_a_restart(data_dir, upstream):
    def started():
        return proxy_here(data_dir, f"{upstream.url}/v1", combos=[{"combo": "filed", "compression": RTK}])

    async with started() as proxy:
        assert "config file" in (await proxy.api("DELETE", "/combos/filed", status=400))["error"]["message"]
        await proxy.api("PUT", "/combos/filed", {"compression": {"engine": "fold"}})
    async with started() as proxy:
        assert await plan_of(proxy, "filed") == "lite; source=combo"
        await proxy.api("DELETE", "/combos/filed")
        assert await plan_of(proxy, "filed") == "rtk; source=combo"
