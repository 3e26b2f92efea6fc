"""The proxy's log goes to a file, and this run's requests are added up from it. The store also holds other runs."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from ....config.files import make_private_folder
from ....config.options import Options
from ....engines.pipeline.stats import percent
from ...telemetry.logs import set_up_logging
from ...telemetry.money import Money
from ...telemetry.rows import RequestRow

_LOG_BYTES = 4 << 20


class Tally(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        super().__init__(path, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8", delay=True)
        self.requests = self.failed = self.refreshes = self.unpriced = self.warnings = 0
        self.original = self.saved = 0
        self.money: Money | None = None

    def emit(self, record: logging.LogRecord) -> None:
        row: RequestRow | None = getattr(record, "request", None)
        if row is None:
            self.warnings += record.levelno >= logging.WARNING
        elif row.method == "POST" and "count" not in row.route.lower():
            self._add(row)
        super().emit(record)

    def _add(self, row: RequestRow) -> None:
        if cost := row.cost:
            before = self.money or Money.of(0, 0)
            spent, saved = before.spent + cost.spent.total, before.saved + cost.saved.total
            self.money = Money.of(spent, saved, at_list_prices=before.at_list_prices or cost.at_list_prices)
        if row.is_refresh:
            self.refreshes += 1
            return
        self.requests += 1
        self.failed += row.status >= 400 or row.broke
        if row.stats and 200 <= row.status < 300:
            self.original += row.stats.original_tokens
            self.saved += row.stats.tokens_saved
            self.unpriced += not cost

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk costs log lines. The terminal is the agent's."""

    def summary(self) -> str:
        line = self._figures() if self.requests else "no request came through the proxy"
        troubles = [_counted(n, what) for n, what in ((self.failed, "failure"), (self.warnings, "warning")) if n]
        return f"{line}; {' and '.join(troubles)} in {self.baseFilename}" if troubles else line

    def _figures(self) -> str:
        refreshes = f" and {self.refreshes:,} to keep the cache warm" * bool(self.refreshes)
        line = f"{_counted(self.requests, 'request')}{refreshes}, {self.saved:,} of {self.original:,} tokens removed"
        if self.money:
            return f"{line}; {self.money}" + f", without {self.unpriced:,} of unknown cost" * bool(self.unpriced)
        return f"{line} ({percent(self.saved, self.original):.1f}%)"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def log_to_tally(options: Options) -> Tally:
    make_private_folder(options.data_dir)
    tally = Tally(options.data_dir / "wrap.log")
    set_up_logging(options.log_format, tally)
    logging.captureWarnings(True)
    return tally
