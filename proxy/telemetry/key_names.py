"""The names that an admin has given to keys, by each key's id."""

from ..store import key_value
from ..store.database import Database


async def key_names(database: Database) -> dict[str, str]:
    stored = await key_value.read(database, key_value.KEY_NAMES)
    return {key: name for key, name in stored.items() if isinstance(name, str)}
