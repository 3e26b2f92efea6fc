"""Routes for the keys that pay."""

from pydantic import Field

from ....config.model import Model
from ...telemetry.periods import Since
from .. import keys
from ..keys import KEY_ID, Keys, NamedKey
from .analytics import PeriodQuery
from .endpoint import ApiRequest, Endpoint


class KeysQuery(PeriodQuery):
    since: Since = "30d"


class Name(Model):
    name: str


class KeyAndName(Name):
    key: str = Field(repr=False, description="The provider's key. It is hashed, and neither stored nor logged.")


async def list_keys(request: ApiRequest) -> Keys:
    """Each key's spend in a period, and its ledger."""
    services = request.services
    return await keys.key_report(services.database, request.query.period, services.active.settings.cache_config)


async def name_key(request: ApiRequest) -> NamedKey:
    """Name a key, given the key itself. It need not have been used yet."""
    asked, ledger = KeyAndName.parse(request.body), request.services.ledger
    return await keys.name_key(request.services.database, ledger, keys.id_of(asked.key, ledger), asked.name)


async def name_key_by_id(request: ApiRequest) -> NamedKey:
    """Name a key, given its id."""
    services = request.services
    return await keys.name_key(services.database, services.ledger, request.path["id"], Name.parse(request.body).name)


async def forget_key_name(request: ApiRequest) -> NamedKey:
    """Remove a key's name. Its figures stay."""
    return await keys.forget_name(request.services.database, request.path["id"])


ENDPOINTS = [
    Endpoint("GET", "/keys", list_keys, Keys, query=KeysQuery, is_report=True),
    Endpoint("POST", "/keys", name_key, NamedKey, KeyAndName),
    Endpoint("PUT", "/keys/{id}", name_key_by_id, NamedKey, Name, path_pattern=f"^{KEY_ID}$"),
    Endpoint("DELETE", "/keys/{id}", forget_key_name, NamedKey, path_pattern=f"^{KEY_ID}$"),
]
