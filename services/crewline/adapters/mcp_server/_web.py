"""A server at a URL, by Streamable HTTP or the older SSE transport.

The SDK's transports follow a redirect only within the URL's origin, so headers go nowhere else.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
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
    """The address and the headers of one connection."""

    def __init__(self, settings: McpServer, folder: Path, key: str) -> None:
        self._url = references.read(settings.url, folder, f"{key}.url")
        self.host = _host_of(self._url, key)
        """For messages, since the rest of a URL may hold a secret."""
        self._read_headers = partial(references.read_headers, settings.headers, folder, f"{key}.headers")
        self._headers = self._read_headers()
        self._http: httpx2.AsyncClient | None = None

    @property
    def given(self) -> list[str]:
        """The texts that the server is sent, and so may quote."""
        return [self._url, *self._headers.values()]

    def renew_headers(self) -> None:
        """Read them again, since a token in a file may have been replaced."""
        self._headers = self._read_headers()
        if self._http:
            self._http.headers.update(self._headers)

    def _client(self, **options: Any) -> httpx2.AsyncClient:
        self._http = httpx2.AsyncClient(headers=self._headers, timeout=_TIMEOUT, limits=_LIMITS, **options)
        return self._http

    @asynccontextmanager
    async def streamable(
        self, on_response: Callable[[httpx2.Response], Awaitable[None]]
    ) -> AsyncIterator[Any]:
        async with (
            self._client(event_hooks={"response": [on_response]}) as http,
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
            return self._client()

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


def _host_of(url: str, key: str) -> str:
    if is_web_address(url):
        with suppress(httpx2.InvalidURL):
            return httpx2.URL(url).netloc.decode()
    raise ConfigurationError(f'{key}.url is not an address such as "https://tools.example/mcp"')
