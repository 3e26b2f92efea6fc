"""Where raw output is retained: each shortened result of a request, as it came and as it was sent."""

import asyncio
import hashlib
import logging
from collections.abc import Iterator, Sequence

from pydantic import Field

from ...config.errors import Refusal
from ...config.model import Report
from ...config.options import Options
from ...config.rtk import RtkConfig
from ...engines.model.raw_output import RawOutput
from ...engines.model.record import Record
from ...engines.rtk.retention import retained
from ..store.database import Database, StoreError
from ..store.raw_output import raw_store
from .exchange import Exchange

log = logging.getLogger("tersely")


class Comparison(Report):
    """Both texts are redacted."""

    original: str
    sent: str
    is_cut: bool = Field(description="A text was longer than `rawOutputMaxBytes`, and only its start is here.")


def pairs_of(request_id: str, exchange: Exchange) -> Iterator[RawOutput]:
    """Results are numbered as in the request's `newResults`."""
    outcome, config = exchange.outcome, exchange.retention
    if not (outcome and config):
        return
    for number, record in enumerate(each for each in outcome.records[outcome.fresh_from :] if each.action):
        if _is_retained(record, config):
            original, sent = (retained(it.text, config.raw_output_max_bytes) for it in (record.entry, record.rewrite))
            is_cut = not (original.whole and sent.whole)
            both = Comparison(original=original.content.decode(), sent=sent.content.decode(), is_cut=is_cut)
            yield RawOutput(both.model_dump_json().encode(), _key(request_id, number), redacted=True, whole=not is_cut)


def _is_retained(record: Record, config: RtkConfig) -> bool:
    retention = config.raw_output_retention
    if retention == "never" or record.rewrite.text == record.entry.text:
        return False
    return retention == "always" or record.reports_failure


def _key(request_id: str, number: int | str) -> str:
    return hashlib.sha256(f"{request_id}/{number}".encode()).hexdigest()[:24]


class Comparisons:
    """Kept and purged as raw output is. As files, they have a folder of their own."""

    def __init__(self, options: Options, database: Database) -> None:
        self._store = raw_store(options.model_copy(update={"data_dir": options.data_dir / "compared"}), database)
        self.purge = self._store.purge

    async def keep(self, pairs: Sequence[RawOutput]) -> None:
        try:
            if pairs:
                await self._store.keep(pairs)
        except (OSError, StoreError) as error:
            log.warning("what was sent was not retained: %s", error)

    async def read(self, request_id: str, number: str) -> Comparison:
        if (stored := await self._store.read(_key(request_id, number))) is None:
            raise Refusal(404, "the texts of this result are not retained; `rawOutputRetention` keeps those to come")
        return await asyncio.to_thread(Comparison.model_validate_json, stored)
