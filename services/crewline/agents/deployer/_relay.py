"""An app's lasting ports. Connections wait there during a switch, so none reaches an unverified release."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import Collection

from ._app import HOST
from ._disk import POLL_SECONDS

_MAX_WAIT_SECONDS = 120
_CHUNK = 2**18


class Relay:
    """Forwards TCP connections from an app's lasting ports to those of the release that is running."""

    def __init__(self) -> None:
        # From a lasting port to the release's own. Empty while connections must wait.
        self.routes: dict[int, int] = {}
        self._servers: dict[int, asyncio.Server] = {}
        self._connections: set[asyncio.Task[None]] = set()

    async def listen(self, ports: Collection[int]) -> None:
        """Hold these ports and no others."""
        for port in set(self._servers) - set(ports):
            self._servers.pop(port).close()
        for port in set(ports) - set(self._servers):
            accept = functools.partial(self._accept, port)
            self._servers[port] = await asyncio.start_server(accept, HOST, port, backlog=1024)

    def _accept(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(port, reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _serve(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            async with asyncio.timeout(_MAX_WAIT_SECONDS):
                while port not in self.routes:
                    await asyncio.sleep(POLL_SECONDS)
            answers, requests = await asyncio.open_connection(HOST, self.routes[port])
            with contextlib.closing(requests):
                sending = asyncio.create_task(_pump(reader, requests))
                try:
                    await _pump(answers, writer)
                    # Closing on a client that is still sending could reset it before it has read the answer.
                    await asyncio.wait([sending], timeout=5)
                finally:
                    sending.cancel()


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(_CHUNK):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        # A broken stream must not pass for one that ended.
        writer.transport.abort()
