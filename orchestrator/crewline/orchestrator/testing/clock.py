"""A clock that goes at the normal pace, and can skip to its next timer."""

from __future__ import annotations

import asyncio
import heapq
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from crewline.orchestrator.runtime.clock import Clock, Timer


@dataclass(order=True)
class _Alarm:
    at: float
    callback: Callable[[], None] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None


class SkippingClock(Clock):
    def __init__(self) -> None:
        self.skipped = 0.0
        """How many seconds it is ahead of the system's time."""
        self._alarms: list[_Alarm] = []
        self._ringing: Timer | None = None

    def now(self) -> float:
        return time.time() + self.skipped

    def call_at(self, at: float, callback: Callable[[], None]) -> Timer:
        alarm = _Alarm(at, callback)
        heapq.heappush(self._alarms, alarm)
        if self._alarms[0] is alarm:
            self._ring_later()
        return alarm

    def skip(self) -> bool:
        """Go to the next timer, and fire it. Returns False if there is none."""
        if (alarm := self._next()) is None:
            return False
        self.skipped += max(alarm.at - self.now(), 0)
        self._ring()
        return True

    def stop(self) -> None:
        self._alarms.clear()
        self._ring_later()

    def _next(self) -> _Alarm | None:
        while self._alarms and self._alarms[0].callback is None:
            heapq.heappop(self._alarms)
        return self._alarms[0] if self._alarms else None

    def _ring(self) -> None:
        """One timer in each turn of the event loop, since its callback may set another that is due at once."""
        alarm = self._next()
        if alarm and alarm.callback and alarm.at <= self.now():
            heapq.heappop(self._alarms)
            alarm.callback()
        self._ring_later()

    def _ring_later(self) -> None:
        if self._ringing:
            self._ringing.cancel()
        alarm, loop = self._next(), asyncio.get_running_loop()
        self._ringing = loop.call_later(alarm.at - self.now(), self._ring) if alarm else None
