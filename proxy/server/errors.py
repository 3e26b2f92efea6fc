"""The proxy's own refusals, in the error shape of the API that the client speaks."""

from aiohttp import web

from ...config.model import Json
from ..protocols import CHAT, protocol_for
from .paths import protocol_asked


def error_response(request: web.BaseRequest, status: int, message: str, details: Json | None = None) -> web.Response:
    if request.path.startswith("/api/"):
        body = {"error": {"message": message}}
    else:  # a base URL that lacks its /v1 still shows whose client this is
        protocol = protocol_asked(request) or protocol_for(f"/v1{request.path}", request.headers) or CHAT
        body = protocol.error(status, message, details or {})
    return web.json_response(body, status=status, headers={"WWW-Authenticate": "Bearer"} if status == 401 else None)
