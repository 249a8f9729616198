"""The other runs, as the database has them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from crewline.orchestrator.cluster import places
from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.records import Run, Unreadable
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.runtime.other_runs import Deliver, OtherRuns, StartChild, child_end
from crewline.orchestrator.store import Store, reading
from crewline.protocol.errors import CrewlineError, NotFound


class StoredRuns(OtherRuns):
    def __init__(self, store: Store, deliver: Deliver, start_child: StartChild) -> None:
        super().__init__(deliver, start_child)
        self._store = store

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
        except Unreadable as error:
            # The fault is in the child's records, and not in the parent's.
            raise NotFound(error.message) from None
