"""The HTTP sessions towards upstreams."""

import logging
import socket
import ssl
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import aiohttp

from ...config.options import Startup

log = logging.getLogger("tersely")

_PROBE_AFTER_SECONDS = 60
was_pooled = ContextVar("was_pooled", default=False)  # of the connection that this task was last given


class _Pool(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.handed_out = WeakSet[object]()

    async def connect(self, *arguments: Any, **options: Any) -> aiohttp.connector.Connection:
        was_pooled.set(False)
        connection = await super().connect(*arguments, **options)
        was_pooled.set(connection.protocol in self.handed_out)
        self.handed_out.add(connection.protocol)
        return connection


def client_session(startup: Startup, *, pooled: bool = True) -> aiohttp.ClientSession:
    """Every argument here undoes a default that is wrong for a relay."""
    options = startup.options
    return aiohttp.ClientSession(
        connector=_Pool(limit=0, ssl=_trust(startup), force_close=not pooled, socket_factory=_probing_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(total=None, connect=options.connect_seconds, sock_read=options.idle_seconds),
        skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
        max_field_size=1 << 16,
        read_bufsize=1 << 16,
    )


def _probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """An unstreamed call may be silent for an hour, and routers forget a silent connection much sooner."""
    probing = socket.socket(*address[:3])
    probing.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if idle := getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None):
        probing.setsockopt(socket.IPPROTO_TCP, idle, _PROBE_AFTER_SECONDS)
    return probing


def _trust(startup: Startup) -> ssl.SSLContext | bool:
    """OpenSSL reads SSL_CERT_FILE and SSL_CERT_DIR itself; the variables of agents' runtimes add to those."""
    system = ssl.get_default_verify_paths().cafile
    extra = [path for path in startup.ca_files if path != system]
    if not extra:
        return True
    context = ssl.create_default_context()
    for path in extra:
        try:
            context.load_verify_locations(path)
        except OSError as error:  # the variable may be meant for another program
            log.warning("the CA file %s is not used: %s", path, error.strerror)
    return context
