"""Purges by age and by size, on both databases."""

import os
import time

from tersely.config.rtk import RtkConfig
from tersely.engines.rtk.retention import retained
from tersely.proxy.store import journal
from tersely.proxy.store.raw_output import raw_folder, raw_store

DAY = 86400


async def test_the_journal_is_purged_by_age_then_by_size(database, monkeypatch):
    secrets, now = [b"old", b"middle", b"new"], time.time()
    for secret, days in zip(secrets, (100, 50, 0)):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda days=days: now - days * DAY)
            await journal.write(database, {secret: b"x" * 700_000})
    await journal.purge(database, now, 90, 1024)
    found = await journal.read(database, secrets)
    assert found == {b"middle": (b"x" * 700_000, False), b"new": (b"x" * 700_000, True)}
    await journal.purge(database, now, 90, 1)
    assert list(await journal.read(database, secrets)) == [b"new"]


async def test_a_damaged_journal_row_is_a_missing_one(database):
    await journal.write(database, {b"secret": b"text"})
    await database.write(("UPDATE journal SET sealed = $1", [(b"short",)]))
    assert await journal.read(database, [b"secret"]) == {}


async def test_raw_output_is_purged_by_age_then_by_size(database, options):
    store, raws = raw_store(options, database), [retained(word * 500, 9999) for word in ("a\0", "b\n", "é")]
    await store.keep(raws)
    for raw, days in zip(raws, (20, 5, 0)):
        then = int(time.time()) - days * DAY
        if options.database_url:
            await database.write(("UPDATE raw_output SET used_at = $1 WHERE id = $2", [(then, raw.id)]))
        else:
            os.utime(raw_folder(options.data_dir) / f"{raw.id}.txt", (then, then))

    async def left_by(config):
        await store.purge(config)
        return [await store.read(raw.id) for raw in raws]

    assert await left_by(RtkConfig()) == [None, "b\n" * 500, "é" * 500]
    assert await left_by(RtkConfig.parse({"rawOutputMaxTotalBytes": 1500})) == [None, None, "é" * 500]
    assert await left_by(None) == [None] * 3
