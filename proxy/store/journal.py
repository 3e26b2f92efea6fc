"""The journal's rows. A row's id and its sealing key both derive from a secret that only the original gives."""

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...config.regex import decoded, encoded
from .database import Database
from .expiry import purge_table

_NONCE_BYTES = 12
_BATCH = 256
_DAY = 86400
_UPSERT = """INSERT INTO journal VALUES ($1, $2, $3)
    ON CONFLICT (id) DO UPDATE SET used_at = excluded.used_at, sealed = excluded.sealed"""


class Found(NamedTuple):
    text: str
    recent: bool  # written within the last day, so the purge is far off


def _row_id(secret: bytes) -> bytes:
    return hashlib.sha256(b"id" + secret).digest()[:20]


def _cipher(secret: bytes) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # slow to load, and only Claude's users need it

    return AESGCM(hashlib.sha256(b"key" + secret).digest())


def _sealed(secret: bytes, text: str) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(secret).encrypt(nonce, encoded(text), None)


def _opened(secret: bytes, sealed: bytes) -> str | None:
    from cryptography.exceptions import InvalidTag

    try:
        return decoded(_cipher(secret).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))
    except InvalidTag, ValueError:  # a damaged row is a missing row
        return None


async def read(database: Database, secrets: Sequence[bytes]) -> dict[bytes, Found]:
    found: dict[bytes, Found] = {}
    for start in range(0, len(secrets), _BATCH):
        by_id = {_row_id(secret): secret for secret in secrets[start : start + _BATCH]}
        marks = ", ".join(f"${number}" for number in range(1, len(by_id) + 1))
        rows = await database.fetch(f"SELECT id, used_at, sealed FROM journal WHERE id IN ({marks})", *by_id)
        for row_id, used_at, sealed in rows:
            if (text := _opened(by_id[row_id], sealed)) is not None:
                found[by_id[row_id]] = Found(text, used_at > time.time() - _DAY)
    return found


async def write(database: Database, texts: Mapping[bytes, str]) -> None:
    now = int(time.time())
    # Sorted, so that two machines never wait for each other's rows.
    await database.write(
        (_UPSERT, sorted((_row_id(secret), now, _sealed(secret, text)) for secret, text in texts.items()))
    )


async def purge(database: Database, days: int, megabytes: int) -> None:
    await purge_table(database, "journal", "sealed", time.time() - days * _DAY, megabytes << 20)
