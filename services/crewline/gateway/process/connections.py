"""HTTP connections: uvicorn's protocol, with the limits that a server needs when no proxy stands before it."""

from __future__ import annotations

import asyncio
import resource
import socket
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import formatdate
from enum import Enum, auto
from http import HTTPStatus
from typing import Any

import httptools
from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

MAX_CONNECTIONS = 4096
# Browsers send the cookies of every other program on localhost too.
MAX_HEADER_BYTES = 64 * 1024
# A TLS handshake, a request's headers, and each MIN_BODY_BYTES of its body must arrive within this time.
READ_SECONDS = 20.0
MIN_BODY_BYTES = 1024
# Longer than the minute for which proxies keep a connection, so that they never reuse one that is being closed.
IDLE_SECONDS = 75
# How long a client may take nothing of a response. Only Linux has the socket option.
WRITE_SECONDS = 60
# At a stop, a GET gets little time: most are streams and long polls, and any can be repeated.
_STOP_GET_SECONDS = 0.25
_STOP_SECONDS = 5
# For the process's own needs, such as templates, logs and channels.
_SPARE_FILES = 64


@asynccontextmanager
async def serve_http(
    app: ASGIApp,
    app_state: dict[str, Any],
    listener: socket.socket,
    tls: ssl.SSLContext | None,
    drain_seconds: float,
) -> AsyncIterator[None]:
    """Serve until the block ends. Then give open requests a moment, and cut off those that remain."""
    config = Config(
        app,
        interface="asgi3",
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        # Its lines would hold the secrets of sign-in links.
        access_log=False,
        # Anyone can send X-Forwarded-*. Behind a proxy, CREWLINE_CONSOLE_URL says what browsers see.
        proxy_headers=False,
        timeout_keep_alive=IDLE_SECONDS,
        # Without this, a request could inherit the span and the secrets of the one before it on its connection.
        reset_contextvars=True,
    )
    state = ServerState()
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, WRITE_SECONDS * 1000)
    server = await asyncio.get_running_loop().create_server(
        lambda: _Connection(config, state, app_state),
        sock=listener,
        backlog=config.backlog,
        ssl=tls,
        ssl_handshake_timeout=READ_SECONDS if tls else None,
    )
    try:
        yield
    finally:
        server.close()
        await _drain(state, min(drain_seconds, _STOP_SECONDS))


async def _drain(state: ServerState, seconds: float) -> None:
    started = time.monotonic()
    # A connection whose TLS handshake was under way may still be added.
    while state.connections:
        for connection in list(state.connections):
            assert isinstance(connection, _Connection)
            connection.shutdown()
            if time.monotonic() - started >= (seconds if connection.is_changing else _STOP_GET_SECONDS):
                # A response that was ended in good order would look complete to its client.
                connection.transport.abort()
        await asyncio.sleep(0.01)
    for task in state.tasks:
        task.cancel()
    if state.tasks:
        await asyncio.wait(state.tasks, timeout=_STOP_SECONDS)


class _Reading(Enum):
    NOTHING = auto()
    HEADERS = auto()
    BODY = auto()


class _Connection(HttpToolsProtocol):
    """uvicorn alone waits for ever for a request that is sent slowly, and takes headers of any size."""

    _reading = _Reading.NOTHING
    _timer: asyncio.TimerHandle | None = None
    _header_bytes = 0
    """Those read since the last end of headers or piece of body, which makes it count trailers too."""
    _body_bytes = 0
    """Those read since the timer was set."""

    @property
    def is_changing(self) -> bool:
        """Whether a request that may change something is open."""
        cycle = self.cycle
        return bool(cycle) and not cycle.response_complete and cycle.scope["method"] not in ("GET", "HEAD")

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if len(self.connections) > min(MAX_CONNECTIONS, files - _SPARE_FILES):
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "The gateway has too many open connections.")
        else:
            self._set_timer(READ_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._set_timer(None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            # Blank lines before a request begin no message, and must not keep the connection open either.
            self._start_headers()
            allowed_bytes = MAX_HEADER_BYTES - self._header_bytes
            piece, data = data[:allowed_bytes], data[allowed_bytes:]
            self._header_bytes += len(piece)
            data = self._parse(piece) + data
            if self._header_bytes >= MAX_HEADER_BYTES:
                self._refuse(
                    HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
                    f"A request's address and headers may have {MAX_HEADER_BYTES // 1024} KiB in all.",
                )

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._start_headers()

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._reading, self._header_bytes = _Reading.BODY, 0
        self._set_timer(READ_SECONDS)
        self.server_state.default_headers = [(b"date", formatdate(usegmt=True).encode())]
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        self._body_bytes += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        super().on_message_complete()
        self._reading, self._header_bytes = _Reading.NOTHING, 0
        # uvicorn times the idle connection itself, unless the response was complete before its request.
        self._set_timer(IDLE_SECONDS if self.cycle.response_complete else None)

    def _parse(self, data: bytes) -> bytes:
        """Returns what is still to be parsed."""
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self._refuse(HTTPStatus.BAD_REQUEST, "This is not a valid HTTP/1.1 request.")
        except httptools.HttpParserUpgrade as upgrade:
            rest: bytes = data[upgrade.args[0] :]
            return self._decline_upgrade() + rest
        return b""

    def _decline_upgrade(self) -> bytes:
        """The request's headers without `Upgrade`, to be parsed again.

        Java's HttpClient and `curl --http2` offer HTTP/2 with that header, and the parser would drop their body.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self._refuse(HTTPStatus.BAD_REQUEST, "This is not a proxy.")
        self.parser, self._header_bytes = httptools.HttpRequestParser(self), 0
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        headers = b"".join(b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, headers)

    def _start_headers(self) -> None:
        if self._reading is _Reading.NOTHING:
            self._reading = _Reading.HEADERS
            self._set_timer(READ_SECONDS)

    def _set_timer(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(seconds, self._check_progress) if seconds else None
        self._body_bytes = 0

    def _check_progress(self) -> None:
        cycle = self.cycle
        waits_for_app = self.flow.read_paused or (cycle and cycle.waiting_for_100_continue)
        if self._reading is _Reading.NOTHING:
            self.transport.close()
        elif waits_for_app or self._body_bytes >= MIN_BODY_BYTES:
            self._set_timer(READ_SECONDS)
        else:
            self._refuse(HTTPStatus.REQUEST_TIMEOUT, "The request was sent too slowly.")

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        cycle = self.cycle
        has_answer = (
            cycle
            and cycle.response_started
            and (self._reading is _Reading.BODY or not cycle.response_complete)
        )
        if not (has_answer or self.transport.is_closing()):
            self.transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain\r\n"
                f"content-length: {len(reason)}\r\nconnection: close\r\n\r\n{reason}".encode()
            )
        self.transport.close()
