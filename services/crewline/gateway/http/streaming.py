"""A response that is sent as it is made."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

import grpc
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

_log = logging.getLogger("crewline.gateway")

# Proxies commonly drop a response that is silent for 30 or 60 s.
HEARTBEAT_SECONDS = 15.0


class Stream(Response):
    """Unlike Starlette's StreamingResponse, it closes its generator as soon as the client leaves.

    The first piece is made before the headers are sent, so an error up to then is an ordinary refusal. After a
    later one the response is left unfinished, so the server hangs up and no client takes it for whole.
    """

    def __init__(
        self, pieces: AsyncGenerator[bytes], headers: Mapping[str, str], heartbeat: bytes = b""
    ) -> None:
        self._pieces, self._heartbeat = pieces, heartbeat
        self.status_code = 200
        self.init_headers(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(piece: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": piece, "more_body": more})

        async def write_rest() -> None:
            async for piece in self._pieces:
                await write(piece)

        async with aclosing(self._pieces):
            first = await anext(self._pieces)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await write(first, more=scope["method"] != "HEAD")
            if scope["method"] == "HEAD":
                return
            writing = asyncio.create_task(write_rest())
            tasks = writing, asyncio.create_task(_until_client_leaves(receive))
            seconds = HEARTBEAT_SECONDS if self._heartbeat else None
            try:
                while not (await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED))[
                    0
                ]:
                    await write(self._heartbeat)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
        try:
            if not writing.cancelled():
                writing.result()
                await write(b"", more=False)
        except grpc.aio.AioRpcError as error:
            _log.warning("a download broke off: %s", error.details())


async def _until_client_leaves(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
