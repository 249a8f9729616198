"""A server's life: health, reflection, metrics and draining."""

from __future__ import annotations

import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_health.v1.health import aio as health
from grpc_reflection.v1alpha import reflection

from crewline.config.settings import Settings
from crewline.protocol import masking
from crewline.protocol.limits import MESSAGE_BYTES, MIB
from crewline.server._access import AccessControl
from crewline.server._binding import bind
from crewline.server._keyring import Keyring
from crewline.server._metrics import serve_metrics
from crewline.server._observer import RpcObserver
from crewline.server._probes import report_ready
from crewline.server._roles import AGENT_SERVICE

_log = logging.getLogger("crewline.server")


@dataclass(frozen=True)
class Service:
    """A gRPC service to serve: its full name, its handlers, and the generated function that registers them."""

    name: str
    servicer: object
    add_to_server: Callable[[Any, grpc.aio.Server], None]


@dataclass(frozen=True)
class Listening:
    """A running server: its addresses, and how long it has been idle."""

    address: str
    metrics_url: str
    _observer: RpcObserver

    def idle_seconds(self) -> float:
        """How long no call has been open."""
        return 0 if self._observer.open_calls else time.monotonic() - self._observer.last_call


@asynccontextmanager
async def serve(
    services: Sequence[Service],
    settings: Settings,
    *,
    token: str,
    listen: str = "127.0.0.1:0",
    metrics_port: int | None = 0,
) -> AsyncIterator[Listening]:
    """Serve until the block ends, then turn unhealthy, take no new call, and let open ones finish.

    Port 0 picks a free port. With `metrics_port=None` there is no metrics endpoint.
    """
    masking.remember(token)
    # An agent may share the orchestrator's home, and its clients' tokens must not open the agent.
    is_agent = any(service.name == AGENT_SERVICE for service in services)
    keyring = Keyring(token, None if is_agent else settings.named_tokens_file())
    # Commands send their environment to a local stack as metadata. Other servers keep gRPC's limit of 8 KiB.
    metadata_bytes = 4 * MIB if settings.personal and not is_agent else 8192
    observer = RpcObserver()
    server = grpc.aio.server(
        interceptors=[AccessControl(keyring), observer],
        options=[
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", MESSAGE_BYTES),
            ("grpc.max_metadata_size", metadata_bytes),
            ("grpc.absolute_max_metadata_size", 2 * metadata_bytes),
            ("grpc.keepalive_time_ms", int(settings.keepalive_seconds * 1000)),
            ("grpc.http2.max_pings_without_data", 0),
            ("grpc.http2.max_ping_strikes", 0),
        ],
    )
    checks = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for service in services:
        service.add_to_server(service.servicer, server)
        await checks.set(service.name, health_pb2.HealthCheckResponse.SERVING)
    names = [*(service.name for service in services), "grpc.health.v1.Health", reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)

    host = listen.rpartition(":")[0]
    address = f"{host}:{bind(server, listen, settings)}"
    async with AsyncExitStack() as after_drain, AsyncExitStack() as stack:
        await server.start()
        stack.push_async_callback(server.stop, settings.drain_seconds)
        stack.push_async_callback(checks.enter_graceful_shutdown)
        metrics_url = ""
        if metrics_port is not None:
            metrics_url = f"http://{host}:{serve_metrics(listen, metrics_port, after_drain)}/metrics"
        _log.info("listening on %s, metrics at %s", address, metrics_url or "no port")
        report_ready(True)
        stack.callback(report_ready, False)
        yield Listening(address, metrics_url, observer)
