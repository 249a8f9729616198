"""Keeps the number of attempts that run commands at once within what the container's memory allows."""

from __future__ import annotations

import asyncio
import contextlib
import weakref
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path


class Slots:
    """One slot for each workspace in use. An attempt's commands share a slot, as one may wait for another."""

    def __init__(self) -> None:
        self._commands = Counter[Path]()
        self._freed = asyncio.Event()

    @property
    def in_use(self) -> int:
        return len(self._commands)

    @contextlib.asynccontextmanager
    async def take(self, workspace: Path, count: int | None) -> AsyncIterator[None]:
        """Wait for one of `count` slots. None is no limit."""
        while count and self.in_use >= count and workspace not in self._commands:
            await self._freed.wait()
        self._commands[workspace] += 1
        try:
            yield
        finally:
            self._commands -= Counter([workspace])
            self._freed.set()
            self._freed = asyncio.Event()


_by_loop = weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Slots]()


def of_this_agent() -> Slots:
    """The slots of the current event loop. An asyncio.Event works in only one loop, and an agent has only one."""
    return _by_loop.setdefault(asyncio.get_running_loop(), Slots())
