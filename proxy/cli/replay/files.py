"""Finds files, reads them as rows of JSON, and hands each to the format that knows its rows."""

import codecs
import gzip
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from ....config.model import Json
from ...protocols.json_spans import loads
from ...protocols.texts import objects
from . import bodies, claude_code, codex
from .recording import Recording

_FORMATS = (claude_code, codex, bodies)
_LINES = (".jsonl", ".ndjson")
_SUFFIXES = (".json", *_LINES)
_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".zst": zstd.open}

Skip = Callable[[Path, str], None]  # is told what cannot be read, and why


@dataclass(frozen=True, slots=True)
class File:
    path: Path
    named: bool  # by the user, and not found in a folder


def find_files(paths: Iterable[Path], skip: Skip) -> list[File]:
    found: dict[str, File] = {}
    for path in paths:
        for file in _within(path, skip) if path.is_dir() else [File(path, named=True)]:
            found.setdefault(os.path.realpath(file.path), file)
    return list(found.values())


def _within(folder: Path, skip: Skip) -> Iterator[File]:
    for parent, folders, names in os.walk(folder, onerror=lambda error: skip(Path(error.filename), _cause(error))):
        folders.sort()
        paths = (Path(parent, name) for name in sorted(names))
        yield from (File(path, named=False) for path in paths if _suffix(path) in _SUFFIXES and not path.is_fifo())


def _suffix(path: Path) -> str:
    return Path(path.stem).suffix if path.suffix in _OPENERS else path.suffix


def read_file(file: File, limit: int, skip: Skip, watch: Callable[[BinaryIO], BinaryIO]) -> Iterator[Recording]:
    """`limit` bounds one JSON value, in bytes. The file is read through `watch`, which may count its bytes."""
    reader = _Rows(file.path, limit)
    rows, found = reader.rows(watch), False
    for row in rows:
        if kind := next((kind for kind in _FORMATS if kind.recognises(row)), None):
            for recording in kind.recordings(chain([row], rows)):
                found |= bool(recording.requests)
                yield recording
    for cause in reader.causes():
        skip(file.path, cause)
    if file.named and not found and not reader.causes():
        skip(file.path, "it holds no request body, and no reply logged by Claude Code or Codex")


class _Rows:
    """Reads what it can: a log that is still being written ends in half a line."""

    def __init__(self, path: Path, limit: int) -> None:
        self._path = path
        self._limit = limit
        self._line = 0
        self._bad_lines = 0
        self._first_bad_line = ""
        self._failure = ""

    def causes(self) -> list[str]:
        more = f" (and {self._bad_lines - 1:,} more)" if self._bad_lines > 1 else ""
        return [cause for cause in (self._first_bad_line + more, self._failure) if cause]

    def rows(self, watch: Callable[[BinaryIO], BinaryIO]) -> Iterator[Json]:
        try:
            with self._path.open("rb") as raw:
                unpacked = _OPENERS.get(self._path.suffix, lambda plain: plain)
                for value in self._values(unpacked(watch(raw))):
                    yield from (row for _, row in objects(value if isinstance(value, list) else [value]))
        except (OSError, EOFError, zlib.error, zstd.ZstdError, ValueError, RecursionError) as error:
            self._failure = (f"after line {self._line}: " if self._line else "") + _cause(error)

    def _values(self, stream: BinaryIO) -> Iterator[Any]:
        may_span_lines = _suffix(self._path) not in _LINES
        for line in iter(partial(stream.readline, self._limit + 1), b""):
            if text := self._bounded(line).removeprefix(codecs.BOM_UTF8).strip():
                try:
                    yield loads(text)
                except (ValueError, RecursionError) as error:
                    if may_span_lines:
                        yield loads(self._bounded(line + stream.read(self._limit)).removeprefix(codecs.BOM_UTF8))
                        return
                    self._bad_lines += 1
                    self._first_bad_line = self._first_bad_line or f"line {self._line + 1}: {_cause(error)}"
                may_span_lines = False
            self._line += 1

    def _bounded(self, data: bytes) -> bytes:
        if len(data) > self._limit:
            raise OSError(f"a JSON value is larger than maxBodyBytes ({self._limit:,})")
        return data


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    if isinstance(error, UnicodeDecodeError):
        return "the text is not UTF-8"
    if isinstance(error, ValueError):
        return f"invalid JSON: {error}"
    return getattr(error, "strerror", None) or str(error)
