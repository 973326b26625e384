"""How a connection is made, by the client and the gateway alike: certificates, keep-alive and proxies."""

import os
import socket
import ssl
import urllib.request
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import truststore

from failfirst.models.http.urls import is_loopback

CONNECT_TIMEOUT = 20  # seconds
# The values of Anthropic's SDK. On macOS, TCP_KEEPIDLE is named TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}


def new_session() -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, ssl=_tls_context(), socket_factory=_keep_alive_socket)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def prevent_stale_reuse(response: aiohttp.ClientResponse) -> None:
    """Keeps the connection out of the pool if llama.cpp streams on it.

    That server closes it after the stream, though its headers say that it stays open.
    """
    closes = response.headers.get("server") == "llama.cpp" and response.content_type == "text/event-stream"
    if closes and response.connection and response.connection.protocol is not None:
        response.connection.protocol.force_close()


def proxy_for(url: str) -> str | None:
    """Returns the proxy that the environment names for this URL.

    aiohttp's own `trust_env` would look it up in a thread for every call, and send .netrc logins.
    """
    parts = urlsplit(url)
    direct = is_loopback(url) or urllib.request.proxy_bypass(parts.netloc)
    proxy = None if direct else urllib.request.getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _tls_context() -> ssl.SSLContext:
    """Returns a context that trusts the system's store, or the certificates that the environment names."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return ssl.create_default_context()  # on macOS, truststore does not read these variables
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _keep_alive_socket(address: tuple[Any, ...]) -> socket.socket:
    """Returns a socket that probes while idle. Routers drop a connection that is silent for minutes."""
    family, kind, protocol, *_ = address
    connection = socket.socket(family, kind, protocol)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        with suppress(AttributeError, OSError):  # no system has them all
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection
