"""Routes for the rtk engine: its filters, a trial on one output, TOML import and raw output."""

import asyncio
from typing import Literal

from pydantic import Field

from ....config.errors import InvalidInput, Refusal
from ....config.model import Json, Model, Report
from ....config.rtk import RtkConfig
from ....engines import CompressedOutput, compress_output
from ....filters.importing import FilterSummary, ImportReport, summary, validate_toml
from ....filters.selection import FALLBACK, Catalogue, Diagnostic
from ...store.raw_output import RAW_ID, is_raw_id
from .endpoint import ApiRequest, Endpoint


class Filters(Report):
    filters: list[FilterSummary]
    diagnostics: list[Diagnostic]
    installed: list[str] = Field(description="The ids of those that were imported, and can be removed.")


class TrialRequest(Model):
    text: str = Field(min_length=1)
    command: str | None = None
    config: RtkConfig | None = Field(default=None, description="Part of `rtkConfig`, laid over the one in force.")


class Detection(Report):
    type: str
    command: str | None
    confidence: float = Field(description="1 if command and output agree, 0.7 by the output alone, 0 if unknown.")
    category: str


class OutputTrial(Report):
    detection: Detection
    text: str
    compressed: bool
    original_tokens: int
    compressed_tokens: int
    techniques_used: list[str]
    rules_applied: list[str]
    raw_output_pointers: list[Json]


class ImportRequest(Model):
    action: Literal["validate", "install", "add"]
    content: str
    overwrite: bool = False


class Purged(Report):
    purged: bool


async def list_filters(request: ApiRequest) -> Filters:
    """The filters in force, and what is wrong with those that are not."""
    active = request.services.active
    filters = [summary(item) for item in active.catalogue.filters]
    return Filters(filters=filters, diagnostics=active.catalogue.diagnostics, installed=active.installed_filters)


async def remove_filter(request: ApiRequest) -> Filters:
    """Take one imported filter out of the global TOML file."""
    await request.services.active.remove_filter(request.path["id"])
    return await list_filters(request)


async def try_output(request: ApiRequest) -> OutputTrial:
    """Run rtk and fold on one output."""
    asked, active = TrialRequest.parse(request.body), request.services.active
    settings = active.settings.with_changes({"enabled": True, "rtkConfig": request.body.get("config") or {}})
    catalogue = active.catalogue_for(settings)
    result = await asyncio.to_thread(compress_output, asked.text, asked.command, settings=settings, filters=catalogue)
    await request.services.retainer.retain(list(result.raws))
    return OutputTrial(
        detection=_detection(result, asked, catalogue),
        text=result.text,
        compressed=result.text != asked.text,
        original_tokens=result.original_tokens,
        compressed_tokens=result.compressed_tokens,
        techniques_used=list(result.techniques),
        rules_applied=list(result.rules),
        raw_output_pointers=[raw.pointer() for raw in result.raws],
    )


def _detection(result: CompressedOutput, asked: TrialRequest, catalogue: Catalogue) -> Detection:
    command = asked.command or (asked.text[2:].partition("\n")[0] if asked.text.startswith("$ ") else None)
    chosen = catalogue.by_id.get(result.filter_id)
    if chosen is None or chosen.id == FALLBACK:
        action = result.record.action
        if action and action.shows_source:
            return Detection(type="file-read", command=command, confidence=1, category="shell")
        return Detection(type="unknown", command=command, confidence=0, category="generic")
    return Detection(type=chosen.id, command=command, confidence=1 if command else 0.7, category=chosen.spec.category)


async def import_filters(request: ApiRequest) -> ImportReport:
    """`validate` a TOML filter file, `install` it as the global one, or `add` its filters to that."""
    asked = ImportRequest.parse(request.body)
    if asked.action == "validate":
        return await asyncio.to_thread(validate_toml, asked.content)
    active = request.services.active
    return await (active.add_filters if asked.action == "add" else active.install_filters)(
        asked.content, overwrite=asked.overwrite
    )


async def get_raw_output(request: ApiRequest) -> str:
    """A retained original."""
    if not is_raw_id(request.path["id"]):
        raise InvalidInput("id: must be 24 hex digits, in lower case")
    if (text := await request.services.raws.read(request.path["id"])) is None:
        raise Refusal(404, "no raw output is retained under this id")
    return text


async def purge_raw_output(request: ApiRequest) -> Purged:
    """Delete every retained original."""
    await request.services.raws.purge(None)
    await request.services.comparisons.purge(None)
    request.services.retainer.forget()
    return Purged(purged=True)


ENDPOINTS = [
    Endpoint("GET", "/context/rtk/filters", list_filters, Filters),
    Endpoint("DELETE", "/context/rtk/filters/{id}", remove_filter, Filters),
    Endpoint("POST", "/context/rtk/test", try_output, OutputTrial, TrialRequest),
    Endpoint("POST", "/context/rtk/import", import_filters, ImportReport, ImportRequest, omits_none=True),
    Endpoint("GET", "/context/rtk/raw-output/{id}", get_raw_output, None, path_pattern=f"^{RAW_ID}$"),
    Endpoint("DELETE", "/context/rtk/raw-output", purge_raw_output, Purged),
]
