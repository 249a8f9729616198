"""The jobs with which one run reaches others: its parent, its children, and those that share its limit."""

from __future__ import annotations

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.core import effects, inputs
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Run, Unreadable
from crewline.orchestrator.core.state import RunState
from crewline.protocol.errors import DiskFull, NotFound, Unreachable

_T = TypeVar("_T")

_SECONDS_BETWEEN_TRIES = 1

Work = effects.Tell | effects.OrderChild | effects.CollectChild | effects.UpdatePlace
Deliver = Callable[[str, inputs.FromRun], Awaitable[None]]
StartChild = Callable[[RunState, effects.OrderChild], Awaitable[bool]]
"""Returns False if the child was there already."""


class OtherRuns(ABC):
    """A subclass knows where runs are kept."""

    def __init__(self, deliver: Deliver, start_child: StartChild) -> None:
        self._deliver = deliver
        self._start_child = start_child

    async def perform(self, work: Work, host: Host) -> Any:
        if isinstance(work, effects.CollectChild):
            return await self._collect(work.run_id)
        # Another run must not act on what a crash could take back.
        await host.flush()
        match work:
            case effects.Tell():
                await self._tell(work.run_id, work.message)
            case effects.UpdatePlace():
                return await self._update_place(host.run, wanted=work.wanted)
            case effects.OrderChild(start=start):
                has_order = False
                if start:
                    await host.load([start.inputs, *start.context_updates.values()])
                    has_order = await _persist(partial(self._start_child, host.run, work))
                if not has_order:
                    await self._tell(work.run_id, inputs.FromParent("parent", work.order))
        return None

    async def _tell(self, run_id: str, message: inputs.FromRun) -> None:
        await _persist(partial(self._deliver, run_id, message))

    @abstractmethod
    async def _update_place(self, run: RunState, *, wanted: bool) -> float | None:
        """Carry out `UpdatePlace`."""

    @abstractmethod
    async def _collect(self, run_id: str) -> inputs.ChildEnd:
        """Carry out `CollectChild`."""


def child_end(record: Run, result: str | None, updates: str | None) -> inputs.ChildEnd:
    """`result` and `updates` are the child's stored documents."""
    gaps = [f"{record.workflow} (run {record.id}): {gap}" for gap in record.gaps]
    success = inputs.Succeeded(
        Payload.of(json.loads(result or "null")),
        record.snapshot,
        gaps=gaps,
        context_updates={key: Payload.of(x) for key, x in json.loads(updates or "{}").items()},
    )
    return inputs.ChildEnd(success, record.error, record.owed_undos)


async def _persist(attempt: Callable[[], Awaitable[_T]]) -> _T:
    """Nobody is there to be refused, so a full disk or an upgrade under way is waited out."""
    while True:
        try:
            return await attempt()
        except (DiskFull, Unreachable):
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        except Unreadable as error:
            raise NotFound(error.message) from None
