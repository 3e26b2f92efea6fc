"""Sign-in tickets. A link ends up in process arguments and browser history, so it holds one of these and not the key.

A ticket is signed with the admin key, expires, and works once across all workers that share the store.
"""

import hmac
import re
import secrets
import time

from ....config.errors import Refusal
from ....config.regex import encoded
from ...store.database import Database

LIFETIME_MINUTES = 5
_SPENT = "spent-tickets"
_TICKET = re.compile(r"(?P<claim>(?P<expiry>[0-9]{10})\.[0-9a-f]{16})\.(?P<signature>[0-9a-f]{32})")


def issue(admin_key: str, lifetime_seconds: int = LIFETIME_MINUTES * 60) -> str:
    claim = f"{int(time.time()) + lifetime_seconds}.{secrets.token_hex(8)}"
    return f"{claim}.{_signature(claim, admin_key)}"


async def redeem(ticket: str, admin_key: str, database: Database) -> None:
    parts, now = _TICKET.fullmatch(ticket), int(time.time())
    if not parts or not hmac.compare_digest(parts["signature"], _signature(parts["claim"], admin_key)):
        raise Refusal(401, "This link was not made with this proxy's admin key: check DATA_DIR and TERSELY_ADMIN_KEY.")
    if int(parts["expiry"]) <= now:
        raise Refusal(401, "This link has expired.")
    if not await _spend(parts["claim"], now, database):
        raise Refusal(401, "This link was used already.")


def _signature(claim: str, admin_key: str) -> str:
    return hmac.new(encoded(admin_key), f"dashboard ticket {claim}".encode(), "sha256").hexdigest()[:32]


async def _spend(claim: str, now: int, database: Database) -> bool:
    """Of several callers at once, only the one whose mark was stored has spent it."""
    mark = f'"{secrets.token_hex(8)}"'
    await database.write(
        # A claim begins with its expiry. The hour's grace is for machines whose clocks differ.
        ("DELETE FROM key_value WHERE namespace = $1 AND key < $2", [(_SPENT, str(now - 3600))]),
        ("INSERT INTO key_value VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", [(_SPENT, claim, mark)]),
    )
    query = "SELECT 1 FROM key_value WHERE namespace = $1 AND key = $2 AND value = $3"
    return bool(await database.fetch(query, _SPENT, claim, mark))
