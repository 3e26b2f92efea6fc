"""Keeps signed history frozen: text that a signed block follows goes out exactly as it did last time."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from ...engines.model.conversation import Entry, weight
from ...engines.pipeline.memo import PrefixMemo
from ...engines.pipeline.runner import FrozenTexts, PipelineResult
from ..store import journal as table
from ..store.database import Database, StoreError
from .forms import Form, Note, as_it_came
from .keys import Keys, Segment, TextKey
from .recall import HELD, Recall, Rows, marks_row
from .restoring import lost_notes, restoring

log = logging.getLogger("tersely")

Run = Callable[[FrozenTexts], Awaitable[PipelineResult]]
_SCOPE = "journal"
_REREAD_SECONDS = 86400  # reading a row again keeps it from being purged
_MOST_CHARACTERS_ON_LOOP = 1 << 20
_MOST_UNSAVED = 20_000


class _Known(Keys):
    """What is known of one conversation's rows, so that a turn reads and writes only its new ones."""

    def __init__(self) -> None:
        super().__init__()
        self.born = time.monotonic()
        self.settled = 0  # how many of the signed segments are frozen for good
        self.frozen: dict[int, Form] = {}
        self.sent: dict[bytes, Form] = {}  # by each text's secret: what this process last sent or read
        self.held: set[bytes] = set()

    def inherit(self, other: _Known) -> None:
        """What a signature's row says does not change, so a branch need not read it again."""
        for ours, theirs in zip(self.signed, other.signed[: other.settled]):
            if ours != theirs:
                break
            self.frozen |= {at: other.frozen[at] for at in ours.texts}
            self.settled += 1
        self.sent = {secret: form for secret, form in other.sent.items() if secret[:8].hex() in self.positions}
        self.held, self.born = other.held.copy(), other.born

    def form(self, at: int, key: TextKey, outcome: PipelineResult) -> Form:
        text = outcome.text(at)
        known = self.sent.get(key.secret)
        if known and known.text == text and not (known.notes and lost_notes(self, at, known)):
            return known
        if text == self.entries[at].text:
            return as_it_came(text)
        references = outcome.changed[at].references
        return Form(text, notes=tuple(Note(each.note, self.names[each.source], each.hidden) for each in references))

    def rows(self, texts: Mapping[int, TextKey], forms: Mapping[int, Form]) -> Rows:
        """Those of the forms that are not what this process sent last."""
        rows = {}
        for at, key in texts.items():
            form, known = forms[at], self.sent.get(key.secret)
            if form is not known and (known or form.mark or self.entries[at].role == "tool"):
                rows |= key.latest_rows(form.mark)
                rows |= {key.form(form.mark): form.packed(self.entries[at].text)} if form.mark else {}
        return rows

    def remember(self, texts: Mapping[int, TextKey], forms: Mapping[int, Form]) -> None:
        self.sent |= {key.secret: forms[at] for at, key in texts.items()}


class Journal:
    def __init__(self, database: Database, capacity: int) -> None:
        self._database = database
        self._memo = PrefixMemo[_Known](capacity)
        self._unsaved: Rows = {}  # about texts that went out already; they go with the next write

    async def run(self, entries: list[Entry], run: Run, *, commit: bool, history_stays: bool) -> PipelineResult:
        """Run the pipeline with signed texts frozen, and journal the others before they are forwarded."""
        known = await self._known(entries)
        with self._keeping(known):
            recall, texts = Recall(self._database, self._unsaved, known, known.sent), known.open.texts
            signed, void = await self._signed(known, recall)
            referring = {at: form for at, form in signed.items() if form.notes}
            restored = {name for form in signed.values() for name in form.restores}
            restorer = restoring(known, referring, restored, history_stays=history_stays)
            fixed = await self._held(known, recall) | restorer
            outcome = await run(_texts(signed | fixed))
            if not commit:
                return outcome
            forms = {at: fixed.get(at) or known.form(at, key, outcome) for at, key in texts.items()}
            successors = self._succeed(known, void, outcome)
            if await self._save(known.rows(texts, forms) | _request_row(known.open, forms)):
                known.remember(texts, forms)
                return outcome
            forms = await self._unjournaled(known, recall, restorer)
            return await run(_texts(signed | successors | forms))

    async def repeat(self, entries: list[Entry], run: Run) -> PipelineResult:
        """Run the pipeline with every text as it last went out: signatures that this request lacks may cover them."""
        known = await self._known(entries)
        with self._keeping(known):
            recall = Recall(self._database, self._unsaved, known, known.sent)
            signed, _ = await self._signed(known, recall)
            return await run(_texts(signed | await _last_sent(known, recall, resent_since=True)))

    async def accept(self, entries: list[Entry], outcome: PipelineResult) -> None:
        """Journal texts that the provider took, in place of what was there."""
        known = await self._known(entries)
        with self._keeping(known):
            for segment in (*known.signed, known.open):
                forms = {at: known.form(at, key, outcome) for at, key in segment.texts.items()}
                self._unsaved |= _all_rows(known, segment, forms)
                known.remember(segment.texts, forms)
                known.frozen |= forms if segment.signature else {}
            known.settled = len(known.signed)
        await self._save({})

    async def write(self, rows: Rows | None = None) -> None:
        """Write these rows, and those that wait: another proxy may take the next turn."""
        waiting = self._unsaved.copy()
        if rows or waiting:
            await table.write(self._database, waiting | (rows or {}))
        for secret, content in waiting.items():
            if self._unsaved.get(secret) == content:
                del self._unsaved[secret]

    async def _known(self, entries: list[Entry]) -> _Known:
        found, _, owned = self._memo.take(_SCOPE, entries)
        known = found if found and owned else _Known()
        if weight(entries[len(known.entries) :]) <= _MOST_CHARACTERS_ON_LOOP:
            known.extend(entries)
        else:
            self._memo.drop(known)  # the thread may outlive a request that is cancelled
            await asyncio.to_thread(known.extend, entries)
        if found and not owned:
            known.inherit(found)
        if time.monotonic() - known.born > _REREAD_SECONDS:
            known.born, known.settled, known.frozen = time.monotonic(), 0, {}
        return known

    @contextmanager
    def _keeping(self, known: _Known) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._memo.drop(known)
            raise
        self._memo.put(_SCOPE, known)

    async def _signed(self, known: _Known, recall: Recall) -> tuple[dict[int, Form], dict[int, tuple[TextKey, Form]]]:
        """The forms that signatures freeze, and those that a client's edit has made void."""
        if not (segments := known.signed[known.settled :]):
            return known.frozen, {}
        texts = {at: key for segment in segments for at, key in segment.texts.items()}
        try:
            signed = await recall.forms(segments)
            forms = await recall.successors(texts, signed)
        except StoreError as error:
            log.warning("the journal cannot be read, so signed text goes out as it last did here: %s", error)
            forms = {at: recall.remembered(at, key) for at, key in texts.items()}
            return known.frozen | {at: form for at, form in forms.items() if not recall.is_void(at, form)}, {}
        for segment in segments:
            if recall.found.get(segment.signature) != (marks_row(segment, signed), True):
                self._unsaved |= _all_rows(known, segment, signed, recall)
        known.remember(texts, forms)
        if void := {at: (texts[at], form) for at, form in forms.items() if recall.is_void(at, form)}:
            return known.frozen | {at: form for at, form in forms.items() if at not in void}, void
        known.frozen, known.settled = known.frozen | forms, len(known.signed)
        return known.frozen, {}

    def _succeed(
        self, known: _Known, void: dict[int, tuple[TextKey, Form]], outcome: PipelineResult
    ) -> dict[int, Form]:
        """Note what goes out in place of each void form, so that it is frozen from now on."""
        forms = {}
        for at, (key, old) in void.items():
            known.sent.pop(key.secret, None)
            form = forms[at] = known.sent[key.secret] = known.form(at, key, outcome)
            self._unsaved[key.successor(old.mark)] = form.mark.encode()
            if form.mark:
                self._unsaved[key.form(form.mark)] = form.packed(known.entries[at].text)
        return forms

    async def _held(self, known: _Known, recall: Recall) -> dict[int, Form]:
        """Texts that went out as they came while the store failed. To shorten them now would break the cache."""
        texts, sent = known.open.texts, known.sent
        if sent_elsewhere := [key for at, key in texts.items() if key.secret not in sent and at < known.last_reply]:
            with suppress(StoreError):
                await recall.read(key.latest for key in sent_elsewhere)
            known.held.update(key.secret for key in sent_elsewhere if recall.latest_mark(key) == HELD)
        held = {at: key for at, key in texts.items() if key.secret in known.held} if known.held else {}
        forms = {at: as_it_came(known.entries[at].text) for at in held}
        known.remember(held, forms)
        return forms

    async def _unjournaled(self, known: _Known, recall: Recall, restorer: dict[int, Form]) -> dict[int, Form]:
        """What will be read back when a signature follows: each text as it last went out, or else as it came."""
        texts, forms = known.open.texts, await _last_sent(known, recall)
        for at, key in texts.items():
            if forms[at].is_original and known.sent.get(key.secret) != forms[at]:
                known.held.add(key.secret)
                self._unsaved |= key.latest_rows(HELD)
        forms |= restorer
        self._unsaved |= known.rows({at: texts[at] for at in restorer}, forms) | _request_row(known.open, forms)
        known.remember(texts, forms)
        return forms

    async def _save(self, rows: Rows) -> bool:
        try:
            await self.write(rows)
        except StoreError as error:
            log.warning("the journal cannot be written, so new text goes out as it came: %s", error)
            for secret in list(self._unsaved)[:-_MOST_UNSAVED]:
                del self._unsaved[secret]
            return False
        return True


async def _last_sent(known: _Known, recall: Recall, *, resent_since: bool = False) -> dict[int, Form]:
    """The texts that no signature follows yet. One whose references are void goes out as it came."""
    texts = known.open.texts
    try:
        forms = await recall.successors(texts, await recall.forms([known.open], resent_since=resent_since))
    except StoreError:
        forms = {at: recall.remembered(at, key) for at, key in texts.items()}
    return {at: as_it_came(known.entries[at].text) if recall.is_void(at, form) else form for at, form in forms.items()}


def _texts(forms: Mapping[int, Form]) -> FrozenTexts:
    return {at: form.text for at, form in forms.items()}


def _request_row(segment: Segment, forms: Mapping[int, Form]) -> Rows:
    return {segment.request: marks_row(segment, forms)} if segment.texts else {}


def _all_rows(keys: Keys, segment: Segment, forms: Mapping[int, Form], recall: Recall | None = None) -> Rows:
    """Those that say how a segment went out, less what the journal has lately been told."""
    found = recall.found if recall else {}
    rows = {segment.signature: marks_row(segment, forms)} if segment.signature else _request_row(segment, forms)
    for at, key in segment.texts.items():
        form, latest = forms[at], found.get(key.latest)
        if (form.mark or latest or not recall) and latest != (key.latest_row(form.mark), True):
            rows |= key.latest_rows(form.mark)
        if form.mark and not (recall and recall.is_recent(key.form(form.mark))):
            rows[key.form(form.mark)] = form.packed(keys.entries[at].text)
    return rows
