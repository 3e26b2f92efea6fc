"""The management API under /api."""

from aiohttp import web

from . import analytics, combos, keys, preview, rtk, settings, status, tools
from .openapi import document

_MODULES = (settings, rtk, preview, combos, analytics, tools, keys, status)
ENDPOINTS = [endpoint for module in _MODULES for endpoint in module.ENDPOINTS]


async def _openapi(request: web.Request) -> web.Response:
    return web.json_response(document(ENDPOINTS))


def routes() -> list[web.RouteDef]:
    described = [web.route(each.method, f"/api{each.path}", each.handle) for each in ENDPOINTS]
    return [*described, web.get("/api/openapi.json", _openapi)]
