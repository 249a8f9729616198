"""A server at a URL, by Streamable HTTP or the older SSE transport.

The SDK's transports follow a redirect only within the URL's origin, so headers go nowhere else.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from crewline.config import references
from crewline.config.mcp_servers import McpServer, is_web_address
from crewline.protocol import limits
from crewline.protocol.errors import ConfigurationError

# A call is bounded by its step's deadline.
_TIMEOUT = httpx2.Timeout(None, connect=10)
# Many servers close a connection after 5 idle seconds, and a call sent at that moment would have an unknown outcome.
_LIMITS = httpx2.Limits(max_connections=None, keepalive_expiry=2)


class Endpoint:
    def __init__(self, settings: McpServer, folder: Path, key: str) -> None:
        self._url = references.read(settings.url, folder, f"{key}.url")
        if not is_web_address(self._url):
            raise ConfigurationError(f"{key}.url does not begin with http:// or https://")
        self._headers = {
            k: references.read(v, folder, f"{key}.headers.{k}") for k, v in settings.headers.items()
        }
        for name, value in self._headers.items():
            if not (value.isascii() and value.isprintable()):
                raise ConfigurationError(f"{key}.headers.{name} must be one line of printable ASCII")
        self.given = [self._url, *self._headers.values()]
        self.host = httpx2.URL(self._url).netloc.decode()
        """For messages, since the rest of a URL may hold a secret."""

    @asynccontextmanager
    async def streamable(
        self, on_response: Callable[[httpx2.Response], Awaitable[None]]
    ) -> AsyncIterator[Any]:
        hooks = {"response": [on_response]}
        async with (
            httpx2.AsyncClient(
                headers=self._headers, timeout=_TIMEOUT, limits=_LIMITS, event_hooks=hooks
            ) as http,
            streamable_http_client(
                self._url,
                http_client=http,
                max_sse_event_size=limits.MESSAGE_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def sse(self, on_end: Callable[[], None]) -> AsyncIterator[Any]:
        """`on_end` is called when the server's stream ends, so that no call is made on a connection that is gone."""

        def client(headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(headers=self._headers, timeout=_TIMEOUT, limits=_LIMITS)

        async def pass_on() -> None:
            async for message in from_server:
                await to_client.send(message)
            on_end()
            to_client.close()

        transport = sse_client(
            self._url, httpx_client_factory=client, max_sse_event_size=limits.MESSAGE_BYTES
        )
        async with transport as (from_server, sent):
            to_client, received = anyio.create_memory_object_stream[Any]()
            passing = asyncio.create_task(pass_on())
            try:
                yield received, sent
            finally:
                passing.cancel()
                to_client.close()
                await asyncio.gather(passing, return_exceptions=True)
