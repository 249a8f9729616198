"""The Prometheus endpoint."""

from __future__ import annotations

import asyncio
from contextlib import AsyncExitStack

import prometheus_client

from crewline.protocol.channels import split_address
from crewline.protocol.errors import ConfigurationError


def serve_metrics(listen: str, port: int, stack: AsyncExitStack) -> int:
    """Serve on the host of `listen` until the stack unwinds, and give the port."""
    try:
        http, _ = prometheus_client.start_http_server(port, split_address(listen)[0])
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"cannot serve metrics on port {port}: {error}") from None
    stack.callback(http.server_close)
    stack.push_async_callback(asyncio.to_thread, http.shutdown)
    return http.server_port
