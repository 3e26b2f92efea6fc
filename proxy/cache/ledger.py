"""Each key's account in the store, under a salted hash of the key."""

import hashlib
import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Mapping

from ...config.regex import encoded
from ..store import key_value
from ..store.database import Database, Statement, StoreError
from ..store.expiry import DAY, purge_rows
from .account import HABIT, Account

log = logging.getLogger("tersely")

_ADD = """INSERT INTO ledger VALUES ($1, $2, $3, $4)
    ON CONFLICT (key, item) DO UPDATE SET amount = ledger.amount + excluded.amount, used_at = excluded.used_at"""
_READ = "SELECT item, amount FROM ledger WHERE key = $1"
_DAYS, _MOST_ROWS = 400, 500_000
_REMEMBERED_PAUSES = 10_000
_REST_SECONDS = 5


def adding(changes: Mapping[str, Account]) -> Statement:
    now = int(time.time())
    rows = ((key, item, amount, now) for key, change in changes.items() for item, amount in change.items.items())
    return _ADD, sorted(row for row in rows if row[2])


class Ledger:
    def __init__(self, database: Database, salt: str) -> None:
        self._database = database
        self._salt = bytes.fromhex(salt)
        self._open_stakes = defaultdict[str, float](float)  # of requests that are under way here, or not booked yet
        self._resting_until = 0.0

    @classmethod
    async def opened(cls, database: Database) -> Ledger:
        salt = secrets.token_hex(16)
        try:
            salt = await key_value.settle(database, key_value.INTERNAL, "salt", salt)
        except StoreError as error:
            log.warning("keys get new accounts until a restart, since the store failed: %s", error)
        return cls(database, salt)

    def key_of(self, identity: str) -> str:
        return hashlib.blake2b(encoded(identity), key=self._salt, digest_size=8).hexdigest()

    async def account(self, key: str) -> Account | None:
        """Less the stakes that are still open. None while the store cannot tell."""
        if time.monotonic() < self._resting_until:
            return None
        try:
            account = Account({row[0]: row[1] for row in await self._database.fetch(_READ, key)})
        except StoreError:
            self._resting_until = time.monotonic() + _REST_SECONDS
            return None
        account.stake("marks", self._open_stakes.get(key, 0))
        return account

    def open_stake(self, key: str, dollars: float) -> None:
        """A negative amount closes it."""
        self._open_stakes[key] += dollars
        if abs(self._open_stakes[key]) < 1e-12:
            del self._open_stakes[key]

    async def reserve(self, key: str, dollars: float) -> bool:
        """Take a refresh's cost out of the balance first and look afterwards, since other workers do the same."""
        await self._stake_on_refresh(key, dollars)
        if (account := await self.account(key)) and account.balance >= 0:
            return True
        await self._stake_on_refresh(key, -dollars)
        return False

    async def _stake_on_refresh(self, key: str, dollars: float) -> None:
        change = Account()
        change.stake("refreshes", dollars)
        await self._database.write(adding({key: change}), durable=False)


async def accounts(database: Database) -> dict[str, Account]:
    found: dict[str, Account] = {}
    for key, item, amount in await database.fetch("SELECT key, item, amount FROM ledger"):
        found.setdefault(key, Account()).items[item] = amount
    return found


async def purge(database: Database, now: float) -> None:
    """An account goes whole or not at all. Old habits fade by half once a key has many pauses."""
    newest = "SELECT MAX(used_at) FROM ledger AS own WHERE own.key = ledger.key"
    busy = f"SELECT key FROM ledger WHERE item = '{HABIT}user' AND amount > {_REMEMBERED_PAUSES}"
    await database.write(
        (f"UPDATE ledger SET used_at = ({newest}) WHERE used_at < ({newest})", [()]),
        (f"UPDATE ledger SET amount = amount / 2 WHERE item LIKE '{HABIT}%' AND key IN ({busy})", [()]),
        durable=False,
    )
    await purge_rows(database, "ledger", "used_at", now - _DAYS * DAY, _MOST_ROWS)
