"""Reading runs and their events. No read holds much more in memory than it returns."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy.ext.compiler import compiles

from crewline.orchestrator.records import Event, Failure, Plan, Run, Step, StoredRun
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.tables import documents, events, runs, steps
from crewline.orchestrator.store.tails import EventPage, Tails
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError, NotFound
from crewline.protocol.states import State

_T = TypeVar("_T")

Cursor = tuple[float, str]
"""The start time and id of the last run on a page."""

_PAGE_BYTES = 4 * limits.MIB
_SMALL_ROW_BYTES = 256 * 1024
# Room for a run at its limit, with each result repeated in a `for_each` step's list, and for its undos.
_SHOWN_BYTES = 5 * limits.RUN_SIZE.value // 2


class _Length(sa.FunctionElement[int]):
    """In bytes on PostgreSQL, which knows that without reading the text. SQLite before 3.43 has no such function."""

    inherit_cache = True
    type = sa.Integer()


@compiles(_Length)
def _length(element: _Length, compiler: sa.sql.compiler.SQLCompiler, **options: Any) -> str:
    name = "octet_length" if compiler.dialect.name == "postgresql" else "length"
    return f"{name}({compiler.process(element.clauses, **options)})"


def _if_small(column: sa.Column[str]) -> sa.Label[str | None]:
    """NULL for long text, which is fetched by itself: PostgreSQL's driver holds all the rows of a query at once."""
    return sa.case((_Length(column) <= _SMALL_ROW_BYTES, column)).label(column.name)


_RUN_ID = sa.bindparam("run_id", type_=sa.Text)
_RUN_POSITION, _RESULT_POSITION = -2, -1
_RUN = sa.select(runs.c.body).where(runs.c.id == _RUN_ID)
_RUN_ROW = sa.select(runs).where(runs.c.id == _RUN_ID)
_STATE = sa.select(runs.c.state).where(runs.c.id == _RUN_ID)
_FOR_REQUEST = sa.select(runs.c.id, runs.c.body).where(runs.c.request_id == sa.bindparam("request_id"))
_PLAN = sa.select(documents.c.body).where(documents.c.run_id == _RUN_ID, documents.c.name == "plan")
_STEP = sa.select(steps.c.body).where(steps.c.run_id == _RUN_ID, steps.c.position == sa.bindparam("at"))
# One statement, so that PostgreSQL too reads the run and its steps as of one moment. A long step may be newer.
_WHOLE_RUN = sa.union_all(
    sa.select(sa.literal(_RUN_POSITION).label("position"), runs.c.body).where(runs.c.id == _RUN_ID),
    sa.select(sa.literal(_RESULT_POSITION), documents.c.body).where(
        documents.c.run_id == _RUN_ID, documents.c.name == "result"
    ),
    sa.select(steps.c.position, _if_small(steps.c.body)).where(steps.c.run_id == _RUN_ID),
)
_LATER_EVENTS = (
    sa.select(*(_if_small(x) if x is events.c.data else x for x in events.c))
    .where(events.c.run_id == _RUN_ID, events.c.sequence > sa.bindparam("after"))
    .order_by(events.c.sequence)
    .limit(256)
)
_EVENT_DATA = sa.select(events.c.data).where(
    events.c.run_id == _RUN_ID, events.c.sequence == sa.bindparam("at")
)
_LAST_SEQUENCE = sa.select(sa.func.max(events.c.sequence)).where(events.c.run_id == _RUN_ID)


class Unreadable(CrewlineError):
    def __init__(self, part: str, run_id: str, error: Exception) -> None:
        cause = str(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        super().__init__(
            f"{part} of the run {run_id} cannot be read from the database: {cause[:500]}",
            suggested_fix="Start the job again as a new run, or restore the database from a backup.",
        )


@dataclass(frozen=True)
class WholeRun:
    run: Run
    plan: Plan
    steps: list[Step]
    sizes: list[int]
    """The stored bytes of each step."""


class RunStore:
    def __init__(self, database: Database, tails: Tails) -> None:
        self._database = database
        self._tails = tails

    async def get(self, run_id: str) -> StoredRun:
        """A run to show. What cannot be read, or would make the reply too large, is named in its place."""
        return await self._database.run(lambda connection: _read_to_show(connection, run_id))

    async def load(self, run_id: str) -> WholeRun:
        """A run to drive. Raises Unreadable if any part of it is."""

        def read(connection: sa.Connection) -> WholeRun:
            bodies = _bodies(connection, run_id)
            run = _parse(Run.model_validate_json, bodies[_RUN_POSITION], "the record", run_id)
            if not run.request_digest:
                # `_summary` made this record, which knows nothing of the run's files or its budget.
                raise Unreadable("the record", run_id, ValueError("it was lost"))
            plan = _parse(
                Plan.model_validate_json, connection.scalar(_PLAN, {"run_id": run_id}), "the plan", run_id
            )
            whole = WholeRun(run, plan, [], [])
            for name, body in _step_bodies(connection, run_id, bodies):
                whole.steps.append(_parse(Step.from_json, body, name, run_id))
                whole.sizes.append(_utf8_length(body))
            return whole

        return await self._database.run(read)

    async def summary(self, run_id: str) -> Run:
        return await self._database.run(lambda connection: _summary(connection, run_id))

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

    async def for_request(self, request_id: str) -> Run | None:
        def read(connection: sa.Connection) -> Run | None:
            row = connection.execute(_FOR_REQUEST, {"request_id": request_id}).first()
            return _summary(connection, row.id, row.body) if row else None

        return await self._database.run(read)

    async def ids(self, states: Collection[State]) -> set[str]:
        query = sa.select(runs.c.id).where(runs.c.state.in_([state.value for state in states]))
        return await self._database.run(lambda connection: set(connection.scalars(query)))

    async def page(
        self, size: int, after: Cursor | None, states: Collection[State], session_id: str
    ) -> tuple[list[Run], bool]:
        """Up to `size` runs, or fewer if they have large errors or gaps, and whether more follow."""
        query = sa.select(runs.c.id, _if_small(runs.c.body)).limit(size + 1)
        query = query.order_by(runs.c.started_at.desc(), runs.c.id.desc())
        if after:
            query = query.where(sa.tuple_(runs.c.started_at, runs.c.id) < after)
        if states:
            query = query.where(runs.c.state.in_([state.value for state in states]))
        if session_id:
            query = query.where(runs.c.session_id == session_id)

        def read(connection: sa.Connection) -> tuple[list[Run], bool]:
            found, length = list[Run](), 0
            for run_id, small in connection.execute(query).all():
                if len(found) == size or length > _PAGE_BYTES:
                    return found, True
                # A run that was pruned since the query has no body.
                if body := small or connection.scalar(_RUN, {"run_id": run_id}):
                    found.append(_summary(connection, run_id, body))
                    length += len(body)
            return found, False

        return await self._database.run(read)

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
            run, found, size = _summary(connection, run_id), [], 0
            with connection.execute(_LATER_EVENTS, {"run_id": run_id, "after": after}) as rows:
                for row in rows:
                    data = row.data or connection.scalar(_EVENT_DATA, {"run_id": run_id, "at": row.sequence})
                    if data is None:
                        raise no_run(run_id)
                    found.append(Event(**{**row._mapping, "data": data}))
                    if (size := size + len(data)) > _PAGE_BYTES:
                        break
            return EventPage(found, run.state, run.last_sequence)

        return self._tails.after(run_id, after) or await self._database.run(read)


def no_run(run_id: str) -> NotFound:
    return NotFound(f"there is no run {run_id!r}", suggested_fix="`crewline runs list` shows the runs.")


def _read_to_show(connection: sa.Connection, run_id: str) -> StoredRun:
    bodies, omissions = _bodies(connection, run_id), []
    run, result = _summary(connection, run_id, bodies[_RUN_POSITION]), None
    try:
        result = _parse(json.loads, bodies.get(_RESULT_POSITION, "null"), "the result", run_id)
    except Unreadable as error:
        omissions.append(error.message)
    shown, size, left_out = [], 0, []
    for name, body in _step_bodies(connection, run_id, bodies):
        try:
            step = _parse(Step.from_json, body, name, run_id)
        except Unreadable as error:
            omissions.append(error.message)
            continue
        # No reply holds these, and they can be most of a large run.
        step.parameters = step.item = step.checkpoint = step.named_checkpoints = None
        size += _utf8_length(body)
        if size > _SHOWN_BYTES and len(body) > _SMALL_ROW_BYTES and step.result is not None:
            step.result = None
            left_out.append(step.id)
        shown.append(step)
    if left_out:
        omissions.append(
            f"the run is too large for one reply, so the results of {len(left_out):,} steps, "
            f"from {left_out[0]} on, are left out"
        )
    return StoredRun(run, shown, result, omissions, size)


def _bodies(connection: sa.Connection, run_id: str) -> dict[int, str | None]:
    bodies = {row.position: row.body for row in connection.execute(_WHOLE_RUN, {"run_id": run_id})}
    if not bodies:
        raise no_run(run_id)
    return bodies


def _step_bodies(
    connection: sa.Connection, run_id: str, bodies: dict[int, str | None]
) -> Iterator[tuple[str, str]]:
    for position in sorted(x for x in bodies if x >= 0):
        body = bodies.pop(position) or connection.scalar(_STEP, {"run_id": run_id, "at": position})
        if body is None:
            raise no_run(run_id)
        yield f"step {position + 1}", body


def _summary(connection: sa.Connection, run_id: str, body: str | None = None) -> Run:
    """The run's own record or, if that cannot be read, what its columns say, with the cause as its error."""
    try:
        body = body or connection.scalar(_RUN, {"run_id": run_id})
        return _parse(Run.model_validate_json, body, "the record", run_id)
    except Unreadable as error:
        row = connection.execute(_RUN_ROW, {"run_id": run_id}).mappings().first()
        if row is None:
            raise no_run(run_id) from None
        columns = {
            name: row[name] for name in ("id", "request_id", "session_id", "state", "started_at", "ended_at")
        }
        last = connection.scalar(_LAST_SEQUENCE, {"run_id": run_id}) or 0
        return Run(**columns, workflow="", request_digest="", error=Failure.of(error), last_sequence=last)


def _parse(parse: Callable[[str], _T], body: str | None, part: str, run_id: str) -> _T:
    try:
        return parse(body or "")
    except (ValueError, RecursionError) as error:
        raise Unreadable(part, run_id, error) from None


def _utf8_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
