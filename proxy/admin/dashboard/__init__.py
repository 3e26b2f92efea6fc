"""The dashboard's files, and the route that signs a browser in. Its data comes from /api."""

from pathlib import Path

from aiohttp import web

from ..services import SERVICES
from . import tickets

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def routes() -> list[web.AbstractRouteDef]:
    return [
        web.get("/", _to_dashboard),
        web.get("/dashboard/", _to_dashboard),
        web.get("/dashboard", _file),
        web.post("/dashboard/session", _sign_in),
        web.get(r"/dashboard/{name:[a-z-]+\.(?:js|css|svg)}", _file),
    ]


async def _to_dashboard(request: web.Request) -> web.Response:
    return web.Response(status=302, headers={"Location": "/dashboard"})


async def _file(request: web.Request) -> web.FileResponse:
    path = _STATIC / request.match_info.get("name", "index.html")
    return web.FileResponse(path, headers={**_HEADERS, "Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8"})


async def _sign_in(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    key = services.keys.admin
    await tickets.redeem(request.headers.get("x-tersely-ticket", ""), key, services.database)
    return web.json_response({"key": key}, headers={"Cache-Control": "no-store"})
