"""The period of a report, in local hours and days. A zone of None is this machine's."""

import time
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal, NamedTuple, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ...config.errors import InvalidInput
from ..store.expiry import DAY
from .totals import HOUR, LONGEST_PERIOD_DAYS

Since = Literal["today", "24h", "7d", "30d", "all"]
PERIODS: tuple[Since, ...] = get_args(Since)
_DAYS = {"today": 1, "7d": 7, "30d": LONGEST_PERIOD_DAYS}


class Period(NamedTuple):
    """Whole hours or whole days, the current one included."""

    since: Since
    zone: tzinfo | None = UTC

    @property
    def bucket_seconds(self) -> int:
        """A day on which the clocks change is an hour longer or shorter."""
        return HOUR if self.since in ("today", "24h") else DAY

    @property
    def start(self) -> int:
        if self.since == "all":
            return 0
        if self.since == "24h":
            return self.bucket_of(time.time()) - 23 * HOUR
        return _midnight(datetime.fromtimestamp(time.time(), self.zone) - timedelta(days=_DAYS[self.since] - 1))

    def bucket_of(self, at: float) -> int:
        local = datetime.fromtimestamp(int(at), self.zone)
        return int(at) - local.minute * 60 - local.second if self.bucket_seconds == HOUR else _midnight(local)


def _midnight(local: datetime) -> int:
    return int(local.replace(hour=0, minute=0, second=0, microsecond=0, fold=0).timestamp())


def zone_named(name: str) -> tzinfo | None:
    try:
        if name[:1] in ("+", "-"):
            return datetime.strptime(name, "%z").tzinfo
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InvalidInput("timeZone: must be a name such as Europe/Paris, or an offset such as -08:00") from error
