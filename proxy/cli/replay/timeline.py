"""Every request once, in the order of time. They wait in a temporary database, so that memory stays bounded."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from ...cache.policy import SHORT
from ...protocols.usage import Usage
from .requests import FoundRequest, MeasuredRequest

_SET_UP = """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    CREATE TABLE found (id INTEGER UNIQUE, turn, previous, is_inferred, input, output, length, at, position, request)"""
# Of a request's places, the one that says most stays; of equals the earliest, since a copy may have a new time.
_ADD = """INSERT INTO found VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
    SET (previous, output, input, length, at, position, request) = (excluded.previous, excluded.output,
        excluded.input, excluded.length, excluded.at, excluded.position, excluded.request)
    WHERE (excluded.input, excluded.output, excluded.length, -excluded.at, -excluded.position)
        > (input, output, length, -at, -position)"""
_CONFIRM = "UPDATE found SET is_inferred = 0 WHERE id = ? AND is_inferred > ?"
# An inferred request whose turn is known with other content was never sent: the client has since edited its history.
_SETTLE = """CREATE TABLE sent AS SELECT id, turn, previous, nth FROM (
        SELECT id, turn, previous, is_inferred, at, length, position,
            row_number() OVER (PARTITION BY turn ORDER BY is_inferred, position) AS nth FROM found
    ) WHERE nth = 1 OR NOT is_inferred ORDER BY at, length, position;
    CREATE UNIQUE INDEX sent_ids ON sent (id); CREATE INDEX sent_links ON sent (previous)"""
_IN_ORDER = """SELECT request, nth, (SELECT count(*) FROM sent AS later WHERE later.previous = sent.turn)
    FROM sent CROSS JOIN found USING (id) ORDER BY sent.rowid"""
_IS_SENT = "SELECT 1 FROM sent WHERE id = ?"
_ONE = "SELECT request FROM found WHERE id = ?"

type TimelineRow = tuple[int, int, int, bool, int, int, int, float, int, bytes]


def row_of(found: FoundRequest) -> TimelineRow:
    request, usage = found.request, found.request.usage
    tokens, output = (usage.input_tokens, usage.output_tokens) if usage else (0, request.reply_tokens)
    ids = request.id.exact, request.id.turn, request.previous.turn
    return *ids, found.is_inferred, tokens, output, found.length, request.at, found.position, pickle.dumps(request)


class TimelineWriter:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        self._database.executescript(_SET_UP)

    def add(self, rows: Iterable[TimelineRow]) -> None:
        for row in rows:
            self._database.execute(_ADD, row)
            self._database.execute(_CONFIRM, (row[0], row[3]))

    def settle(self) -> int:
        """Return the number of requests."""
        self._database.executescript(_SETTLE)
        return self._database.execute("SELECT count(*) FROM sent").fetchone()[0]

    def close(self) -> None:
        self._database.close()


def requests_in_order(path: Path) -> Iterator[tuple[MeasuredRequest, int]]:
    """Each has usage, and comes with the number of requests that go on from it."""
    with closing(sqlite3.connect(path)) as database:
        for data, nth, followers in database.execute(_IN_ORDER):
            request: MeasuredRequest = pickle.loads(data)
            if nth > 1:
                request = request._replace(begins_conversation=False)
            yield request if request.usage else _estimated(_after_edits(request, database)), followers


def _after_edits(request: MeasuredRequest, database: sqlite3.Connection) -> MeasuredRequest:
    """The cache holds no more of a request than the longest earlier one that it begins with, and that was sent."""
    earlier: MeasuredRequest | None = request
    while earlier and earlier.previous.exact and not database.execute(_IS_SENT, earlier.previous[:1]).fetchone():
        earlier = _found(earlier.previous.exact, database)
    if earlier is request:
        return request
    sent = _found(earlier.previous.exact, database) if earlier else None
    cached = [min(size.repeated, sent.sizes[at].tokens) if sent else 0 for at, size in enumerate(request.sizes)]
    sizes = (size._replace(repeated=tokens, still_cached=tokens) for size, tokens in zip(request.sizes, cached))
    return request._replace(sizes=tuple(sizes), is_edited=True)


def _found(exact_id: int, database: sqlite3.Connection) -> MeasuredRequest | None:
    row = database.execute(_ONE, (exact_id,)).fetchone()
    return pickle.loads(row[0]) if row else None


def _estimated(request: MeasuredRequest) -> MeasuredRequest:
    """As if the cache never expired."""
    size = request.sizes[0]
    read, written = (0, 0) if request.takes_marks else (size.repeated, size.tokens - size.repeated)
    usage = Usage(size.tokens, request.reply_tokens, read, written, written if request.lifetime > SHORT else 0)
    return request._replace(usage=usage, is_estimate=True)
