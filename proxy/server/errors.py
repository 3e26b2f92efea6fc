"""The proxy's own refusals, in the error shape of the API that the client speaks."""

import json

from aiohttp import web

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    500: "api_error",
    502: "api_error",
    503: "api_error",
    504: "timeout_error",
}


def speaks_anthropic(request: web.BaseRequest) -> bool:
    return "anthropic-version" in request.headers


def error_response(request: web.BaseRequest, status: int, message: str) -> web.Response:
    error = {"message": message, "type": _TYPES.get(status, "invalid_request_error")}
    if request.path.startswith("/api/"):
        body = {"error": {"message": message}}
    elif speaks_anthropic(request) or "/v1/messages" in request.path:
        body = {"type": "error", "error": error}
    else:
        body = {"error": {**error, "param": None, "code": None}}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return web.Response(status=status, text=json.dumps(body), content_type="application/json", headers=headers)
