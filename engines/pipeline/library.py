"""The library call for the output of one command."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

from ...config.rtk import RtkIntensity
from ...config.settings import Settings
from ...filters.builtin import builtin_catalogue
from ...filters.selection import Catalogue
from ..model.conversation import Call, Entry
from ..model.raw_output import RawOutput
from ..model.record import Record
from .policy import Policy
from .runner import Pipeline


@dataclass(frozen=True, slots=True)
class CompressedOutput:
    text: str
    original_tokens: int
    compressed_tokens: int
    filter_id: str  # what the output was recognised as, or empty
    techniques: tuple[str, ...]
    rules: tuple[str, ...]
    raws: tuple[RawOutput, ...]  # for the caller to store, where retention is on
    record: Record


@lru_cache(maxsize=16)
def _policy_for(settings_json: bytes, catalogue: Catalogue) -> Policy:
    return Policy(Settings.parse(orjson.loads(settings_json)), catalogue)


def library_policy(settings: Settings | Mapping[str, Any] | None, filters: Catalogue | None) -> Policy:
    data = settings.model_dump() if isinstance(settings, Settings) else dict(settings or {})
    return _policy_for(orjson.dumps(data), filters or builtin_catalogue())


def compress_output(
    text: str,
    command: str | None = None,
    *,
    exit_code: int | None = None,
    intensity: RtkIntensity | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    filters: Catalogue | None = None,
) -> CompressedOutput:
    """One command's output as the model would receive it in mode `rtk`."""
    base = settings if isinstance(settings, Settings) else library_policy(settings, filters).settings
    chosen = base.with_changes({"rtkConfig": {"intensity": intensity}} if intensity else {}).in_mode("rtk")
    entries = [Entry("assistant", calls=(shell_call("", command or ""),)), Entry("tool", text, failed=bool(exit_code))]
    outcome = Pipeline().run(entries, library_policy(chosen, filters))
    record = outcome.records[1]
    rewrite = record.rewrite
    tokens = record.tokens, record.tokens - outcome.saved
    return CompressedOutput(
        rewrite.text, *tokens, rewrite.filter_id, rewrite.techniques, rewrite.rules, rewrite.raws, record
    )


def shell_call(call_id: str, command: str) -> Call:
    return Call(call_id, "bash", orjson.dumps({"command": command.encode(errors="replace").decode()}).decode())
