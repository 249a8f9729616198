"""The port on which the gateway speaks A2A over gRPC."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import grpc
from starlette.applications import Starlette

from crewline.config.settings import Settings
from crewline.gateway.a2a.addresses import Listening
from crewline.gateway.a2a.loading import load_sdk
from crewline.gateway.http.rpcs import BODY_SIZE
from crewline.protocol.errors import ConfigurationError
from crewline.server import bind

# Not the next port, which may be meant for a second gateway.
_ABOVE_HTTP_PORT = 1000
_MAX_PORT = 65535
# A call that is cut can be repeated, and streams would never end by themselves.
_STOP_SECONDS = 0.25

Counting = Callable[[], AbstractContextManager[None]]
"""Entered for the length of each call, so that a gateway which only gRPC clients use does not seem idle."""


@asynccontextmanager
async def serve_grpc(
    app: Starlette, url: str, hosts: Sequence[str], counting: Counting
) -> AsyncIterator[None]:
    """Listen until the block ends, unless that is turned off. `app` is served at `url`, and answers to `hosts`."""
    settings: Settings = app.state.settings
    if settings.a2a_grpc_port == "off":
        yield
        return
    server = grpc.aio.server(
        interceptors=[_FirstUse(app, counting)],
        options=[
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", BODY_SIZE.value),
            ("grpc.keepalive_time_ms", int(settings.keepalive_seconds * 1000)),
            ("grpc.http2.max_pings_without_data", 0),
            ("grpc.http2.max_ping_strikes", 0),
        ],
    )
    http = urlsplit(url)
    port = _bind(server, http.netloc.rpartition(":")[0], http.port or 0, settings)
    if http.hostname in ("0.0.0.0", "::"):
        names = (x for x in hosts if x != "localhost" and re.fullmatch(r"[a-z][a-z0-9.-]*", x))
        url = f"{http.scheme}://{next(names, 'localhost')}:{http.port}"
    app.state.a2a_listening = Listening(url, port)
    await server.start()
    try:
        yield
    finally:
        await server.stop(_STOP_SECONDS)


def _bind(server: grpc.aio.Server, host: str, http_port: int, settings: Settings) -> int:
    if settings.a2a_grpc_port is not None:
        return bind(server, f"{host}:{settings.a2a_grpc_port}", settings)
    # The usual port keeps a card true across restarts. If it is taken, any other will do, since the card names it.
    if (usual := http_port + _ABOVE_HTTP_PORT) <= _MAX_PORT:
        with suppress(ConfigurationError):
            return bind(server, f"{host}:{usual}", settings)
    return bind(server, f"{host}:0", settings)


class _FirstUse(grpc.aio.ServerInterceptor):
    """Finds each call's handler. Registering the service in the usual way would import the SDK at the start."""

    def __init__(self, app: Starlette, counting: Counting) -> None:
        self._app, self._counting = app, counting

    async def intercept_service(self, continuation: Any, details: Any) -> Any:
        await load_sdk()
        from crewline.gateway.a2a import grpc_binding

        return await grpc_binding.find_handler(self._app, details, self._counting)
