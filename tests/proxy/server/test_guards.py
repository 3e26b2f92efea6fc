import pytest

from support.servers import ADMIN, ADMIN_KEY, proxy_here
from support.wire import CHAT, HELLO, MESSAGES, head, status_of
from tersely.config.errors import InvalidInput

KEY = "api-key-for-tests-9876543210"
WITH_KEY = {"TERSELY_API_KEY": KEY}
ADMIN_PATHS = ["/api/settings/compression", "/api/combos", "/api/analytics/compression", "/metrics"]
CLIENT_PATHS = ["/v1/models", "/v1/responses", "/c/any/v1/models", "/%761/models", "/dashboard/../v1/models"]
WEBSOCKET = ("Connection: Upgrade", "Upgrade: websocket")


@pytest.fixture
async def guarded(data_dir, upstream):
    async with proxy_here(data_dir, upstream.url, env=WITH_KEY) as started:
        yield started


async def get(proxy, path, *headers, **host):
    return await status_of(proxy, head(f"GET {path} HTTP/1.1", *headers, **host))


async def test_management_needs_the_admin_key(guarded):
    for path in ADMIN_PATHS:
        for wrong in ("Accept: */*", f"Authorization: Bearer {KEY}", "Authorization: Bearer \xe9", f"x-api-key: {KEY}"):
            assert await get(guarded, path, wrong) == 401
        assert await get(guarded, path, f"Authorization: Bearer {ADMIN_KEY}") == 200
    assert await get(guarded, "/%61pi/combos", f"x-tersely-key: {KEY}") == 401
    assert await get(guarded, "/healthz") == 200


async def test_no_route_reaches_the_upstream_without_the_api_key(guarded, upstream):
    for path in CLIENT_PATHS:
        for wrong in ((), WEBSOCKET, (f"Authorization: Bearer {ADMIN_KEY}",), (f"x-tersely-key: {KEY[:-1]}",)):
            assert await get(guarded, path, *wrong) == (404 if "dashboard" in path else 401)
    said = await (await guarded.post(MESSAGES.path, HELLO, MESSAGES.headers)).json()
    assert (said["type"], said["error"]["type"]) == ("error", "authentication_error")
    assert upstream.received == []


async def test_our_keys_stay_here_and_the_clients_passes(guarded, upstream):
    theirs = {"Authorization": "Bearer sk-theirs"}
    for headers in (
        {"Authorization": f"Bearer {KEY}"},
        {"x-api-key": KEY, **ADMIN},
        {"api-key": KEY, "x-goog-api-key": KEY},
        {"x-tersely-key": KEY, **theirs},
    ):
        assert (await guarded.post(CHAT.path, HELLO, headers)).status == 200
        assert not [value for value in upstream.last.headers.values() if KEY in value or ADMIN_KEY in value]
    assert upstream.last.headers["Authorization"] == theirs["Authorization"]


async def test_a_foreign_origin_or_host_gets_403_everywhere(proxy, upstream):
    admin = f"Authorization: Bearer {ADMIN_KEY}"
    for path in ("/", "/healthz", "/dashboard", *ADMIN_PATHS, *CLIENT_PATHS):
        for origin in ("https://site.example", "null", "http://127.0.0.1:1"):
            assert await get(proxy, path, admin, f"Origin: {origin}") == 403
        assert await get(proxy, path, "Origin: https://site.example", *WEBSOCKET) == 403
        for host in ("site.example", "127.0.0.1.site.example", "site.example@127.0.0.1", "["):
            assert await get(proxy, path, admin, f"Origin: http://{host}", host=host) in (400, 403)
        assert await get(proxy, path, admin, host="site.example") == 403
    preflight = await proxy.client.options(CHAT.path, headers={"Origin": "https://site.example"})
    assert (preflight.status, "Access-Control-Allow-Origin" in preflight.headers) == (403, False)
    assert upstream.received == []


async def test_this_machines_own_names_pass(proxy):
    for host in ("localhost:8177", "127.0.0.1", "[::1]:8177", "LOCALHOST"):
        assert await get(proxy, "/v1/models", f"Origin: http://{host}", host=host) == 200
    assert await status_of(proxy, b"GET /healthz HTTP/1.0\r\n\r\n") == 200


@pytest.mark.parametrize(
    ("options", "env", "named"),
    [
        ({"host": "0.0.0.0"}, {}, "TERSELY_API_KEY"),
        ({"upstreams": {"main": {"apiKeyEnv": "MAIN_KEY"}}}, {"MAIN_KEY": "sk-main"}, "TERSELY_API_KEY"),
        ({"upstreams": {"main": {"apiKeyEnv": "MAIN_KEY"}}}, WITH_KEY, "MAIN_KEY"),
        ({"compression": {"defaultMod": "off"}}, {}, "defaultMod"),
    ],
)
async def test_an_unsafe_or_mistaken_start_is_refused(data_dir, upstream, options, env, named):
    for each in options.get("upstreams", {}).values():
        each["url"] = upstream.url
    with pytest.raises(InvalidInput, match=named):
        async with proxy_here(data_dir, upstream.url, env=env, **options):
            pass


async def test_a_base_url_without_v1_is_explained(proxy):
    reply = await proxy.post("/chat/completions", HELLO)
    assert reply.status == 404
    assert "/v1" in (await reply.json())["error"]["message"]


async def test_a_key_from_a_file_with_windows_line_ends_works(data_dir, upstream):
    async with proxy_here(data_dir, f"{upstream.url}/v1", env={"TERSELY_API_KEY": f"{KEY}\r"}) as proxy:
        assert (await proxy.post(CHAT.path, HELLO, {"x-tersely-key": KEY})).status == 200
