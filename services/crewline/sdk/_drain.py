"""How an agent that is shutting down gives up the attempts that it has no time to finish."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from crewline.protocol.errors import AgentDraining

HAND_BACK_SECONDS = 5
"""How long the server must outlast the drain, for skills to unwind and their attempts to be handed back."""


class Drain:
    """Tracks an agent's attempts, so that a shutdown can give them a deadline and wait for their clean-up."""

    def __init__(self) -> None:
        self._ends_at: float | None = None
        self._limits: set[asyncio.Timeout] = set()
        self._calls: set[asyncio.Task[Any]] = set()

    def track(self) -> None:
        """Note that the current task serves a call."""
        task = asyncio.current_task()
        assert task
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)

    async def unwound(self) -> None:
        """Wait for the calls to clean up. A server counts as stopped as soon as it has cancelled them."""
        if self._calls:
            await asyncio.wait(self._calls, timeout=HAND_BACK_SECONDS)

    def begin(self, seconds: float) -> None:
        """Give the attempts under way, and any that still arrive, this long."""
        self._ends_at = asyncio.get_running_loop().time() + seconds
        for limit in self._limits:
            limit.reschedule(self._ends_at)

    def seconds_left(self) -> float | None:
        """Until the server stops, once the drain has begun."""
        if self._ends_at is None:
            return None
        return self._ends_at + HAND_BACK_SECONDS - asyncio.get_running_loop().time()

    @asynccontextmanager
    async def limit(self) -> AsyncIterator[None]:
        """Cancel the block when the time is up, and raise AgentDraining once it has unwound."""
        limit = asyncio.timeout_at(self._ends_at)
        try:
            async with limit:
                self._limits.add(limit)
                yield
        except Exception:
            # Whatever a skill raises while it is being stopped says nothing of its work.
            if not limit.expired():
                raise
            raise AgentDraining("the agent is shutting down") from None
        finally:
            self._limits.discard(limit)
