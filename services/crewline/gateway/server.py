"""The gateway's life as a server: its port, its metrics, and its stop."""

from __future__ import annotations

import errno
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from crewline.config.addresses import split_address
from crewline.config.settings import Settings
from crewline.gateway.a2a.grpc_port import serve_grpc
from crewline.gateway.app import create_app
from crewline.gateway.process.connections import serve_http
from crewline.gateway.process.observer import RequestObserver
from crewline.gateway.process.redaction import redact_logs
from crewline.gateway.process.tls import ServerTls
from crewline.protocol.errors import ConfigurationError
from crewline.server import report_ready, serve_metrics, server_certificates, settle_memory
from crewline.transport.channels import certificates_for

_log = logging.getLogger("crewline.gateway")

_EVERY_ADDRESS = ("0.0.0.0", "::")


class PortTaken(ConfigurationError):
    pass


@dataclass(frozen=True)
class Gateway:
    """A running gateway."""

    url: str
    metrics_url: str
    requests: RequestObserver


@asynccontextmanager
async def run_gateway(settings: Settings, listen: str, metrics_port: int | None) -> AsyncIterator[Gateway]:
    """Serve until the block ends. Port 0 picks a free port. With `metrics_port=None` there are no metrics."""
    if settings.address:
        # A mistake in these would otherwise show only at each request.
        split_address(settings.address)
        certificates_for(settings.address, settings)
    certificates = server_certificates(listen, settings)
    tls = ServerTls(certificates, settings) if certificates else None
    host, written_host = split_address(listen)[0], listen.rpartition(":")[0]
    hosts = [*(tls.hosts if tls else ()), *([] if host in _EVERY_ADDRESS else [host])]
    redact_logs()
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_bind(listen))
        url = f"{'https' if tls else 'http'}://{written_host}:{listener.getsockname()[1]}"
        metrics_url = ""
        if metrics_port is not None:
            metrics_url = f"http://{written_host}:{serve_metrics(listen, metrics_port, stack)}/metrics"
        app = create_app(settings, hosts)
        # Entered here, so that a fault in the configuration is one message. uvicorn would log a traceback and exit.
        state = await stack.enter_async_context(app.router.lifespan_context(app))
        requests = RequestObserver(app)
        await stack.enter_async_context(serve_grpc(app, url, hosts, requests.counting))
        await stack.enter_async_context(
            serve_http(
                requests, dict(state or {}), listener, tls.context if tls else None, settings.drain_seconds
            )
        )
        settle_memory()
        _log.info("listening on %s, metrics at %s", url, metrics_url or "no port")
        report_ready(True)
        stack.callback(report_ready, False)
        yield Gateway(url, metrics_url, requests)


def _bind(listen: str) -> socket.socket:
    """As for the gRPC servers, 0.0.0.0 and [::] both mean every address of IPv4 and of IPv6."""
    host, port = split_address(listen)
    try:
        if host in _EVERY_ADDRESS and socket.has_dualstack_ipv6():
            return socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
        # IPv4 comes first, since more clients try 127.0.0.1 for localhost than ::1.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortTaken(f"cannot listen on {listen}: the port is taken") from None
        if error.errno == errno.EACCES:
            raise ConfigurationError(f"cannot listen on {listen}: this user may not use the port") from None
        raise ConfigurationError(f"cannot listen on {listen}: the host is not this machine") from None
