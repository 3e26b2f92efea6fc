"""The proxy's log goes to a file, and this run's requests are added up from it. The store also holds other runs."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from ....config.files import make_private_folder
from ....config.options import Options
from ....engines.pipeline.stats import percent
from ...telemetry.logs import set_up_logging
from ...telemetry.rows import RequestRow

_LOG_BYTES = 4 << 20


class Tally(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        super().__init__(path, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8", delay=True)
        self.requests = self.failed = self.original = self.saved = self.warnings = 0

    def emit(self, record: logging.LogRecord) -> None:
        row: RequestRow | None = getattr(record, "request", None)
        if row is None:
            self.warnings += record.levelno >= logging.WARNING
        elif row.method == "POST" and "count" not in row.route.lower() and not row.is_refresh:
            self.requests += 1
            self.failed += row.status >= 400 or row.broke
            if row.stats and 200 <= row.status < 300:
                self.original += row.stats.original_tokens
                self.saved += row.stats.tokens_saved
        super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk costs log lines. The terminal is the agent's."""

    def summary(self) -> str:
        line = (
            f"{_counted(self.requests, 'request')}, {self.saved:,} of {self.original:,} tokens removed "
            f"({percent(self.saved, self.original):.1f}%)"
            if self.requests
            else "no request came through the proxy"
        )
        troubles = [_counted(n, what) for n, what in ((self.failed, "failure"), (self.warnings, "warning")) if n]
        return f"{line}; {' and '.join(troubles)} in {self.baseFilename}" if troubles else line


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def log_to_tally(options: Options) -> Tally:
    make_private_folder(options.data_dir)
    tally = Tally(options.data_dir / "wrap.log")
    set_up_logging(options.log_format, tally)
    logging.captureWarnings(True)
    return tally
