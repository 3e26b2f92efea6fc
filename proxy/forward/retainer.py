"""Stores the originals of shortened results, before a model can be told to ask for one."""

import logging
from collections.abc import Sequence

from ...engines.model.raw_output import RawOutput
from ..store.database import StoreError
from ..store.raw_output import RawStore

log = logging.getLogger("tersely")


class Retainer:
    def __init__(self, raws: RawStore) -> None:
        self._raws = raws
        self._kept: set[str] = set()

    async def retain(self, raws: Sequence[RawOutput], *, resent: Sequence[RawOutput] = ()) -> None:
        """Those that are resent are stored once. A new one always is, since another process may have purged it."""
        if new := {raw.id: raw for raw in (*raws, *(raw for raw in resent if raw.id not in self._kept))}:
            try:
                await self._raws.keep(list(new.values()))
                self._kept.update(new)
            except (OSError, StoreError) as error:
                log.warning("raw output was not retained: %s", error)

    def forget(self) -> None:
        """After a purge, an original that is still being resent is stored again."""
        self._kept.clear()
