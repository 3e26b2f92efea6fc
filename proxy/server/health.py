"""How a proxy says that it runs, and how a command finds it."""

import contextlib
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import orjson

from ...config.errors import InvalidInput
from ...config.files import write_atomically
from ...config.model import Report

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


def announce(data_dir: Path, proxy: RunningProxy) -> None:
    """One note a port. It outlasts the proxy, so readers ask the proxy too."""
    with contextlib.suppress(OSError):  # the data folder may be read-only
        write_atomically(data_dir / f"running/{urlsplit(proxy.url).port}.json", proxy.model_dump_json().encode())


def running(data_dir: Path) -> Iterator[RunningProxy]:
    """The proxies that use this data folder, the last to start first."""
    for path in sorted(data_dir.glob("running/*.json"), key=lambda path: -path.stat().st_mtime):
        with contextlib.suppress(OSError, InvalidInput, orjson.JSONDecodeError):
            if is_tersely((proxy := RunningProxy.parse(orjson.loads(path.read_bytes()))).url):
                yield proxy
