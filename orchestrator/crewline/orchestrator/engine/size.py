"""How much a run holds, and whether it has room for more."""

from __future__ import annotations

import asyncio
import gc
from typing import Any

import pydantic_core

from crewline.orchestrator.records import Step
from crewline.protocol import limits

# A smaller value always fits, so that a full run can still record errors and go on after a corrected retry.
# The limit on steps bounds what these add up to.
_ALWAYS_FITS = 4096
# Work that undoes a run may go this far past its limit.
_UNDO_RESERVE = 128 * limits.MIB
_MAX_GARBAGE = 64 * limits.MIB


class RunSize:
    """The bytes of JSON in a run's step records. A value counts from when it is let in, before it is stored."""

    def __init__(self, limit: int) -> None:
        self.total = 0
        self._limit = limit
        self._by_step: dict[str, int] = {}

    @property
    def is_nearly_full(self) -> bool:
        return self.total > self._limit - limits.PAYLOAD.value

    def record(self, step: Step, stored_bytes: int) -> None:
        # The result of a `for_each` step only repeats those of its items.
        self._set(step.id, stored_bytes if step.item_count is None else 0)

    def reserve(self, step: Step, value: Any, *, for_undo: bool) -> bool:
        """Count a value that the step is about to hold, or return False if there is no room for it."""
        amount = len(pydantic_core.to_json(value))
        if amount < _ALWAYS_FITS:
            return True
        if self.total + amount > self._limit + (_UNDO_RESERVE if for_undo else 0):
            return False
        self._set(step.id, self._by_step.get(step.id, 0) + amount)
        return True

    def _set(self, step_id: str, amount: int) -> None:
        self.total += amount - self._by_step.get(step_id, 0)
        self._by_step[step_id] = amount


class Garbage:
    """Frees the runs that have left memory. Python's collector counts objects, so it overlooks a few large ones."""

    def __init__(self) -> None:
        self._bytes = 0

    def add(self, size: RunSize) -> None:
        self._bytes += size.total
        if self._bytes > _MAX_GARBAGE:
            self._bytes = 0
            # By then the run's driver has returned.
            asyncio.get_running_loop().call_later(0.1, gc.collect)
