import pytest

from support.conversations import chat_body, results_of
from support.servers import ADMIN, proxy_here
from support.stores import suite
from tersely.config.errors import InvalidInput
from tersely.config.settings import Settings
from tersely.engines.caveman.rules import all_rules
from tersely.proxy.store import key_value

SETTINGS, RTK = "/settings/compression", "/context/rtk/config"


async def test_the_defaults(proxy):
    settings = await proxy.api("GET", SETTINGS)
    top = {
        "enabled": True,
        "defaultMode": "lite",
        "autoTriggerMode": "stacked",
        "autoTriggerTokens": 4000,
        "stackedPipeline": [{"engine": "rtk", "intensity": "standard"}, {"engine": "caveman", "intensity": "full"}],
        "excludeTools": [],
        "excludeCommands": [],
    }
    rtk = {
        **dict.fromkeys(("enabled", "applyToToolResults", "preserveDocstrings", "customFiltersEnabled"), True),
        **dict.fromkeys(("applyToAssistantMessages", "applyToCodeBlocks", "enableGrouping"), False),
        **dict.fromkeys(("stripCodeComments", "trustProjectFilters"), False),
        "intensity": "standard",
        "enabledFilters": [],
        "disabledFilters": [],
        "maxLinesPerResult": 120,
        "maxCharsPerResult": 12000,
        "deduplicateThreshold": 3,
        "groupingThreshold": 3,
        "rawOutputRetention": "never",
        "rawOutputMaxBytes": 1048576,
    }
    assert top.items() <= settings.items()
    assert rtk.items() <= settings["rtkConfig"].items()
    assert await proxy.api("GET", RTK) == settings["rtkConfig"]
    assert await proxy.api("PUT", SETTINGS, settings) == settings


async def test_a_put_merges_applies_at_once_and_survives_a_restart(data_dir, upstream):
    env, base = {"TERSELY_COMPRESSION": '{"rtkConfig": {"maxCharsPerResult": 999}}'}, f"{upstream.url}/v1"
    async with proxy_here(data_dir, base, env=env) as proxy:
        await proxy.configure(defaultMode="rtk", rtkConfig={"maxLinesPerResult": 50})
        await proxy.post("/v1/chat/completions", chat_body([suite(1)]))
        assert "PASSED" not in results_of(upstream.last.json)[0]
        rtk = await proxy.api("PUT", RTK, {"disabledFilters": ["test-pytest"], "deduplicateThreshold": 500})
        await proxy.post("/v1/chat/completions", chat_body([suite(1)]))
        assert "PASSED" in results_of(upstream.last.json)[0]
        assert (rtk["maxLinesPerResult"], rtk["maxCharsPerResult"], rtk["deduplicateThreshold"]) == (50, 999, 100)
    async with proxy_here(data_dir, base) as proxy:
        assert await proxy.api("GET", RTK) == {**rtk, "maxCharsPerResult": 12000}


async def test_a_refused_put_names_the_field_and_changes_nothing(proxy):
    before = await proxy.api("GET", SETTINGS)
    for change, field in [
        ({"defaultMode": "turbo"}, "defaultMode"),
        ({"default_mode": "off"}, "default_mode: unknown key"),
        ({"enabled": "false"}, "enabled"),
        ({"autoTriggerTokens": -1}, "autoTriggerTokens"),
        ({"autoTriggerTokens": 10**30}, "autoTriggerTokens"),
        ({"autoTriggerTokens": 5.0}, "autoTriggerTokens: must be a whole number"),
        ({"rtkConfig": {"rawOutputMaxBytes": 0}}, "rtkConfig.rawOutputMaxBytes"),
        ({"rtkConfig": {"rawOutputMaxAgeDays": 10**6}}, "rtkConfig.rawOutputMaxAgeDays"),
        ({"foldConfig": {"minReferenceLines": 4}}, "foldConfig.minReferenceLines"),
        ({"agingConfig": {"keepTurns": 0}}, "agingConfig.keepTurns"),
        ({"excludeCommands": [""]}, "excludeCommands.0"),
        ({"rtkConfig": None}, "rtkConfig"),
        ({"rtkConfig": {"colour": 1}}, "rtkConfig.colour: unknown key"),
        ({"stackedPipeline": [{"engine": "rtk", "intensity": "ultra"}]}, "stackedPipeline.0"),
        ({"cavemanConfig": {"preservePatterns": ["(?<=a)b"]}}, "cavemanConfig.preservePatterns.0"),
        ({"excludeCommands": ["\\Qvalid alone, but not inside a group"]}, "excludeCommands"),
    ]:
        refusal = await proxy.api("PUT", SETTINGS, {"autoTriggerMode": "off", **change}, status=400)
        assert list(refusal) == ["error"]
        assert field in refusal["error"]["message"]
    assert await proxy.api("GET", SETTINGS) == before
    assert await proxy.services.database.fetch("SELECT key FROM key_value WHERE namespace <> 'internal'") == []


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff", b'{"a":' * 900 + b"1" + b"}" * 900], ids=len)
async def test_a_body_that_is_no_json_object(proxy, body):
    async with proxy.client.put(f"/api{SETTINGS}", data=body, headers=ADMIN) as reply:
        assert reply.status == 400
        assert "body" in (await reply.json())["error"]["message"]


async def test_a_null_or_a_delete_lets_the_config_file_apply_again(data_dir, upstream):
    env = {"TERSELY_COMPRESSION": '{"defaultMode": "standard", "rtkConfig": {"maxCharsPerResult": 999}}'}
    async with proxy_here(data_dir, f"{upstream.url}/v1", env=env) as proxy:
        below = await proxy.api("GET", SETTINGS)
        await proxy.configure(defaultMode="rtk", enabled=False, rtkConfig={"maxCharsPerResult": 5})
        assert await proxy.configure(defaultMode=None, rtkConfig={"maxCharsPerResult": None}) == below | {
            "enabled": False
        }
        assert await proxy.api("GET", "/settings/layers") == {
            "saved": {"enabled": False},
            "unsaved": below,
            "ignored": [],
        }
        await proxy.api("PUT", SETTINGS, {"rtkConfig": {"colour": None}}, status=400)
        assert await proxy.api("DELETE", SETTINGS) == below


async def test_an_unknown_name_is_refused_with_advice_unless_it_was_stored_before(proxy):
    step = {"engine": "rtk", "config": {"disabledFilters": ["git-stauts"]}}
    for change, advice in [
        (
            {"rtkConfig": {"enabledFilters": ["pytset"]}},
            "rtkConfig.enabledFilters: there is no filter 'pytset'; did you mean test-pytest?",
        ),
        ({"stackedPipeline": [step]}, "did you mean git-status?"),
        ({"cavemanConfig": {"skipRules": [f"{all_rules()[0].name}x"]}}, f"did you mean {all_rules()[0].name}?"),
    ]:
        for method, path, body in (
            ("PUT", SETTINGS, change),
            ("POST", "/combos", {"combo": "a", "compression": change}),
        ):
            assert advice in (await proxy.api(method, path, body, status=400))["error"]["message"]
    await key_value.put(proxy.services.database, key_value.COMPRESSION, {"rtkConfig": {"disabledFilters": ["gone"]}})
    stored = await proxy.api("GET", SETTINGS)
    assert (stored["rtkConfig"]["disabledFilters"], await proxy.api("PUT", SETTINGS, stored)) == (["gone"], stored)


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        ({"enabled": 1}, "enabled: must be true or false"),
        ({"autoTriggerTokens": 2**31}, "autoTriggerTokens: must be 2,147,483,647 or less"),
        ({"excludeTools": "bash"}, "excludeTools: must be a list"),
        ({"stackedPipeline": [3]}, "stackedPipeline.0: must be an object"),
        ({"stackedPipeline": [{}]}, "stackedPipeline.0.engine: is required"),
        (
            {"stackedPipeline": [{"engine": "rtk", "intensity": "x"}]},
            "stackedPipeline.0.intensity: must be 'minimal', 'standard' or 'aggressive', or 'lite', 'full' or 'ultra'",
        ),
        ({"toolsConfig": {"hide": [""]}}, "toolsConfig.hide.0: must not be empty"),
        ({"agingConfig": {"cacheWritePrice": 0}}, "agingConfig.cacheWritePrice: must be more than 0"),
    ],
)
def test_a_bad_value_gets_a_sentence(change, sentence):
    with pytest.raises(InvalidInput) as caught:
        Settings.parse(change)
    assert str(caught.value) == sentence
