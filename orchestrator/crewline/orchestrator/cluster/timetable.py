"""Each change to a schedule, stored in one transaction with the DBOS workflow for its next tick.

DBOS's own cron schedules are not used. They tick twice at 02:30 on the night when summer time ends, see a new schedule
only at their next poll, and make up either for every missed tick or for none.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from crewline.orchestrator.cluster.wake_ups import WakeUps
from crewline.orchestrator.store import schedules
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.schedules import StoredSchedule
from crewline.orchestrator.workflow.cron import next_tick
from crewline.orchestrator.workflow.definition import Schedule

_Change = Callable[[StoredSchedule], StoredSchedule | None]


class Timetable:
    """Every change is safe to repeat, and to make from several replicas at once."""

    def __init__(self, database: Database, wake_ups: WakeUps) -> None:
        self._database = database
        self._wake_ups = wake_ups

    async def read(self) -> dict[str, StoredSchedule]:
        return await self._database.run(schedules.read_all)

    async def declare(self, workflow: str, schedule: Schedule) -> None:
        """Add a schedule, or give it other times from now on. One that is paused stays so."""
        declared = StoredSchedule(workflow, schedule.cron, schedule.timezone)

        def change(old: StoredSchedule) -> StoredSchedule:
            if (old.cron, old.timezone) == (declared.cron, declared.timezone):
                return old
            return declared if old.due_at is None else _due_after(declared, time.time())

        await self._change(workflow, change, new=_due_after(declared, time.time()))

    async def remove(self, workflow: str) -> None:
        """A pause is kept, so that a file which is away for a moment does not come back running."""
        await self._change(workflow, lambda x: x if x.due_at is None else None)

    async def pause(self, workflow: str) -> None:
        await self._change(workflow, lambda x: replace(x, due_at=None, tick=None))

    async def resume(self, workflow: str) -> None:
        await self._change(workflow, lambda x: _due_after(x, time.time()) if x.due_at is None else x)

    async def advance(self, ticked: StoredSchedule, after: float, error: str) -> None:
        """Note how a tick went, and queue the first one later than `after`."""
        following = _due_after(replace(ticked, error=error), max(after, ticked.due_at or 0))
        await self._change(ticked.workflow, lambda x: following if x.tick == ticked.tick else x)

    async def requeue_lost(self, stored: list[StoredSchedule]) -> None:
        """Queue again each tick that is due and that DBOS will not run, as when a replica died in it."""
        if due := {x.tick: x for x in stored if x.tick and x.due_at and x.due_at <= time.time()}:
            for tick in due.keys() - await self._wake_ups.alive(list(due)):
                await self._change(due[tick].workflow, partial(_without_tick, tick))

    async def _change(self, workflow: str, change: _Change, new: StoredSchedule | None = None) -> None:
        """A change gives None to delete the schedule. One that leaves a due time with no tick has a tick queued."""

        def work(connection: sa.Connection) -> None:
            old = schedules.read_locked(connection, workflow)
            changed = change(old) if old else new
            if changed is None:
                schedules.delete(connection, workflow)
            elif changed != old:
                if changed.due_at is not None and changed.tick is None:
                    changed = replace(
                        changed, tick=self._wake_ups.queue_tick(connection, workflow, changed.due_at)
                    )
                schedules.save(connection, changed)

        await self._database.run(work)


def _due_after(schedule: StoredSchedule, after: float) -> StoredSchedule:
    return replace(schedule, due_at=next_tick(schedule.cron, schedule.timezone, after), tick=None)


def _without_tick(tick: str, schedule: StoredSchedule) -> StoredSchedule:
    return replace(schedule, tick=None) if schedule.tick == tick else schedule
