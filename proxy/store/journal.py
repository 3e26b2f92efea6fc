"""The journal's rows. A row's id and its sealing key both derive from a secret that only the original gives."""

import hashlib
import os
import time
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import batched, chain
from typing import Any, NamedTuple

from .database import Database, marks
from .expiry import DAY, purge_table

_NONCE_BYTES = 12
_BATCH, _ROWS_A_STATEMENT = 512, 64
_UPSERT = """INSERT INTO journal VALUES {}
    ON CONFLICT (id) DO UPDATE SET used_at = excluded.used_at, sealed = excluded.sealed"""


class Found(NamedTuple):
    content: bytes
    recent: bool  # written within the last day, so the purge is far off


def _row_id(secret: bytes) -> bytes:
    return hashlib.sha256(b"id" + secret).digest()[:20]


def _cipher(secret: bytes) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # slow to load, and only Claude's users need it

    return AESGCM(hashlib.sha256(b"key" + secret).digest())


def _sealed(secret: bytes, content: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(secret).encrypt(nonce, content, None)


def _opened(secret: bytes, sealed: bytes) -> bytes | None:
    from cryptography.exceptions import InvalidTag

    try:
        return _cipher(secret).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except InvalidTag, ValueError:  # a damaged row is a missing row
        return None


async def read(database: Database, secrets: Iterable[bytes]) -> dict[bytes, Found]:
    found: dict[bytes, Found] = {}
    for batch in batched(secrets, _BATCH):
        by_id = {_row_id(secret): secret for secret in batch}
        query = f"SELECT id, used_at, sealed FROM journal WHERE id IN ({marks(len(by_id))})"
        for row_id, used_at, sealed in await database.fetch(query, *by_id):
            if (content := _opened(by_id[row_id], sealed)) is not None:
                found[by_id[row_id]] = Found(content, used_at > time.time() - DAY)
    return found


async def write(database: Database, contents: Mapping[bytes, bytes]) -> None:
    now = int(time.time())
    # Sorted, so that two machines never wait for each other's rows.
    rows = sorted((_row_id(secret), now, _sealed(secret, content)) for secret, content in contents.items())
    await database.write(*((_upsert(len(batch)), [[*chain(*batch)]]) for batch in batched(rows, _ROWS_A_STATEMENT)))


@cache
def _upsert(rows: int) -> str:
    """A turn's rows fit one statement, which needs no transaction around it."""
    return _UPSERT.format(", ".join(f"({marks(3, 1 + 3 * row)})" for row in range(rows)))


async def purge(database: Database, now: float, days: int, megabytes: int) -> None:
    await purge_table(database, "journal", "sealed", now - days * DAY, megabytes << 20)
