"""The jobs with which one run reaches others: its parent, its children, and those that share its limit."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.cluster import places
from crewline.orchestrator.core import effects, inputs
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.store import Store, reading
from crewline.protocol.errors import CrewlineError, DiskFull, NotFound, Unreachable

_T = TypeVar("_T")

_SECONDS_BETWEEN_TRIES = 1

Work = effects.Tell | effects.OrderChild | effects.CollectChild | effects.UpdatePlace
Deliver = Callable[[str, inputs.FromRun], Awaitable[None]]
StartChild = Callable[[RunState, effects.OrderChild], Awaitable[bool]]
"""Returns False if the child was there already."""


class OtherRuns:
    def __init__(self, store: Store, deliver: Deliver, start_child: StartChild) -> None:
        self._store = store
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

    async def report_end(self, run: Run) -> None:
        """For a run that was ended without its actor. Its parent, or the next in its line, would wait for ever."""
        if run.place and run.state.ended:
            with suppress(CrewlineError):
                await self._grant(await self._store.database.run(partial(places.pass_on, run=run)))
        if (link := run.parent) and run.state.ended:
            report = replace(link.told, number=link.order.number, ended_as=run.state, question=None)
            message = inputs.FromChild("child", run.id, link.step_id, run.last_sequence, report)
            with suppress(CrewlineError):
                await self._tell(run.parent_run_id, message)

    async def _tell(self, run_id: str, message: inputs.FromRun) -> None:
        await _persist(partial(self._deliver, run_id, message))

    async def _update_place(self, run: RunState, *, wanted: bool) -> float | None:
        database, record, limit = self._store.database, run.record, run.plan.workflow.limit
        assert limit
        granted = await database.run(partial(places.update, run=record, limit=limit, wanted=wanted))
        own = granted.pop(record.id, None)
        await self._grant(granted)
        return own

    async def _grant(self, granted: dict[str, float]) -> None:
        for run_id, start_at in granted.items():
            # One that cannot be read or has been pruned needs no telling.
            with suppress(CrewlineError):
                await self._tell(run_id, inputs.PlaceGranted("place", start_at))
        if granted:
            await self._store.database.run(partial(places.note_told, run_ids=list(granted)))

    async def _collect(self, run_id: str) -> inputs.ChildEnd:
        def read(connection: sa.Connection) -> inputs.ChildEnd:
            record = reading.read_record(connection, run_id)
            result, updates = (reading.read_document(connection, run_id, x) for x in ("result", "context"))
            return child_end(record, result, updates)

        try:
            return await self._store.database.run(read)
        except reading.Unreadable as error:
            # The fault is in the child's records, and not in the parent's.
            raise NotFound(error.message) from None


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
        except reading.Unreadable as error:
            raise NotFound(error.message) from None
