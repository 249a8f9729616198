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
from crewline.orchestrator.store.runs import OPEN_IN_AN_EARLIER_FORMAT, TO_BE_WOKEN
from crewline.orchestrator.store.signals import RUNS_QUEUED
from crewline.orchestrator.store.tables import WORKING, runs

_TAKEN_OVER = Counter("crewline_runs_taken_over", "Runs picked up from an orchestrator that stopped or died.")

_BATCH = 500
_UNOWNED = sa.select(runs.c.id, runs.c.wake_up).where(runs.c.replica.is_(None))
_CUT_OFF = (TO_BE_WOKEN & (runs.c.wake_up == WORKING), OPEN_IN_AN_EARLIER_FORMAT)


async def recover_cut_off(store: Store, wake_ups: WakeUps, held_here: Container[str]) -> None:
    """Queue the runs that were being worked on, or being woken, when their replica died. There are few."""
    orphans = await wake_ups.delete_orphans()
    woken = [runs.c.wake_up.in_(orphans[at : at + _BATCH]) for at in range(0, len(orphans), _BATCH)]
    for condition in (*_CUT_OFF, *woken):
        await _queue_lost(store, wake_ups, held_here, _UNOWNED.where(condition).order_by(runs.c.started_at))
    wake_ups.poll()


async def recover_the_rest(store: Store, wake_ups: WakeUps, held_here: Container[str]) -> None:
    """Check every other run's wake-up. There may be very many, and nearly always all are well."""
    after: str | None = ""
    while after is not None:
        page = _UNOWNED.where(TO_BE_WOKEN, runs.c.wake_up > after).order_by(runs.c.wake_up).limit(_BATCH)
        after = await _queue_lost(store, wake_ups, held_here, page)
    wake_ups.poll()


async def _queue_lost(
    store: Store, wake_ups: WakeUps, held_here: Container[str], query: sa.Select[Any]
) -> str | None:
    """Returns the last wake-up that the query gave, if it gave any."""
    rows = await store.database.run(lambda connection: connection.execute(query).all())
    for start in range(0, len(rows), _BATCH):
        batch = [row for row in rows[start : start + _BATCH] if row.id not in held_here]
        alive = await wake_ups.alive([row.wake_up for row in batch if row.wake_up])
        if lost := [row for row in batch if row.wake_up not in alive]:
            await store.database.run(partial(_queue, store, wake_ups, lost))
            _TAKEN_OVER.inc(len(lost))
    return rows[-1].wake_up if rows else None


def _queue(store: Store, wake_ups: WakeUps, rows: Sequence[Any], connection: sa.Connection) -> None:
    store.fence.guard(connection, [RUNS_QUEUED])
    for row in rows:
        # Another replica may be doing the same, or may have claimed the run since.
        unchanged = sa.and_(runs.c.replica.is_(None), runs.c.wake_up.is_not_distinct_from(row.wake_up))
        if connection.scalar(sa.select(runs.c.id).where(runs.c.id == row.id, unchanged)):
            wake_ups.queue(read_record(connection, row.id), unchanged)(connection)
