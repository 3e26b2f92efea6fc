"""Finds files, reads them as rows of JSON, and hands each to the format that knows its rows."""

import codecs
import gzip
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from compression import zstd
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ....config.model import Json
from ...protocols.json_spans import loads
from ...protocols.texts import objects
from .formats import FORMATS
from .formats.format import LogFormat
from .recording import Recording

_LINES = (".jsonl", ".ndjson", ".jsonl.record")
_SUFFIXES = (".json", *_LINES)
_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".zst": zstd.open}
_USUAL_COMPRESSION = 5
_PROGRESS_STEP = 1 << 18


class HistoryFile(NamedTuple):
    path: Path
    is_named: bool  # by the user, and not found in a folder
    size: int

    @property
    def text_size(self) -> int:
        """A guess at the work that it holds."""
        return self.size * (_USUAL_COMPRESSION if self.path.suffix in _OPENERS else 1)


class SkippedPath(NamedTuple):
    path: Path
    cause: str


def usual_paths(env: Mapping[str, str]) -> list[Path]:
    """The histories that the agents on this machine have left."""
    home = Path(env.get("HOME") or Path.home())
    return [path for each in FORMATS for path in sorted(each.usual_files(env, home)) if path.exists()]


def find_files(paths: Iterable[Path], skipped: list[SkippedPath], *, named: bool) -> list[HistoryFile]:
    found: dict[str, HistoryFile] = {}
    for path in paths:
        is_folder = path.is_dir()
        for each in _within(path, skipped) if is_folder else [path]:
            found.setdefault(os.path.realpath(each), HistoryFile(each, named and not is_folder, _size(each)))
    return list(found.values())


def _within(folder: Path, skipped: list[SkippedPath]) -> Iterator[Path]:
    def skip(error: OSError) -> None:
        skipped.append(SkippedPath(Path(error.filename), _cause(error)))

    for parent, folders, names in os.walk(folder, onerror=skip):
        folders.sort()
        for path in (Path(parent, name) for name in sorted(names)):
            if (_plain_name(path).endswith(_SUFFIXES) or _database_format(path)) and not path.is_fifo():
                yield path


def _size(path: Path) -> int:
    """Reading will say what is wrong with a file that has none."""
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _plain_name(path: Path) -> str:
    return path.stem if path.suffix in _OPENERS else path.name


def _database_format(path: Path) -> LogFormat | None:
    return next((each for each in FORMATS if each.database_name and path.match(each.database_name)), None)


class FileReader:
    """Reads what it can: a log that is still being written ends in half a line."""

    def __init__(self, file: HistoryFile, limit: int, advance: Callable[[int], None]) -> None:
        """`limit` bounds one JSON value, in bytes. `advance` is told of the bytes that are done with."""
        self._file, self._limit, self._advance = file, limit, advance
        self._line = self._bad_lines = self._reported_bytes = 0
        self._first_bad_line = self._failure = ""
        self._has_requests = False

    def recordings(self) -> Iterator[tuple[str, Recording]]:
        """Each with its agent."""
        rows = self._rows()
        for row in rows:
            if found := next((each for each in FORMATS if each.recognises(row)), None):
                for recording in found.recordings(chain([row], rows)):
                    self._has_requests |= bool(recording.requests)
                    yield from [(found.agent, recording)] if recording.requests else ()
        self._advance(self._file.size - self._reported_bytes)

    def skipped(self) -> list[SkippedPath]:
        """Once all has been read."""
        more = f" (and {self._bad_lines - 1:,} more)" if self._bad_lines > 1 else ""
        causes = [cause for cause in (self._first_bad_line + more, self._failure) if cause]
        if self._file.is_named and not (self._has_requests or causes):
            causes = ["it holds no request body, and no reply in a log of a known agent"]
        return [SkippedPath(self._file.path, cause) for cause in causes]

    def _rows(self) -> Iterator[Json]:
        path = self._file.path
        try:
            with path.open("rb") as raw:
                if raw.peek(16).startswith(b"SQLite format 3"):
                    yield from self._database_rows()
                    return
                for value in self._values(_OPENERS.get(path.suffix, lambda plain: plain)(raw)):
                    yield from (row for _, row in objects(value if isinstance(value, list) else [value]))
                    if self._file.size > _PROGRESS_STEP:
                        self._report(raw.tell())
        except (OSError, EOFError, zlib.error, zstd.ZstdError, ValueError, RecursionError, sqlite3.Error) as error:
            self._failure = (f"after line {self._line}: " if self._line else "") + _cause(error)

    def _database_rows(self) -> Iterator[Json]:
        for read in filter(None, (each.database_rows for each in FORMATS)):
            for row, share in read(self._file.path):
                yield row
                self._report(int(share * self._file.size))

    def _report(self, position: int) -> None:
        if position - self._reported_bytes > _PROGRESS_STEP:
            self._advance(position - self._reported_bytes)
            self._reported_bytes = position

    def _values(self, stream: BinaryIO) -> Iterator[Any]:
        may_span_lines = not _plain_name(self._file.path).endswith(_LINES)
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
    if isinstance(error, sqlite3.Error):
        return f"the database cannot be read as an agent's: {error}"
    return getattr(error, "strerror", None) or str(error)
