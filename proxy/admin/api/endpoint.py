"""One route of the management API, described once for both the router and the OpenAPI document."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import orjson
from aiohttp import web
from pydantic import BaseModel

from ....config.errors import InvalidInput
from ....config.model import Json, Model
from ...store.database import StoreError
from ..reporting import turn_at
from ..services import SERVICES, Services


@dataclass(frozen=True)
class ApiRequest:
    services: Services
    path: dict[str, str]
    query: Any
    body: Json


Handler = Callable[[ApiRequest], Awaitable[BaseModel | str]]


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Handler  # its docstring is the summary
    returns: type[BaseModel] | None  # None for plain text
    takes: type[Model] | None = None
    query: type[Model] | None = None
    omits_none: bool = False
    is_report: bool = False
    path_pattern: str = ".+"  # for the document: what the parameter in the path looks like

    async def handle(self, request: web.Request) -> web.Response:
        services = request.app[SERVICES]
        if "\0" in request.path + "".join(request.query.values()):  # PostgreSQL would fail on it
            raise InvalidInput("the address must not hold a NUL character")
        query = self.query.parse(dict(request.query)) if self.query else None
        body = _json_object(await request.read()) if self.takes else {}
        await services.recorder.flush()  # so that reports are current, and a change applies to later requests only
        with contextlib.suppress(StoreError):  # what is in force can still be shown, and a change reads again
            await services.active.refresh()
        async with turn_at(services.database) if self.is_report else contextlib.nullcontext():
            result = await self.handler(ApiRequest(services, dict(request.match_info), query, body))
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        if isinstance(result, str):
            return web.Response(text=result, headers=headers)
        reply = await asyncio.to_thread(_json, result, self.omits_none)
        return web.Response(body=reply, content_type="application/json", headers=headers)


def _json(result: BaseModel, omits_none: bool) -> bytes:
    """Part by part, since pydantic would hold the interpreter for the whole of a long report."""
    fields = type(result).model_fields
    parts = {fields[name].alias: value for name, value in result if value is not None or not omits_none}
    return orjson.dumps(parts, default=lambda part: part.model_dump(exclude_none=omits_none))


def _json_object(data: bytes) -> Json:
    try:
        body = orjson.loads(data.decode("utf-8-sig"))
        orjson.dumps([[[[body]]]])  # what is taken must not be too deep to store or to send back
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"the body is not JSON that we can take: {error}") from error
    if not isinstance(body, dict):
        raise InvalidInput("the body must be a JSON object")
    return body
