"""The management API under /api."""

from aiohttp import web

from . import analytics, combos, preview, rtk, settings
from .openapi import document

ENDPOINTS = [endpoint for module in (settings, rtk, preview, combos, analytics) for endpoint in module.ENDPOINTS]


async def _openapi(request: web.Request) -> web.Response:
    return web.json_response(document(ENDPOINTS))


def routes() -> list[web.RouteDef]:
    described = [web.route(each.method, f"/api{each.path}", each.handle) for each in ENDPOINTS]
    return [*described, web.get("/api/openapi.json", _openapi)]
