"""Keeps signed history frozen: text that a signed block follows goes out exactly as it did last time.

One text may go out in several forms before a signature follows it: settings change, and side requests and
branches share a prefix. So each form has a row that never changes, and other rows name forms by their mark.
For the texts that a signature newly follows, the first of these rows that exists decides:

1. the signature's own row, written when it was first seen;
2. the row of the request that ended just there, which is the one that the provider signed;
3. each text's row for its latest form, since a client may have edited the end of that request.
"""

import asyncio
import hashlib
import logging
import re
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ...config.regex import encoded
from ...engines.model.conversation import Entry, weight
from ...engines.pipeline.memo import PrefixMemo
from ...engines.pipeline.runner import FrozenTexts, PipelineResult
from ..store import journal
from ..store.database import Database, StoreError
from ..store.journal import Found

log = logging.getLogger("tersely")

Run = Callable[[FrozenTexts], Awaitable[PipelineResult]]
Rows = dict[bytes, str]
_SCOPE = "journal"
_REREAD_SECONDS = 86400  # reading a row again keeps it from being purged
_MOST_CHARACTERS_ON_LOOP = 1 << 20
_MOST_UNSAVED = 1000
_MESSAGE_NUMBER = re.compile(rb"messages\.(\d{1,9})\.content")


class _Form(NamedTuple):
    text: str
    mark: str = ""  # empty for a text as it came, which needs no row


class _Stretch(NamedTuple):
    """The texts between two signatures, or after the last."""

    secrets: dict[int, bytes]  # by position; each is a hash of the conversation up to that text
    request: bytes  # the secret of the request that ended with them
    signed: bytes = b""


def _form(text: str, entry: Entry) -> _Form:
    return _Form(text) if text == entry.text else _Form(text, hashlib.sha256(encoded(text)).hexdigest()[:12])


def _form_secret(secret: bytes, mark: str) -> bytes:
    return b"form" + secret + mark.encode()


class _Ledger:
    """What is known of one conversation's rows, so that a turn reads and writes only its new ones."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.size = 0
        self.born = time.monotonic()
        self.signed: list[_Stretch] = []
        self.settled = 0  # how many of those are pinned for good
        self.pins: dict[int, str] = {}
        self.forms: dict[int, _Form] = {}  # those that this process sent or read last
        self._open: dict[int, bytes] = {}
        self._secret = b""
        self._instructions = b""  # kept apart, since a resumed session may have another system prompt

    @property
    def open(self) -> _Stretch:
        return _Stretch(self._open, b"request" + self._secret + self._instructions)

    def extend(self, entries: list[Entry]) -> None:
        for entry in entries[len(self.entries) :]:
            if entry.signature and self._open:
                self.signed.append(self.open._replace(signed=b"signed" + self._secret + encoded(entry.signature)))
                self._open = {}
            elif entry.role == "system":
                self._instructions = hashlib.sha256(self._instructions + encoded(entry.text)).digest()
            elif entry.text:
                framed = f"{entry.role} {len(entry.call_id)} {entry.call_id} {entry.text}"
                self._secret = self._open[len(self.entries)] = hashlib.sha256(self._secret + encoded(framed)).digest()
            self.entries.append(entry)
            self.size += weight((entry,))

    def inherit(self, other: _Ledger, shared: int) -> None:
        """What a signature's row says does not change, so a branch need not read it again."""
        for ours, theirs in zip(self.signed, other.signed[: other.settled]):
            if ours.signed != theirs.signed or ours.secrets != theirs.secrets:
                break
            self.pins |= {at: other.pins[at] for at in ours.secrets}
            self.settled += 1
        self.forms = {at: form for at, form in other.forms.items() if at < shared}
        self.born = other.born

    def changed_forms(self, stretch: _Stretch, outcome: PipelineResult) -> dict[int, _Form]:
        texts = ((at, outcome.text(at), self.forms.get(at)) for at in stretch.secrets)
        return {at: _form(text, self.entries[at]) for at, text, known in texts if not known or known.text != text}

    def marks(self, stretch: _Stretch, changed: dict[int, _Form]) -> str:
        return ",".join([(changed.get(at) or self.forms[at]).mark for at in stretch.secrets])

    def rows_of_request(self, changed: dict[int, _Form]) -> Rows:
        stretch = self.open
        rows = {stretch.secrets[at]: form.mark for at, form in changed.items()} | _form_rows(stretch, changed)
        return rows | ({stretch.request: self.marks(stretch, changed)} if stretch.secrets else {})


def _form_rows(stretch: _Stretch, forms: dict[int, _Form]) -> Rows:
    return {_form_secret(stretch.secrets[at], form.mark): form.text for at, form in forms.items() if form.mark}


def _marks_found(stretch: _Stretch, found: dict[bytes, Found]) -> dict[int, str]:
    marks = {at: found[secret].text for at, secret in stretch.secrets.items() if secret in found}
    if row := found.get(stretch.signed) or found.get(stretch.request):
        # From the end, since a client that drops old thinking blocks makes the stretch longer.
        marks.update(zip(reversed(stretch.secrets), reversed(row.text.split(","))))
    return marks


def rejected_message(error: bytes) -> int | None:
    """Which message holds the signature that a 400 rejects: 0 if it does not say, None if it is about other things."""
    said = error.lower()
    if not (b"signature" in said or (b"thinking" in said and b"modified" in said)):
        return None
    return int(found[1]) if (found := _MESSAGE_NUMBER.search(said)) else 0


class Freezer:
    def __init__(self, database: Database, capacity: int) -> None:
        self._database = database
        self._memo = PrefixMemo[_Ledger](capacity)
        self._unsaved: Rows = {}  # about texts that went out already; they go with the next write

    async def frozen(self, entries: list[Entry], run: Run, *, commit: bool = True) -> PipelineResult:
        """Run the pipeline with signed texts pinned, and journal the others before they are forwarded."""
        ledger = await self._ledger(entries)
        try:
            pins = await self._pins(ledger)
            outcome = await run(pins)
            changed = ledger.changed_forms(ledger.open, outcome)
            if commit and await self._save(ledger.rows_of_request(changed)):
                ledger.forms |= changed
            elif commit:  # send what will be read back when a signature follows
                ledger.forms |= (await self._recalled(ledger, [ledger.open]))[0]
                self._unsaved[ledger.open.request] = ledger.marks(ledger.open, {})
                outcome = await run(pins | {at: ledger.forms[at].text for at in ledger.open.secrets})
        except BaseException:
            self._memo.drop(ledger)
            raise
        self._memo.put(_SCOPE, ledger)
        return outcome

    async def accept(self, entries: list[Entry], outcome: PipelineResult) -> None:
        """Journal texts that the provider took, in place of what was there."""
        ledger = await self._ledger(entries)
        ledger.forms = {}
        for stretch in ledger.signed:
            forms = ledger.changed_forms(stretch, outcome)
            self._unsaved |= _form_rows(stretch, forms) | {stretch.signed: ledger.marks(stretch, forms)}
            ledger.pins |= {at: form.text for at, form in forms.items()}
        ledger.settled = len(ledger.signed)
        ledger.forms = ledger.changed_forms(ledger.open, outcome)
        self._unsaved |= ledger.rows_of_request(ledger.forms)
        self._memo.put(_SCOPE, ledger)
        await self._save({})

    async def _ledger(self, entries: list[Entry]) -> _Ledger:
        known, shared, owned = self._memo.take(_SCOPE, entries)
        if known and time.monotonic() - known.born > _REREAD_SECONDS:
            self._memo.drop(known)
            known = None
        ledger = known if known and owned else _Ledger()
        if weight(entries[len(ledger.entries) :]) <= _MOST_CHARACTERS_ON_LOOP:
            ledger.extend(entries)
        else:
            self._memo.drop(ledger)  # the thread may outlive a request that is cancelled
            await asyncio.to_thread(ledger.extend, entries)
        if known and not owned:
            ledger.inherit(known, shared)
        return ledger

    async def _pins(self, ledger: _Ledger) -> dict[int, str]:
        """The signed texts. Those that a signature newly follows are looked up, and settled if that worked."""
        stretches = ledger.signed[ledger.settled :]
        forms, found = await self._recalled(ledger, stretches)
        pins = ledger.pins | {at: form.text for at, form in forms.items()}
        if found is not None:
            for stretch in stretches:
                rows = _form_rows(stretch, {at: forms[at] for at in stretch.secrets})
                rows[stretch.signed] = ledger.marks(stretch, forms)
                self._unsaved |= {secret: text for secret, text in rows.items() if found.get(secret) != (text, True)}
            ledger.pins, ledger.settled = pins, len(ledger.signed)
        return pins

    async def _recalled(
        self, ledger: _Ledger, stretches: list[_Stretch]
    ) -> tuple[dict[int, _Form], dict[bytes, Found] | None]:
        """Each text as the journal has it, else as this process last sent it, else as it came; and the rows read."""
        secrets = {at: secret for stretch in stretches for at, secret in stretch.secrets.items()}
        forms = {at: ledger.forms.get(at) or _Form(ledger.entries[at].text) for at in secrets}
        try:
            found = await self._read(
                *(row for stretch in stretches for row in (stretch.signed, stretch.request)),
                *secrets.values(),
                *(_form_secret(secrets[at], form.mark) for at, form in forms.items() if form.mark),
            )
            marks = {at: mark for stretch in stretches for at, mark in _marks_found(stretch, found).items()}
            others = {at: mark for at, mark in marks.items() if mark != forms[at].mark}
            found |= await self._read(*(_form_secret(secrets[at], mark) for at, mark in others.items() if mark))
        except StoreError as error:
            log.warning("the journal cannot be read, so signed text goes out as it last did here: %s", error)
            return forms, None
        for at, mark in others.items():
            row = found.get(_form_secret(secrets[at], mark))
            forms[at] = _Form(row.text, mark) if row else _Form(ledger.entries[at].text)
        return forms, found

    async def _read(self, *secrets: bytes) -> dict[bytes, Found]:
        waiting = {secret: Found(self._unsaved[secret], True) for secret in secrets if secret in self._unsaved}
        return await journal.read(self._database, secrets) | waiting

    async def write(self, rows: Rows | None = None) -> None:
        """Write these rows, and those that wait: another proxy may take the next turn."""
        waiting = self._unsaved.copy()
        if rows or waiting:
            await journal.write(self._database, waiting | (rows or {}))
        self._unsaved = {secret: text for secret, text in self._unsaved.items() if waiting.get(secret) != text}

    async def _save(self, rows: Rows) -> bool:
        try:
            await self.write(rows)
        except StoreError as error:
            log.warning("the journal cannot be written, so new text goes out as it came: %s", error)
            self._unsaved = dict(list(self._unsaved.items())[-_MOST_UNSAVED:])
            return False
        return True
