"""Settings, combos, installed filters and other small facts, as JSON values in namespaces."""

from collections.abc import Mapping
from typing import Any

import orjson

from ...config.model import Json
from .database import Database, marks

COMPRESSION, COMBOS, FILTERS = "compression", "combos", "filters"
LEARNED, KEY_NAMES, INTERNAL = "learned", "key-names", "internal"


async def read_all(database: Database, *namespaces: str) -> dict[str, Json]:
    spaces: dict[str, Json] = {namespace: {} for namespace in namespaces or (COMPRESSION, COMBOS, FILTERS)}
    query = f"SELECT namespace, key, value FROM key_value WHERE namespace IN ({marks(len(spaces))}) ORDER BY key"
    for namespace, key, value in await database.fetch(query, *spaces):
        try:
            spaces[namespace][key] = orjson.loads(value)
        except orjson.JSONDecodeError:
            spaces[namespace][key] = None  # valid nowhere, so whoever reads it reports it
    return spaces


async def read(database: Database, namespace: str) -> Json:
    return (await read_all(database, namespace))[namespace]


async def settle(database: Database, namespace: str, key: str, value: Any) -> Any:
    """Store this value unless there is one, and return the one that stands."""
    if (found := (await read(database, namespace)).get(key)) is not None:
        return found
    row = namespace, key, orjson.dumps(value).decode()
    await database.write(("INSERT INTO key_value VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", [row]))
    return (await read(database, namespace)).get(key, value)


async def put(database: Database, namespace: str, values: Mapping[str, Any]) -> None:
    query = (
        "INSERT INTO key_value VALUES ($1, $2, $3) ON CONFLICT (namespace, key) DO UPDATE SET value = excluded.value"
    )
    await database.write((query, [(namespace, key, orjson.dumps(value).decode()) for key, value in values.items()]))


async def delete(database: Database, namespace: str, key: str) -> None:
    await database.write(("DELETE FROM key_value WHERE namespace = $1 AND key = $2", [(namespace, key)]))
