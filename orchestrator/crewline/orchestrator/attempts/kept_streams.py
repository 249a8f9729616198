"""Execute calls that stay open for a moment after an attempt, so that the next attempt need not open one.

Opening a stream costs each side several times as much as sending a message on one.
"""

from __future__ import annotations

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass
from typing import Any

import grpc

from crewline.v1.agent_pb2 import AgentMessage

SPARE_SECONDS = 1
"""A call's deadline is this much later than its first attempt needs, so that later attempts fit in it too."""

_SECONDS_BEFORE_EOF = 0.1

_background: set[asyncio.Task[Any]] = set()


@dataclass(eq=False)
class ExecuteCall:
    rpc: grpc.aio.StreamStreamCall[AgentMessage, AgentMessage]
    messages: AsyncIterator[AgentMessage]
    deadline: float
    """By the monotonic clock."""


class KeptStreams:
    """The calls to one agent whose attempts have been answered. One that nobody takes soon is ended with EOF."""

    def __init__(self) -> None:
        self._kept: dict[ExecuteCall, asyncio.TimerHandle] = {}

    def take(self, seconds: float) -> ExecuteCall | None:
        """A call that has this long left, and no longer than a new one would have."""
        earliest = time.monotonic() + seconds
        for call in reversed(self._kept):
            if earliest <= call.deadline <= earliest + SPARE_SECONDS and not call.rpc.done():
                self._kept.pop(call).cancel()
                return call
        return None

    def keep(self, call: ExecuteCall) -> None:
        self._kept[call] = self._end_soon(call)

    def end(self, call: ExecuteCall) -> None:
        """For a call that can carry no other attempt. Nearly every agent ends it with its answer, and needs no EOF."""
        timer = self._end_soon(call)
        call.rpc.add_done_callback(lambda _: timer.cancel())

    def _end_soon(self, call: ExecuteCall) -> asyncio.TimerHandle:
        loop = asyncio.get_running_loop()
        return loop.call_later(_SECONDS_BEFORE_EOF, self._end_now, call, context=contextvars.Context())

    def _end_now(self, call: ExecuteCall) -> None:
        self._kept.pop(call, None)
        if not call.rpc.done():
            in_background(_send_eof(call))


async def _send_eof(call: ExecuteCall) -> None:
    """Let the agent end its RPC with OK."""
    try:
        async with asyncio.timeout(5):
            await call.rpc.done_writing()
            await call.rpc.code()
    except (TimeoutError, grpc.aio.BaseError):
        pass
    finally:
        call.rpc.cancel()


def in_background(work: Coroutine[Any, Any, object]) -> None:
    task = asyncio.create_task(work)
    _background.add(task)
    task.add_done_callback(_background.discard)
