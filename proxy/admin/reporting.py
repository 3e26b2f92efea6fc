"""Reports take turns at the store, so that they never hold all the connections that requests need."""

import asyncio
from weakref import WeakKeyDictionary

from ..store.database import Database

_locks: WeakKeyDictionary[Database, asyncio.Lock] = WeakKeyDictionary()


def turn_at(database: Database) -> asyncio.Lock:
    return _locks.setdefault(database, asyncio.Lock())
