"""Keeps the rows by which runs are found in step with the runs: their tags, and their waits for a person."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import sqlalchemy as sa

from crewline.orchestrator.core.records import Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.index_keys import tags_of, workflow_key
from crewline.orchestrator.store.journal import Write
from crewline.orchestrator.store.open_waits import is_held
from crewline.orchestrator.store.tables import FORMAT, WHOLE_RUN, events, open_waits, runs, steps, tags
from crewline.orchestrator.store.upserts import put
from crewline.protocol.states import EventType

_BATCH = 500
_NOT_INDEXED = (
    sa.select(runs.c.id, runs.c.body, runs.c.format, runs.c.approvals, runs.c.started_at, runs.c.ended_at)
    .where(runs.c.workflow_key.is_(None))
    .limit(_BATCH)
    .with_for_update(skip_locked=True, key_share=True)
)
_SET_WORKFLOW = (
    sa.update(runs).where(runs.c.id == sa.bindparam("run_id")).values(workflow_key=sa.bindparam("key"))
)


class RunIndexer:
    """Adds to each write of one run the rows that have changed. Most writes change none."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        is_stored = run.record.last_sequence > 0
        self._labels = dict(run.record.labels) if is_stored else None
        self._state_changes = 0
        """A run that is resumed and held again within one write has begun a new wait."""
        self._waits = self._waits_among(run.steps[x] for x in run.asking) if is_stored else {}
        """The stored waits by position, each with what tells it from the next wait in that place."""

    def add_changes(self, write: Write, changed: Collection[Step], *, is_upgrade: bool) -> None:
        record = self._run.record
        if is_upgrade:
            # A replica of an earlier version may have begun these waits since the run was last indexed.
            rows = [{"run_id": record.id, "position": at, "since": self._run.now} for at in self._waits]
            write.deletions.append(lambda connection: put(connection, open_waits, rows))
        if self._labels != record.labels:
            if self._labels:
                old = tags_of(record.model_copy(update={"labels": self._labels})) - tags_of(record)
                write.delete(tags.c.tag, record.id, old)
            if new := tags_of(record):
                write.add(tags, record.id, tag=new, started_at=[record.started_at] * len(new))
            self._labels = dict(record.labels)
        if write.page and is_held(record):
            self._state_changes += any(event.type == EventType.RUN_STATE for event in write.page.events)
        waits = self._waits_among(changed)
        if begun := [at for at, identity in waits.items() if self._waits.get(at) != identity]:
            write.add(open_waits, record.id, position=begun, since=[self._run.now] * len(begun))
        if self._waits:
            positions = (WHOLE_RUN, *(step.position for step in changed))
            if ended := [at for at in positions if at not in waits and self._waits.pop(at, None)]:
                write.delete(open_waits.c.position, record.id, ended)
        self._waits |= waits

    def _waits_among(self, candidates: Iterable[Step]) -> dict[int, object]:
        run = self._run
        waits: dict[int, object] = {x.position: x.wait for x in candidates if x.id in run.asking}
        if is_held(run.record):
            waits[WHOLE_RUN] = (run.record.held_for_repair, self._state_changes)
        return waits


async def index_earlier_runs(database: Database) -> None:
    """Index the runs that an earlier version has written, before an upgrade or during a rolling one."""
    while await database.run(_index_batch) == _BATCH:
        pass


def _index_batch(connection: sa.Connection) -> int:
    rows, keys = connection.execute(_NOT_INDEXED).all(), []
    if earlier := [row.id for row in rows if row.format < FORMAT]:
        connection.execute(sa.delete(open_waits).where(open_waits.c.run_id.in_(earlier)))
    for row in rows:
        workflow = ""
        # A record that cannot be read must not keep the others from being indexed.
        with suppress(ValueError, RecursionError):
            run = Run.model_validate_json(row.body)
            workflow = run.workflow
            if row.format < FORMAT and row.ended_at is None and (row.approvals or is_held(run)):
                put(connection, open_waits, list(_earlier_waits(connection, run)))
        keys.append({"run_id": row.id, "key": workflow_key(workflow)})
    if keys:
        connection.execute(_SET_WORKFLOW, keys)
    return len(rows)


def _earlier_waits(connection: sa.Connection, run: Run) -> Iterator[dict[str, object]]:
    """Formats 1 and 2 have the time at which a wait began only in its event."""
    kinds = [EventType.APPROVAL_REQUESTED.value, EventType.RUN_STATE.value]
    latest = sa.select(events.c.step_id, sa.func.max(events.c.time)).group_by(events.c.step_id)
    found = connection.execute(latest.where(events.c.run_id == run.id, events.c.type.in_(kinds)))
    times = dict(found.all())
    waiting = {WHOLE_RUN: ""} if is_held(run) else {}
    asking = sa.select(steps.c.position, steps.c.body).where(steps.c.body.contains('"question"'))
    for position, body in connection.execute(asking.where(steps.c.run_id == run.id)):
        match json.loads(body):
            case {"id": str(step_id), "question": str(question)} if question:
                waiting[position] = step_id
    for position, step_id in waiting.items():
        yield {"run_id": run.id, "position": position, "since": times.get(step_id, run.started_at)}
