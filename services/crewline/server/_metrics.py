"""The Prometheus endpoint."""

from __future__ import annotations

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from contextvars import ContextVar
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import prometheus_client
from prometheus_client import REGISTRY, CollectorRegistry
from prometheus_client.registry import Collector

from crewline.config.addresses import split_address
from crewline.protocol.errors import ConfigurationError

_SERVED = ContextVar("served_metrics", default=REGISTRY)


@contextmanager
def metrics_from(collector: Collector) -> Iterator[None]:
    """A server that starts in this block serves the collector's metrics in place of the process's own."""
    registry = CollectorRegistry(support_collectors_without_names=True)
    registry.register(collector)
    before = _SERVED.set(registry)
    try:
        yield
    finally:
        _SERVED.reset(before)


def serve_metrics(listen: str, port: int, stack: AsyncExitStack) -> int:
    """Serve on the host of `listen` until the stack unwinds, and give the port."""
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    try:
        http = _Server(split_address(listen)[0], port)
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"cannot serve metrics on port {port}: {error}") from None
    http.set_app(prometheus_client.make_wsgi_app(_SERVED.get()))
    threading.Thread(target=http.serve_forever, name="metrics", daemon=True).start()
    stack.callback(http.server_close)
    stack.push_async_callback(asyncio.to_thread, http.shutdown)
    return http.server_port


class _Server(ThreadingMixIn, WSGIServer):
    """Listens where gRPC does, for which 0.0.0.0 and [::] both mean every address of IPv4 and of IPv6.

    prometheus_client's own server takes one family, so a pod with an IPv6 address could not be scraped.
    """

    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        if host in ("0.0.0.0", "::"):
            host = "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
        self.address_family = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0][0]
        super().__init__((host, port), _QuietHandler)

    def server_bind(self) -> None:
        if self.server_address[0] == "::":
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """Log nothing: a line for each scrape would fill the log."""
