import json
import re


async def test_the_document_describes_every_route_and_each_needs_the_key(proxy):
    document = await proxy.api("GET", "/openapi.json")
    routes = {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}
    assert routes >= {
        *(
            (method, path)
            for method in ("GET", "PUT")
            for path in ("/api/settings/compression", "/api/context/rtk/config")
        ),
        *((method, "/api/combos/{name}") for method in ("GET", "PUT", "DELETE")),
        *(
            ("POST", f"/api/{path}")
            for path in ("context/rtk/test", "context/rtk/import", "compression/preview", "combos")
        ),
        *(("GET", f"/api/{path}") for path in ("context/rtk/filters", "context/rtk/raw-output/{id}", "combos")),
        ("GET", "/api/analytics/compression"),
    }
    for method, path in [*routes, ("GET", "/metrics")]:
        async with proxy.client.request(method, path) as reply:
            assert reply.status == 401
    referred = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert referred == set(document["components"]["schemas"])


async def test_the_document_agrees_with_what_is_taken(proxy):
    document = await proxy.api("GET", "/openapi.json")
    schemas = document["components"]["schemas"]
    (raw_id,) = document["paths"]["/api/context/rtk/raw-output/{id}"]["get"]["parameters"]
    assert [bool(re.search(raw_id["schema"]["pattern"], each)) for each in ("0", "0" * 24)] == [False, True]
    changes = document["paths"]["/api/combos/{name}"]["put"]["requestBody"]["content"]["application/json"]["schema"]
    assert "required" not in schemas[changes["$ref"].rpartition("/")[2]]
    assert "/Settings" in str(schemas["PreviewRequest"]["properties"]["config"])
    assert "/RtkConfig" in str(schemas["TrialRequest"]["properties"]["config"])


async def test_bad_queries_and_unknown_routes(proxy):
    for path, status, word in [
        ("/analytics/compression?since=1y", 400, "since"),
        ("/analytics/requests?limit=0", 400, "limit"),
        ("/analytics/compression?timeZone=Mars/Olympus", 400, "timeZone"),
        ("/analytics/compression?timeZone=../../etc/passwd", 400, "timeZone"),
        ("/analytics/conversations?project=%00", 400, "NUL"),
        ("/analytics/conversations?order=id", 400, "order"),
        ("/analytics/conversations/none", 404, "no conversation"),
        ("/nothing", 404, "Not Found"),
    ]:
        assert word in (await proxy.api("GET", path, status=status))["error"]["message"]
