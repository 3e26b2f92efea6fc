"""The parts of a running proxy, as its routes find them. `server.wiring` puts them together."""

from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from ...config.keys import OwnKeys
from ...config.options import Startup
from ..cache.ledger import Ledger
from ..cache.lessons import Lessons
from ..cache.refresher import Refresher
from ..forward.forwarder import Forwarder
from ..forward.recorder import Recorder
from ..forward.retainer import Retainer
from ..forward.tools import ToolStage
from ..journal.journal import Journal
from ..settings.active import ActiveSettings
from ..store.database import Database
from ..store.raw_output import RawStore
from ..telemetry.comparisons import Comparisons
from ..upstream.client import UpstreamClient


@dataclass(frozen=True)
class Services:
    startup: Startup
    keys: OwnKeys
    database: Database
    active: ActiveSettings
    raws: RawStore
    retainer: Retainer
    ledger: Ledger
    lessons: Lessons
    journal: Journal
    tools: ToolStage
    recorder: Recorder
    refresher: Refresher
    client: UpstreamClient
    forwarder: Forwarder
    comparisons: Comparisons
    open_streams: Callable[[], int]


SERVICES = web.AppKey("services", Services)
