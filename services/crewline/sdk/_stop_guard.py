"""Keeps an attempt from being stopped while a function of `ctx.step` is at work."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class StopGuard:
    """Makes steps take turns with the requests that can stop the attempt.

    Those are an approval, and a checkpoint in a paused run. A function that they cut short, or whose result
    they leave unsaved, would run again when the skill does.
    """

    def __init__(self) -> None:
        self.steps = 0
        """How many have begun and have not yet sent their result."""
        self._requests = 0
        self._changed = asyncio.Event()

    @contextmanager
    def step(self) -> Iterator[None]:
        self.steps += 1
        try:
            yield
        finally:
            self.steps -= 1
            self._changed.set()

    @contextmanager
    def request(self) -> Iterator[None]:
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1
            self._changed.set()

    async def no_requests(self) -> None:
        await self._until(lambda: not self._requests)

    async def no_steps(self) -> None:
        await self._until(lambda: not self.steps)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()
