"""Tells from a request's path which combo and which protocol it asks for."""

from aiohttp import web

from ..protocols import protocol_for
from ..protocols.protocol import Protocol

_COMBO = "/c/"


def without_combo(path: str) -> tuple[str, str]:
    """The name of the combo in `/c/NAME/…`, if any, and the rest of the path."""
    if not path.startswith(_COMBO):
        return "", path
    name, slash, rest = path[len(_COMBO) :].partition("/")
    return name, slash + rest


def protocol_asked(request: web.BaseRequest) -> Protocol | None:
    return protocol_for(without_combo(request.rel_url.path_safe)[1], request.headers)
