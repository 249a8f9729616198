"""The time that runs go by."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import Protocol


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    """The system's time. A workflow's test has a clock that can skip ahead."""

    def now(self) -> float:
        return time.time()

    def call_at(self, at: float, callback: Callable[[], None]) -> Timer:
        # The loop's timers may fire a millisecond early.
        return asyncio.get_running_loop().call_later(at - self.now() + 0.002, callback)


SYSTEM_CLOCK = Clock()
