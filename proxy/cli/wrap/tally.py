"""The proxy's log goes to a file, and this run's requests are added up from it. The store also holds other runs."""

import asyncio
import logging
import time
from logging.handlers import RotatingFileHandler

from ....config.errors import UserError
from ....config.files import make_private_folder
from ....config.options import Options
from ....engines.pipeline.stats import percent
from ...store import open_database
from ...telemetry.logs import set_up_logging
from ...telemetry.money import Money, dollars
from ...telemetry.rows import RequestRow
from ...telemetry.tool_report import Suggestion, Thresholds, stored_tools, suggestions
from ..tables import counted

_LOG_BYTES = 4 << 20
_TOKENS_WORTH_A_MENTION = 2000


class Tally(RotatingFileHandler):
    def __init__(self, options: Options) -> None:
        path = options.data_dir / "wrap.log"
        super().__init__(path, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8", delay=True)
        self.requests = self.failed = self.refreshes = self.unpriced = self.warnings = 0
        self.original = self.saved = 0
        self.money: Money | None = None
        self._options, self._began = options, int(time.time())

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
        troubles = [counted(n, what) for n, what in ((self.failed, "failure"), (self.warnings, "warning")) if n]
        line += f"; {' and '.join(troubles)} in {self.baseFilename}" * bool(troubles)
        return line + self._unused_tools() if self.requests else line

    def _unused_tools(self) -> str:
        try:
            unused = asyncio.run(_suggestions(self._options, self._began))
        except UserError:  # the log has the store's faults
            return ""
        tokens, cost = sum(each.tokens for each in unused), sum(each.cost for each in unused)
        if tokens < _TOKENS_WORTH_A_MENTION:
            return ""
        return (
            f"\ntersely: uncalled tools such as {unused[0].glob} add {tokens:,} tokens to each request"
            f"{f', and have cost {dollars(cost)}' * bool(cost)}; see `tersely tools`"
        )

    def _figures(self) -> str:
        refreshes = f" and {self.refreshes:,} to keep the cache warm" * bool(self.refreshes)
        line = f"{counted(self.requests, 'request')}{refreshes}, {self.saved:,} of {self.original:,} tokens removed"
        if self.money:
            return f"{line}; {self.money}" + f", without {self.unpriced:,} of unknown cost" * bool(self.unpriced)
        return f"{line} ({percent(self.saved, self.original):.1f}%)"


async def _suggestions(options: Options, began: int) -> list[Suggestion]:
    """Those for tools that went upstream since this run began, and so are not hidden yet."""
    async with open_database(options, create=False) as database:
        stored = await stored_tools(database)
    carried = {tool.name for tool in stored if tool.used_at >= began and not tool.left_out}
    return [each for each in suggestions(stored, (), Thresholds()) if carried.intersection(each.tools)]


def log_to_tally(options: Options) -> Tally:
    make_private_folder(options.data_dir)
    tally = Tally(options)
    set_up_logging(options.log_format, tally)
    logging.captureWarnings(True)
    return tally
