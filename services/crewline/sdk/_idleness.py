"""Finds the moment at which a skill that waits has nothing else to do."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# An answer reaches its task, and goes up through `gather` or a task group, in one turn of the event loop a level.
_TURNS_TO_SETTLE = 50


class Idleness:
    """Calls `on_idle` once nothing is `busy`, and the skill's tasks have had their turns since the last change.

    It counts turns and not time, so a slow machine cannot make it come early.
    """

    def __init__(self, on_idle: Callable[[], None]) -> None:
        self.is_watched = False
        self._on_idle = on_idle
        self._busy = 0
        self._turns_left = 0

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            self.note_change()

    def note_change(self) -> None:
        if self.is_watched:
            if not self._turns_left:
                asyncio.get_running_loop().call_soon(self._take_turn)
            self._turns_left = _TURNS_TO_SETTLE

    def _take_turn(self) -> None:
        self._turns_left -= 1
        if self._turns_left:
            asyncio.get_running_loop().call_soon(self._take_turn)
        elif not self._busy:
            self._on_idle()
