"""The one way back after a crash: every run that has work, no owner and no wake-up is given a wake-up.

It trusts the runs' own rows, so it does not matter what state DBOS's were left in.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from prometheus_client import Counter

from crewline.orchestrator.cluster.wake_ups import WakeUps
from crewline.orchestrator.store import Store
from crewline.orchestrator.store.reading import read_record
from crewline.orchestrator.store.runs import HAS_WORK
from crewline.orchestrator.store.signals import RUNS_QUEUED
from crewline.orchestrator.store.tables import FORMAT, runs
from crewline.protocol.states import State

_TAKEN_OVER = Counter("crewline_runs_taken_over", "Runs picked up from an orchestrator that stopped or died.")

_BATCH = 500
# A paused run has work if it was paused with attempts open, which must be shown as stopped.
_PAUSED_WITH_WORK = sa.and_(
    runs.c.state == State.PAUSED.value, runs.c.wake_up.is_not(None), runs.c.format <= FORMAT
)
_UNOWNED = (
    sa.select(runs.c.id, runs.c.wake_up)
    .where(HAS_WORK | _PAUSED_WITH_WORK, runs.c.replica.is_(None))
    .order_by(runs.c.started_at)
)


async def recover(store: Store, wake_ups: WakeUps, held_here: Container[str]) -> int:
    """Returns how many runs are due to be woken now."""
    await wake_ups.delete_orphans()
    rows, due = await store.database.run(lambda connection: connection.execute(_UNOWNED).all()), 0
    for start in range(0, len(rows), _BATCH):
        batch = [row for row in rows[start : start + _BATCH] if row.id not in held_here]
        known = [row.wake_up for row in batch if row.wake_up]
        statuses = await wake_ups.statuses(known) if known else {}
        if lost := [row for row in batch if row.wake_up not in statuses]:
            await store.database.run(partial(_queue, store, wake_ups, lost))
            _TAKEN_OVER.inc(len(lost))
        due += sum(statuses.get(row.wake_up) != "DELAYED" for row in batch)
    wake_ups.poll()
    return due


def _queue(store: Store, wake_ups: WakeUps, rows: Sequence[Any], connection: sa.Connection) -> None:
    store.fence.guard(connection, [RUNS_QUEUED])
    for row in rows:
        # Another replica may be doing the same, or may have claimed the run since.
        unchanged = sa.and_(runs.c.replica.is_(None), runs.c.wake_up.is_not_distinct_from(row.wake_up))
        if connection.scalar(sa.select(runs.c.id).where(runs.c.id == row.id, unchanged)):
            wake_ups.queue(read_record(connection, row.id), unchanged)(connection)
