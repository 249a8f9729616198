"""Reading runs and their events."""

from __future__ import annotations

import json
from collections.abc import Collection

import sqlalchemy as sa

from crewline.orchestrator.records import Event, Plan, Run, Step, StoredRun
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.tables import documents, events, runs, steps
from crewline.orchestrator.store.tails import EventPage, Tails
from crewline.protocol.errors import NotFound
from crewline.protocol.limits import MIB
from crewline.protocol.states import State

Cursor = tuple[float, str]
"""The start time and id of the last run on a page."""


_RUN_ID = sa.bindparam("run_id", type_=sa.Text)
_RUN = sa.select(runs.c.body).where(runs.c.id == _RUN_ID)
_STATE = sa.select(runs.c.state).where(runs.c.id == _RUN_ID)
_FOR_REQUEST = sa.select(runs.c.body).where(runs.c.request_id == sa.bindparam("request_id"))
# One statement, so that PostgreSQL too reads the run and its steps as of one moment.
_WHOLE_RUN = sa.union_all(
    sa.select(sa.literal(-2).label("position"), runs.c.body).where(runs.c.id == _RUN_ID),
    sa.select(sa.literal(-1), documents.c.body).where(
        documents.c.run_id == _RUN_ID, documents.c.name == "result"
    ),
    sa.select(steps.c.position, steps.c.body).where(steps.c.run_id == _RUN_ID),
)
_LATER_EVENTS = (
    sa.select(events)
    .where(events.c.run_id == _RUN_ID, events.c.sequence > sa.bindparam("after"))
    .order_by(events.c.sequence)
    .limit(256)
)


class RunStore:
    def __init__(self, database: Database, tails: Tails) -> None:
        self._database = database
        self._tails = tails

    async def get(self, run_id: str) -> StoredRun:
        def read(connection: sa.Connection) -> StoredRun:
            bodies = {row.position: row.body for row in connection.execute(_WHOLE_RUN, {"run_id": run_id})}
            if not bodies:
                raise no_run(run_id)
            run, result = Run.model_validate_json(bodies.pop(-2)), json.loads(bodies.pop(-1, "null"))
            return StoredRun(run, [Step.from_json(bodies.pop(x)) for x in sorted(bodies)], result)

        return await self._database.run(read)

    async def exists(self, run_id: str) -> bool:
        query = sa.select(runs.c.id).where(runs.c.id == run_id)
        return await self._database.run(lambda connection: connection.scalar(query)) is not None

    async def state(self, run_id: str) -> State:
        if page := self._tails.newest(run_id):
            return page.state
        state = await self._database.run(lambda connection: connection.scalar(_STATE, {"run_id": run_id}))
        if state is None:
            raise no_run(run_id)
        return State(state)

    async def plan(self, run_id: str) -> Plan:
        query = sa.select(documents.c.body).where(documents.c.run_id == run_id, documents.c.name == "plan")
        body = await self._database.run(lambda connection: connection.scalar(query))
        if body is None:
            raise no_run(run_id)
        return Plan.model_validate_json(body)

    async def for_request(self, request_id: str) -> Run | None:
        body = await self._database.run(lambda x: x.scalar(_FOR_REQUEST, {"request_id": request_id}))
        return Run.model_validate_json(body) if body else None

    async def page(
        self,
        size: int | None,
        after: Cursor | None = None,
        states: Collection[State] = (),
        session_id: str = "",
    ) -> list[Run]:
        query = sa.select(runs.c.body).order_by(runs.c.started_at.desc(), runs.c.id.desc()).limit(size)
        if after:
            query = query.where(sa.tuple_(runs.c.started_at, runs.c.id) < after)
        if states:
            query = query.where(runs.c.state.in_([state.value for state in states]))
        if session_id:
            query = query.where(runs.c.session_id == session_id)
        bodies = await self._database.run(lambda connection: connection.scalars(query).all())
        return [Run.model_validate_json(body) for body in bodies]

    async def count_open(self) -> dict[State, tuple[int, int]]:
        """For each state that is not an end, its runs and the approvals that they wait for."""
        counts = {state: (0, 0) for state in State if not state.ended}
        query = sa.select(runs.c.state, sa.func.count(), sa.func.sum(runs.c.approvals))
        query = query.where(runs.c.state.in_([state.value for state in counts])).group_by(runs.c.state)
        rows = await self._database.run(lambda connection: connection.execute(query).all())
        return counts | {State(state): (count, approvals) for state, count, approvals in rows}

    async def events(self, run_id: str, after: int) -> EventPage:
        """The next events, and where the run stood just before they were read."""

        def read(connection: sa.Connection) -> EventPage:
            body = connection.scalar(_RUN, {"run_id": run_id})
            if body is None:
                raise no_run(run_id)
            run, found, size = Run.model_validate_json(body), [], 0
            with connection.execute(_LATER_EVENTS, {"run_id": run_id, "after": after}) as rows:
                for row in rows:
                    found.append(Event(**row._mapping))
                    if (size := size + len(row.data)) > 4 * MIB:
                        break
            return EventPage(found, run.state, run.last_sequence)

        return self._tails.after(run_id, after) or await self._database.run(read)


def no_run(run_id: str) -> NotFound:
    return NotFound(f"there is no run {run_id!r}", suggested_fix="`crewline runs list` shows the runs.")
