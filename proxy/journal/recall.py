"""Finds the form in which each of some texts went out.

One text may go out in several forms before a signature follows it: settings change, and side requests and branches
share a prefix. So each form has a row that never changes, and other rows name forms by their mark. The first of
these that knows a text decides:

1. the row of the signature that follows it, written when that was first seen;
2. the row of the request that ended just there, which is the one that the provider signed;
3. the text's own row for its latest form, since a client may have edited that request;
4. a row of format 1;
5. what this process last sent.
"""

from collections.abc import Iterable, Mapping

from ..store import journal as table
from ..store.database import Database
from ..store.journal import Found
from . import format1
from .forms import Form, as_it_came, unpacked
from .keys import Keys, Segment, TextKey
from .restoring import last_boundary, lost_notes

Rows = dict[bytes, bytes]
HELD = "held"  # as a latest form: it went out as it came because the store failed, and must stay so


def marks_row(segment: Segment, forms: Mapping[int, Form]) -> bytes:
    return ",".join([key.tag + forms[at].mark for at, key in segment.texts.items()]).encode()


def _marks_in(row: Found | None, segment: Segment) -> dict[int, str]:
    marks = {pair[:8]: pair[8:] for pair in row.content.decode().split(",")} if row else {}
    return {at: marks[key.tag] for at, key in segment.texts.items() if key.tag in marks}


class Recall:
    """One turn's reading of the journal. It asks for no row twice."""

    def __init__(self, database: Database, unsaved: Rows, keys: Keys, sent: Mapping[bytes, Form]) -> None:
        self._database, self._unsaved, self._keys, self._sent = database, unsaved, keys, sent
        self._asked: set[bytes] = set()
        self.found: dict[bytes, Found] = {}

    async def read(self, secrets: Iterable[bytes]) -> dict[bytes, Found]:
        new = {*secrets} - self._asked
        waiting = {secret: Found(self._unsaved[secret], True) for secret in new if secret in self._unsaved}
        self.found |= await table.read(self._database, new - waiting.keys()) | waiting
        self._asked |= new
        return self.found

    def remembered(self, at: int, key: TextKey) -> Form:
        return self._sent.get(key.secret) or as_it_came(self._keys.entries[at].text)

    async def forms(self, segments: list[Segment], *, resent_since: bool = False) -> dict[int, Form]:
        """Where longer requests have `resent_since`, what they sent counts before the row of this one."""
        newest = segments[-1]  # on a usual turn it is the only one, and this one query gives all
        known = (key.form(form.mark) for key in newest.texts.values() if (form := self._sent.get(key.secret)))
        found = await self.read([*(each.signature for each in segments), *_fallbacks(newest), *known])
        marks = {at: mark for each in segments for at, mark in _marks_in(found.get(each.signature), each).items()}
        unsure = [
            each for each in segments if not (self.is_recent(each.signature) and marks.keys() >= each.texts.keys())
        ]
        await self.read(row for each in unsure for row in _fallbacks(each))
        texts = {at: key for each in segments for at, key in each.texts.items()}
        latest = {at: mark for at, key in texts.items() if (mark := self.latest_mark(key)) is not None}
        by_request = {at: mark for each in unsure for at, mark in _marks_in(found.get(each.request), each).items()}
        resent = {
            at: mark for at, mark in latest.items() if found[texts[at].latest].content == texts[at].latest_row(mark)
        }
        marks = latest | by_request | (resent if resent_since else {}) | marks
        marks = {at: "" if mark == HELD else mark for at, mark in marks.items()}
        unknown = {at: key for at, key in texts.items() if at not in marks and key.secret not in self._sent}
        older = await format1.forms_of(self._keys, unknown, self.read) if unknown else {}
        return {at: self.remembered(at, key) for at, key in texts.items()} | older | await self._named(texts, marks)

    async def successors(self, texts: dict[int, TextKey], forms: dict[int, Form]) -> dict[int, Form]:
        """Each form, or what has taken its place since the client changed its source."""
        forms, tried = forms.copy(), set[bytes]()
        while rows := {
            at: row
            for at, form in forms.items()
            if self.is_void(at, form) and (row := texts[at].successor(form.mark)) not in tried
        }:
            found = await self.read(rows.values())
            tried.update(rows.values())
            forms |= await self._named(texts, {at: found[r].content.decode() for at, r in rows.items() if r in found})
        return forms

    def is_void(self, at: int, form: Form) -> bool:
        """The client has edited a source. No signature survives that, so the text is free to change as well."""
        return bool(form.notes) and last_boundary(self._keys, at) < 0 and bool(lost_notes(self._keys, at, form))

    def latest_mark(self, key: TextKey) -> str | None:
        row = self.found.get(key.latest)
        return row.content[len(key.prefix) :].decode() if row else None

    def is_recent(self, secret: bytes) -> bool:
        return secret in self.found and self.found[secret].recent

    async def _named(self, texts: dict[int, TextKey], marks: dict[int, str]) -> dict[int, Form]:
        found = await self.read(texts[at].form(mark) for at, mark in marks.items() if mark)
        forms = {}
        for at, mark in marks.items():
            original, known = self._keys.entries[at].text, self.remembered(at, texts[at])
            row = found.get(texts[at].form(mark))
            forms[at] = (
                known if known.mark == mark else unpacked(row.content, original) if row else as_it_came(original)
            )
        return forms


def _fallbacks(segment: Segment) -> list[bytes]:
    return [segment.request, *(key.latest for key in segment.texts.values())]
