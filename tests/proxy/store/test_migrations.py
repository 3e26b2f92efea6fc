import asyncio

import pytest

from tersely.config.errors import UserError
from tersely.proxy.store import key_value, open_database
from tersely.proxy.store.database import StoreError


async def test_several_start_on_a_blank_store_at_once(options):
    async def start(name):
        async with open_database(options) as database:
            await key_value.put(database, key_value.COMBOS, {name: 1})

    await asyncio.gather(*map(start, "abcdef"))
    async with open_database(options) as database:
        assert list((await key_value.read_all(database))[key_value.COMBOS]) == list("abcdef")
        assert await database.fetch("SELECT version FROM migrations") == [(1,), (2,)]


async def test_a_newer_format_is_refused_and_left_alone(options, database):
    await database.write(("INSERT INTO migrations VALUES (99)", [()]))
    with pytest.raises(UserError, match="format 99, from a newer tersely"):
        async with open_database(options):
            pass
    assert await database.fetch("SELECT MAX(version) FROM migrations") == [(99,)]


async def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(StoreError):
        await database.write(("INSERT INTO key_value VALUES ('a', 'b', '1')", [()]), ("DELETE FROM nowhere", [()]))
    await key_value.put(database, "test", {"after": "'$1; --"})
    assert await database.fetch("SELECT key, value FROM key_value") == [("after", '"\'$1; --"')]
