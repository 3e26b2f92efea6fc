"""Routes for combos."""

from pydantic import Field

from ....config.combos import Combo, Routing
from ....config.errors import InvalidInput
from ....config.model import Json, Model, Report
from .endpoint import ApiRequest, Endpoint


class Combos(Report):
    combos: list[Combo]
    upstreams: list[str]  # the names that a target may use
    revisions: dict[str, str] = Field(description="By combo. Each changes with its combo.")


class AsRead(Model):
    revision: str | None = Field(default=None, description="From the list. If the combo has changed since, 409.")


class ComboChanges(Model):
    combo: str | None = None
    routing: Routing | None = None
    compression: Json | None = None


async def list_combos(request: ApiRequest) -> Combos:
    """All combos, from the config file and saved."""
    combos, upstreams = request.services.active.combos, request.services.startup.options.upstreams
    revisions = {name: combo.revision for name, combo in combos.items()}
    return Combos(combos=list(combos.values()), upstreams=list(upstreams), revisions=revisions)


async def create_combo(request: ApiRequest) -> Combo:
    """Save a new combo."""
    combo = Combo.parse(request.body)
    if combo.combo in request.services.active.combos:
        raise InvalidInput(f"combo: {combo.combo} exists already; change that one, or choose another name")
    await request.services.active.save_combo(combo)
    return combo


async def get_combo(request: ApiRequest) -> Combo:
    """One combo."""
    return request.services.active.combo(request.path["name"])


async def put_combo(request: ApiRequest) -> Combo:
    """Replace the `routing` or `compression` that is given; null removes one."""
    known = await get_combo(request)
    if ComboChanges.parse(request.body).combo not in (None, known.combo):
        raise InvalidInput("combo: must be the name in the path")
    combo = Combo.parse(known.model_dump() | request.body | {"combo": known.combo})
    await request.services.active.save_combo(combo, request.query.revision)
    return combo


async def delete_combo(request: ApiRequest) -> Combo:
    """Delete a saved combo."""
    combo = await get_combo(request)
    await request.services.active.delete_combo(combo.combo, request.query.revision)
    return combo


ENDPOINTS = [
    Endpoint("GET", "/combos", list_combos, Combos, omits_none=True),
    Endpoint("POST", "/combos", create_combo, Combo, Combo, omits_none=True),
    Endpoint("GET", "/combos/{name}", get_combo, Combo, omits_none=True),
    Endpoint("PUT", "/combos/{name}", put_combo, Combo, ComboChanges, AsRead, omits_none=True),
    Endpoint("DELETE", "/combos/{name}", delete_combo, Combo, query=AsRead, omits_none=True),
]
