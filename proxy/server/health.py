"""How a proxy says that it runs, and how a command finds it."""

import atexit
import contextlib
import os
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import orjson

from ...config.errors import InvalidInput
from ...config.files import write_atomically
from ...config.model import Report
from ...config.options import Startup
from ..upstream.routing import Router

PATH = "/healthz"
REPLY = {"status": "ok", "service": "tersely"}
_PROBE_SECONDS = 2


class RunningProxy(Report):
    """What a client's set-up depends on. It holds no secret."""

    url: str
    upstreams: dict[str, str]  # where each API leads, by the option that names it
    needs_key: bool


def is_tersely(url: str) -> bool | None:
    """Whether it is tersely that answers at this http:// URL's host and port; None if nothing does."""
    with contextlib.closing(HTTPConnection(urlsplit(url).netloc, timeout=_PROBE_SECONDS)) as connection:
        try:
            connection.request("GET", PATH)
            return orjson.loads(connection.getresponse().read(200)) == REPLY
        except OSError, HTTPException:
            return None
        except orjson.JSONDecodeError:
            return False


def described(startup: Startup, url: str = "") -> RunningProxy:
    """The proxy that these options give."""
    options = startup.options
    upstreams = {host.options[0]: destination.base for host, destination in Router(startup).by_host.items()}
    return RunningProxy(url=url or options.local_url, upstreams=upstreams, needs_key=bool(options.api_key))


def announce(startup: Startup, url: str) -> None:
    """A proxy that is killed leaves its note behind, so readers ask the proxy too."""
    path = startup.options.data_dir / f"running/{os.getpid()}.json"
    with contextlib.suppress(OSError):  # the data folder may be read-only
        write_atomically(path, described(startup, url).model_dump_json().encode())
        atexit.register(path.unlink, missing_ok=True)


def find(startup: Startup) -> RunningProxy | None:
    """The proxy on the port in the options; unless a flag gave that, else any that uses this data folder."""
    url = startup.options.local_url
    noted = [
        proxy for proxy in _noted(startup.options.data_dir) if proxy.url == url or startup.sources.get("port") != "flag"
    ]
    candidates = [*sorted(noted, key=lambda proxy: proxy.url != url), described(startup)]
    return next((proxy for proxy in candidates if is_tersely(proxy.url)), None)


def _noted(data_dir: Path) -> Iterator[RunningProxy]:
    """The last to start comes first."""
    for path in sorted(data_dir.glob("running/*.json"), key=lambda path: -path.stat().st_mtime):
        with contextlib.suppress(OSError, InvalidInput, orjson.JSONDecodeError):
            yield RunningProxy.parse(orjson.loads(path.read_bytes()))
