"""The line of runs that share a `limit`. It is in the database, so it holds across replicas, and waiting costs nothing.

DBOS's partitions count only workflows that are running, so with them a run would hold memory for as long as its place.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection

import sqlalchemy as sa

from crewline.config import durations
from crewline.orchestrator.core.records import Run
from crewline.orchestrator.store import rates, reading
from crewline.orchestrator.store.tables import places, runs
from crewline.orchestrator.store.upserts import put
from crewline.orchestrator.workflow.definition import Limit
from crewline.protocol.states import Priority

_RANKS = {priority: rank for rank, priority in enumerate(Priority)}


def update(
    connection: sa.Connection, run: Run, limit: Limit, *, wanted: bool, clock: Callable[[], float] = time.time
) -> dict[str, float]:
    """Join or leave the line. Returns the start times of the runs that have a place, and may not know it yet."""
    assert run.place
    key, now = run.place.key, clock()
    rates.lock(connection, key)
    in_line, has_place = places.c.key == key, places.c.start_at.is_not(None)
    if wanted:
        row = {"run_id": run.id, "key": key, "rank": _RANKS[run.priority], "arrived_at": now, "told": False}
        put(connection, places, [row], update=("told",))
    else:
        connection.execute(sa.delete(places).where(places.c.run_id == run.id))
    line = sa.select(places.c.run_id, places.c.arrived_at).where(in_line, ~has_place)
    line = line.order_by(places.c.rank, places.c.arrived_at)
    if limit.runs:
        # A run that was ended without its actor has never left.
        holders = sa.select(sa.func.count()).select_from(places.join(runs))
        held = connection.scalar(holders.where(in_line, has_place, runs.c.ended_at.is_(None))) or 0
        line = line.limit(max(limit.runs - held, 0))
    for run_id, arrived_at in connection.execute(line).all():
        start_at = now
        if limit.rate:
            start_at = rates.take_turn(
                connection, key, f"{run_id}@{arrived_at}", *durations.rate(limit.rate), now
            )
        connection.execute(sa.update(places).where(places.c.run_id == run_id).values(start_at=start_at))
    untold = sa.select(places.c.run_id, places.c.start_at).where(in_line, has_place, ~places.c.told)
    found = {row.run_id: row.start_at for row in connection.execute(untold)}
    # The run that asks learns its time from the answer, and asks again after a crash.
    note_told(connection, found.keys() & {run.id})
    return found


def pass_on(connection: sa.Connection, run: Run) -> dict[str, float]:
    """Leave the line for a run whose own plan may be unreadable. The limit is read from the next run's."""
    assert run.place
    others = sa.select(places.c.run_id).where(places.c.key == run.place.key, places.c.start_at.is_(None))
    following = connection.scalar(others.where(places.c.run_id != run.id).limit(1))
    limit = reading.read_plan(connection, following).workflow.limit if following else None
    return update(connection, run, limit or Limit(), wanted=False)


def note_told(connection: sa.Connection, run_ids: Collection[str]) -> None:
    if run_ids:
        connection.execute(sa.update(places).where(places.c.run_id.in_(run_ids)).values(told=True))
