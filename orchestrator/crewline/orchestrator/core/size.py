"""How much a run holds, and whether more fits."""

from __future__ import annotations

import pydantic_core

from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.step import Kind, Step
from crewline.protocol import limits

COUNTED_FIELDS = frozenset(
    {"item", "parameters", "saved", "result", "error", "gaps", "context_updates", "undo_parameters"}
)

# A smaller value always fits, so that a full run can still record errors and go on after a corrected retry.
# The limit on steps bounds what these add up to.
_ALWAYS_FITS = 4096
# Work that undoes a run may go this far past its limit.
_UNDO_RESERVE = 128 * limits.MIB


class RunSize:
    """The bytes of JSON in the values that a run's steps hold."""

    def __init__(self, limit: int) -> None:
        self.total = 0
        self._limit = limit
        self._by_step: dict[str, int] = {}

    @property
    def is_nearly_full(self) -> bool:
        return self.total > self._limit - limits.PAYLOAD.value

    def fits(self, size: int, *, for_undo: bool) -> bool:
        return size < _ALWAYS_FITS or self.total + size <= self._limit + (_UNDO_RESERVE if for_undo else 0)

    def count(self, step: Step) -> None:
        # The result of a `for_each` step only repeats those of its items.
        size = (
            0
            if step.kind in (Kind.FOR_EACH, Kind.REPEAT)
            else sum(payload.size for payload in step.payloads())
        )
        size += len(step.call_key) + sum(map(len, (*step.gaps, *step.saved.gaps, *step.saved.states)))
        if step.error:
            size += size_of(step.error)
        self.total += size - self._by_step.pop(step.id, 0)
        if size:
            self._by_step[step.id] = size


def size_of(failure: Failure) -> int:
    return len(pydantic_core.to_json(failure))
