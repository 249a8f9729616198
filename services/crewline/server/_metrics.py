"""The Prometheus endpoint."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from contextvars import ContextVar

import prometheus_client
from prometheus_client import REGISTRY, CollectorRegistry
from prometheus_client.registry import Collector

from crewline.protocol.channels import split_address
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
        http, _ = prometheus_client.start_http_server(port, split_address(listen)[0], _SERVED.get())
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"cannot serve metrics on port {port}: {error}") from None
    stack.callback(http.server_close)
    stack.push_async_callback(asyncio.to_thread, http.shutdown)
    return http.server_port
