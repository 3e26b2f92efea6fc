"""Who spent what: each key's name, spend and ledger. A key is known by its id alone, a salted hash."""

import re

from pydantic import Field

from ...config.cache import CacheConfig
from ...config.errors import InvalidInput, Refusal
from ...config.model import Report
from ..cache.account import Account
from ..cache.ledger import Ledger, accounts
from ..protocols import MESSAGES
from ..store import key_value
from ..store.database import Database
from ..telemetry.key_names import key_names
from ..telemetry.money import Money, money_of
from ..telemetry.periods import Period
from ..telemetry.rows import Savings
from ..telemetry.sums import StoredTotals
from ..telemetry.totals import Totals

KEY_ID = "[0-9a-f]{16}"
_LONGEST_NAME = 60
_LIKE_A_KEY = re.compile(r"\bsk-\S{8}|(?=[\w-]*\d)[\w-]{32}", re.ASCII)


class NamedKey(Report):
    id: str
    name: str


class Lever(Report):
    saved: float
    cost: float


class KeyAccount(NamedKey):
    requests: int = Field(description="In the period, as is `money`.")
    money: Money | None
    ledger: dict[str, Lever] = Field(description="US dollars by lever, since the key was first seen.")
    balance: float = Field(description="What tersely may still stake on the cache for this key.")


class Keys(Report):
    keys: list[KeyAccount]


async def key_report(database: Database, period: Period, config: CacheConfig) -> Keys:
    sums = await StoredTotals(database, period.start, config).by_name("key")
    books, names = await accounts(database), await key_names(database)
    found = [
        _key_account(key, names.get(key, ""), sums.get(key, Totals()), books.get(key, Account()))
        for key in {*sums, *books, *names}
        if re.fullmatch(KEY_ID, key)
    ]
    return Keys(keys=sorted(found, key=lambda each: (-each.money.spent if each.money else 0, -each.requests, each.id)))


def _key_account(key: str, name: str, totals: Totals, account: Account) -> KeyAccount:
    ledger = {lever: Lever(saved=account.gained(lever), cost=account.staked(lever)) for lever in Savings.model_fields}
    balance = round(account.balance, 9)
    return KeyAccount(
        id=key, name=name, requests=totals.requests, money=money_of(totals), ledger=ledger, balance=balance
    )


def id_of(api_key: str, ledger: Ledger) -> str:
    """As the proxy would find it in a request, where a login's token stands for its account."""
    if not api_key.strip():
        raise InvalidInput("key: must not be empty")
    return ledger.key_of(MESSAGES.credential({"x-api-key": api_key.strip()}, "").identity)


async def name_key(database: Database, ledger: Ledger, key: str, name: str) -> NamedKey:
    name = name.strip()
    _check_id(key)
    if _LIKE_A_KEY.search(name) or (name and id_of(name, ledger) == key):
        raise InvalidInput("name: this looks like a key, and tersely stores none")
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise InvalidInput(f"name: must be one line of 1 to {_LONGEST_NAME} characters")
    await key_value.put(database, key_value.KEY_NAMES, {key: name})
    return NamedKey(id=key, name=name)


async def forget_name(database: Database, key: str) -> NamedKey:
    _check_id(key)
    if (name := (await key_names(database)).get(key)) is None:
        raise Refusal(404, "no key with this id has a name")
    await key_value.delete(database, key_value.KEY_NAMES, key)
    return NamedKey(id=key, name=name)


def _check_id(key: str) -> None:
    if not re.fullmatch(KEY_ID, key):
        raise InvalidInput("id: must be the 16 hex digits that the list of keys shows, not the key itself")
