"""What upstreams have refused. Every worker reads it from the store, so each refusal is met once."""

import hashlib
import logging
import time
from typing import Literal

from ..store import key_value
from ..store.database import Database, StoreError
from ..store.expiry import DAY

log = logging.getLogger("tersely")

Feature = Literal["marks", "lifetime", "refresh"]
_DAYS = 30  # then the upstream gets another try, since gateways learn


class Lessons:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._refused: dict[str, float] = {}
        self._accepted: set[tuple[str, Feature]] = set()

    def allows(self, base: str, feature: Feature) -> bool:
        return time.time() - self._refused.get(_name(base, feature), 0) > _DAYS * DAY

    def has_accepted(self, base: str, feature: Feature) -> bool:
        return (base, feature) in self._accepted

    def accepted(self, base: str, feature: Feature) -> None:
        self._accepted.add((base, feature))

    async def refused(self, base: str, feature: Feature) -> None:
        name = _name(base, feature)
        self._refused[name] = now = time.time()
        try:
            await key_value.put(self._database, key_value.LEARNED, {name: now})
        except StoreError as error:
            log.warning("other workers will not hear of that refusal: %s", error)

    async def reload(self) -> None:
        stored = await key_value.read(self._database, key_value.LEARNED)
        self._refused |= {name: max(at, self._refused.get(name, 0)) for name, at in stored.items() if type(at) is float}


def _name(base: str, feature: Feature) -> str:
    return f"{feature} {hashlib.sha256(base.encode()).hexdigest()[:16]}"
