"""Binding, health, reflection, metrics and draining."""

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

from crewline.protocol import masking
from crewline.protocol.channels import is_loopback
from crewline.protocol.errors import ConfigurationError
from crewline.protocol.limits import MESSAGE_BYTES
from crewline.protocol.settings import Settings
from crewline.server._access import Access
from crewline.server._edge import Edge
from crewline.server._metrics import serve_metrics

_log = logging.getLogger("crewline.server")


@dataclass(frozen=True)
class Service:
    name: str
    servicer: object
    add_to_server: Callable[[Any, grpc.aio.Server], None]


@dataclass(frozen=True)
class Listening:
    address: str
    metrics_url: str
    _edge: Edge

    def idle_seconds(self) -> float:
        """How long no call has been open."""
        return 0 if self._edge.open_calls else time.monotonic() - self._edge.last_call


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
    edge = Edge()
    server = grpc.aio.server(
        interceptors=[Access(token), edge],
        options=[
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", MESSAGE_BYTES),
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
    address = f"{host}:{_bind(server, listen, settings)}"
    async with AsyncExitStack() as stack:
        await server.start()
        stack.push_async_callback(server.stop, settings.drain_seconds)
        stack.push_async_callback(checks.enter_graceful_shutdown)
        metrics_url = ""
        if metrics_port is not None:
            metrics_url = f"http://{host}:{serve_metrics(listen, metrics_port, stack)}/metrics"
        _log.info("listening on %s, metrics at %s", address, metrics_url or "no port")
        yield Listening(address, metrics_url, edge)


def _bind(server: grpc.aio.Server, listen: str, settings: Settings) -> int:
    if not is_loopback(listen) and not (settings.tls_cert or settings.mesh_tls):
        raise ConfigurationError(
            f"{listen} is beyond loopback, so it needs TLS",
            suggested_fix="Set CREWLINE_TLS_CERT and CREWLINE_TLS_KEY, or CREWLINE_MESH_TLS=true behind a mesh.",
        )
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise ConfigurationError("CREWLINE_TLS_CERT and CREWLINE_TLS_KEY go together; set both")
    try:
        if settings.tls_cert and settings.tls_key:
            pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
            return server.add_secure_port(listen, grpc.ssl_server_credentials([pair]))
        return server.add_insecure_port(listen)
    except RuntimeError:
        causes = "the port is taken, or the host is not this machine"
        if settings.tls_cert:
            causes += ", or the certificate and key are not a PEM pair"
        raise ConfigurationError(f"cannot listen on {listen}: {causes}") from None
