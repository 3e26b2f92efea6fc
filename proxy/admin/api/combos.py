"""Routes for combos."""

from ....config.combos import Combo, Routing
from ....config.errors import InvalidInput
from ....config.model import Json, Model, Report
from .endpoint import ApiRequest, Endpoint


class Combos(Report):
    combos: list[Combo]
    upstreams: list[str]  # the names that a target may use


class ComboChanges(Model):
    combo: str | None = None
    routing: Routing | None = None
    compression: Json | None = None


async def list_combos(request: ApiRequest) -> Combos:
    """All combos, from the config file and saved."""
    services = request.services
    return Combos(combos=list(services.active.combos.values()), upstreams=list(services.startup.options.upstreams))


async def create_combo(request: ApiRequest) -> Combo:
    """Save a new combo."""
    combo = Combo.parse(request.body)
    if combo.combo in request.services.active.combos:
        raise InvalidInput(f"combo: {combo.combo} exists already; PUT changes it")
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
    await request.services.active.save_combo(combo)
    return combo


async def delete_combo(request: ApiRequest) -> Combo:
    """Delete a saved combo."""
    combo = await get_combo(request)
    await request.services.active.delete_combo(combo.combo)
    return combo


ENDPOINTS = [
    Endpoint("GET", "/combos", list_combos, Combos, omits_none=True),
    Endpoint("POST", "/combos", create_combo, Combo, Combo, omits_none=True),
    Endpoint("GET", "/combos/{name}", get_combo, Combo, omits_none=True),
    Endpoint("PUT", "/combos/{name}", put_combo, Combo, ComboChanges, omits_none=True),
    Endpoint("DELETE", "/combos/{name}", delete_combo, Combo, omits_none=True),
]
