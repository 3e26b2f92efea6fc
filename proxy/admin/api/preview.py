"""The route that shows what a mode would make of some messages."""

import asyncio
import time
from dataclasses import replace
from typing import Literal

from pydantic import Field

from ....config.model import Json, Model, Report
from ....config.settings import Mode, Settings
from ....engines.model.raw_output import RawOutput
from ....engines.pipeline.policy import Policy
from ....engines.pipeline.runner import Pipeline, PipelineResult
from ....engines.pipeline.stats import ResultStats, stats_of
from ...forward.library import rewrite_messages
from .endpoint import ApiRequest, Endpoint

_AS_IN_STATS = (
    *("original_tokens", "compressed_tokens", "techniques_used", "rules_applied"),
    *("rtk_raw_output_pointers", "duration_ms", "new_results"),
)


class PreviewRequest(Model):
    mode: Literal[Mode, "auto"] = Field(
        description="`auto` follows the master switch and the trigger, as the proxy does."
    )
    messages: list[Json] | Json = Field(description="Messages in any protocol, or a whole request body.")
    config: Settings | None = Field(default=None, description="Part of the settings, laid over those in force.")


class Preview(Report):
    original: str
    compressed: str
    messages: list[Json] | Json
    original_tokens: int
    compressed_tokens: int
    tokens_saved: int
    savings_pct: float
    techniques_used: list[str]
    rules_applied: list[str]
    skipped_reasons: list[str]
    rtk_raw_output_pointers: list[Json]
    duration_ms: float
    mode: Mode
    new_results: list[ResultStats]
    results: list[ResultStats] = Field(description="Those of earlier turns too, as they would go out now.")


async def preview(request: ApiRequest) -> Preview:
    """Compress messages in one mode from the first, and send nothing."""
    asked, active = PreviewRequest.parse(request.body), request.services.active
    settings = active.settings.with_changes({} if asked.mode == "auto" else {"enabled": True})
    settings = settings.with_changes(request.body.get("config") or {})
    settings = settings if asked.mode == "auto" else settings.in_mode(asked.mode)

    def work() -> tuple[Preview, list[RawOutput]]:
        began = time.perf_counter()
        policy = Policy(settings, active.catalogue_for(settings))
        messages, outcome = rewrite_messages(asked.messages, policy, Pipeline(), assume_shell=True)
        stats = stats_of(outcome, (time.perf_counter() - began) * 1000)
        spoken = [
            position
            for position, record in enumerate(outcome.records)
            if record.entry.text and record.entry.role != "tools"
        ]
        shown = Preview(
            original="\n\n".join(outcome.records[position].entry.text for position in spoken),
            compressed="\n\n".join(map(outcome.text, spoken)),
            messages=messages,
            tokens_saved=stats.tokens_saved,
            savings_pct=stats.savings_percent,
            skipped_reasons=sorted(stats.skipped_reasons),
            mode=outcome.mode if asked.mode == "auto" else asked.mode,
            results=_all_results(outcome),
            **{name: getattr(stats, name) for name in _AS_IN_STATS},
        )
        return shown, outcome.raws()

    shown, raws = await asyncio.to_thread(work)
    await request.services.retainer.retain(raws)
    return shown


def _all_results(outcome: PipelineResult) -> list[ResultStats]:
    records = [replace(it, rewrite=outcome.changed.get(at, it.rewrite)) for at, it in enumerate(outcome.records)]
    return stats_of(replace(outcome, records=records, fresh_from=0), 0).new_results


ENDPOINTS = [Endpoint("POST", "/compression/preview", preview, Preview, PreviewRequest)]
