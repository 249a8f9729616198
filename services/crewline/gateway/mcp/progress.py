"""A call's progress notifications."""

from __future__ import annotations

import asyncio
import time

from mcp.server.session import ServerSession

from crewline.client import Event
from crewline.protocol import status

_BURST = 20
_TICK_SECONDS = 0.25
# Many clients restart their time limit at each notification.
_HEARTBEAT_SECONDS = 10
_MAX_MESSAGE = 300


class Progress:
    """Sends the first messages at once. After those, `send_held` sends the newest a few times a second."""

    def __init__(self, session: ServerSession) -> None:
        self._session = session
        self._count, self._sent_at = 0, time.monotonic()
        self._message, self._is_held = "Waiting for the run", False

    async def report(self, message: str) -> None:
        self._message, self._is_held = status.shortened(message, _MAX_MESSAGE), True
        if self._count < _BURST:
            await self._send()

    async def report_event(self, event: Event) -> None:
        percent = event.data.get("percent")
        share = f" ({percent:.0f}%)" if isinstance(percent, int | float) else ""
        await self.report(f"{event.step_id}{share}: {event.message}")

    async def send_held(self) -> None:
        """Runs until it is cancelled. In a silence, it repeats the last message."""
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if self._is_held or time.monotonic() - self._sent_at >= _HEARTBEAT_SECONDS:
                await self._send()

    async def _send(self) -> None:
        # MCP's progress must only grow, and a run's can fall back, so the number counts the messages.
        self._count, self._sent_at, self._is_held = self._count + 1, time.monotonic(), False
        await self._session.report_progress(self._count, message=self._message)
