"""What the store needs of a database. Queries number their parameters `$1`, `$2`, …"""

from collections.abc import Sequence
from typing import Any, Protocol

from ...config.errors import UserError

Row = Sequence[Any]
Statement = tuple[str, Sequence[Row]]  # run once for each row of parameters


class StoreError(UserError):
    """The database is locked, full, read-only or out of reach."""


class DamagedStore(StoreError):
    """Its file is cut short, or is no database."""


class Database(Protocol):
    async def fetch(self, query: str, *parameters: Any) -> list[Row]: ...

    async def write(self, *statements: Statement, durable: bool = True) -> None:
        """Run the statements in one transaction. Unless it is `durable`, a power cut may undo it."""
        ...

    async def has_table(self, name: str) -> bool: ...

    async def close(self) -> None: ...


def marks(count: int, first: int = 1) -> str:
    return ", ".join(f"${number}" for number in range(first, first + count))


class Blank:
    """Stands in for a store that does not exist: it holds no rows, and says why it takes none."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    async def fetch(self, query: str, *parameters: Any) -> list[Row]:
        return []

    async def write(self, *statements: Statement, durable: bool = True) -> None:
        raise StoreError(self._reason)

    async def has_table(self, name: str) -> bool:
        return False

    async def close(self) -> None:
        return None
