"""The figures of one request. They hold no message text and no command arguments."""

import re
from collections import Counter

from ...config.model import Json, Report
from ...filters.selection import FALLBACK
from ..model.record import Record, Rewrite
from .runner import PipelineResult

_NAME = re.compile(r"[\w.+-]{1,64}", re.ASCII)


class ResultStats(Report):
    """What became of one tool result."""

    tool: str
    program: str
    filter: str
    skipped: str
    asked_again: str  # the filter whose shortened result this call repeated
    unrecognised: bool  # rtk ran, and no filter knew this command's output
    techniques: list[str]
    original_tokens: int
    compressed_tokens: int
    raw_output_ids: list[str]


class Stats(Report):
    original_tokens: int
    compressed_tokens: int
    savings_percent: float
    mode: str
    techniques_used: list[str]
    rules_applied: list[str]
    engine_breakdown: dict[str, int]
    filter_breakdown: dict[str, int]
    skipped_reasons: dict[str, int]
    stage_failures: int
    duration_ms: float
    rtk_raw_output_pointers: list[Json]
    # Of the tokens saved, those that the provider would have billed as new and not as cached. It is
    # negative when a checkpoint makes the provider read anew more than this turn saves.
    fresh_tokens_saved: int
    new_results: list[ResultStats]  # those that the request before this one did not hold

    @property
    def tokens_saved(self) -> int:
        return self.original_tokens - self.compressed_tokens


def percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 2) if whole else 0.0


def stats_of(outcome: PipelineResult, duration_ms: float) -> Stats:
    records, rewrites = outcome.records, outcome.changed.values()
    engines: Counter[str] = Counter()
    filters: Counter[str] = Counter()
    for rewrite in rewrites:
        for engine, saved in rewrite.saved.items():
            engines[engine] += saved
        if "rtk" in rewrite.saved and rewrite.filter_id:
            filters[rewrite.filter_id] += rewrite.saved["rtk"]
    skipped = Counter([record.rewrite.skipped for record in records if record.rewrite.skipped])
    if outcome.mode == "aggressive" and outcome.signed_until:
        skipped["signed-history-not-aged"] = sum(1 for record in records[: outcome.signed_until] if record.action)
    original, saved = sum([record.tokens for record in records]), engines.total()
    return Stats(
        original_tokens=original,
        compressed_tokens=original - saved,
        savings_percent=percent(saved, original),
        mode=outcome.mode,
        techniques_used=sorted({technique for rewrite in rewrites for technique in rewrite.techniques}),
        rules_applied=sorted({rule for rewrite in rewrites for rule in rewrite.rules}),
        engine_breakdown=dict(engines),
        filter_breakdown=dict(filters),
        skipped_reasons=dict(skipped),
        stage_failures=sum([len(record.rewrite.faults) for record in records]),
        duration_ms=round(duration_ms, 3),
        rtk_raw_output_pointers=list({raw.id: raw.pointer() for item in rewrites for raw in item.raws}.values()),
        fresh_tokens_saved=_fresh_tokens_saved(outcome),
        new_results=[_result_stats(record) for record in records[outcome.fresh_from :] if record.action],
    )


def _saved(rewrite: Rewrite | None) -> int:
    return rewrite.tokens_saved if rewrite else 0


def _fresh_tokens_saved(outcome: PipelineResult) -> int:
    records, fresh_from = outcome.records, outcome.fresh_from
    saved = sum(_saved(outcome.changed.get(position)) for position in range(fresh_from, len(records)))
    if records and records[-1].cold:  # all of it is new to the cache
        return outcome.saved
    broken_at = min([fresh_from, *(min(record.checkpoint) for record in records[fresh_from:] if record.checkpoint)])
    return saved - sum(records[at].tokens - _saved(outcome.changed.get(at)) for at in range(broken_at, fresh_from))


def _result_stats(record: Record) -> ResultStats:
    action, rewrite = record.action, record.rewrite
    program = action.command.program if action and action.command else ""
    return ResultStats(
        tool=_name(action.tool if action else ""),
        program=_name(program),
        filter=rewrite.filter_id,
        skipped=rewrite.skipped,
        asked_again=record.asked_again,
        unrecognised=rewrite.filter_id == FALLBACK and bool(action and action.does("run")),
        techniques=list(rewrite.techniques),
        original_tokens=record.tokens,
        compressed_tokens=record.tokens - _saved(rewrite),
        raw_output_ids=[raw.id for raw in rewrite.raws],
    )


def _name(word: str) -> str:
    return word if _NAME.fullmatch(word) else ""
