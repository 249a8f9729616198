"""Reading runs and their events. No read holds much more in memory than it returns."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sqlalchemy as sa

from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Event, KeptSignal, Run, Unreadable
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.store import formats, reading
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.event_cache import EventCache, EventPage
from crewline.orchestrator.store.reading import (
    PAGE_BYTES,
    RUN_ID,
    if_small,
    no_run,
    read_record,
)
from crewline.orchestrator.store.tables import FORMAT, events, requests, runs, signals, steps
from crewline.protocol.states import State

# Formats 1 and 2 had no `wake_up`, and no waits that leave a run RUNNING with nothing to do.
OPEN_IN_AN_EARLIER_FORMAT = sa.and_(
    runs.c.state.in_([State.PENDING.value, State.RUNNING.value]), runs.c.format < 3
)
TO_BE_WOKEN = sa.and_(runs.c.wake_up.is_not(None), runs.c.format <= FORMAT)

_EVENTS_A_PAGE = 256

_SIGNALS = (
    sa.select(signals.c.sequence, signals.c.name, signals.c.time, signals.c.value)
    .where(signals.c.run_id == RUN_ID)
    .order_by(signals.c.sequence)
)
_RUN = sa.select(runs.c.body, runs.c.format).where(runs.c.id == RUN_ID)
_STATE = sa.select(runs.c.state).where(runs.c.id == RUN_ID)
_FOR_REQUEST = sa.select(runs.c.id, runs.c.body).where(runs.c.request_id == sa.bindparam("request_id"))
_REQUEST = sa.select(requests.c.digest).where(
    requests.c.run_id == RUN_ID, requests.c.request_id == sa.bindparam("request_id")
)
_STEPS = (
    sa.select(steps.c.position, if_small(steps.c.body))
    .where(steps.c.run_id == RUN_ID)
    .order_by(steps.c.position)
)
_LATER_EVENTS = (
    sa.select(*(if_small(x) if x is events.c.data else x for x in events.c))
    .where(events.c.run_id == RUN_ID, events.c.sequence > sa.bindparam("after"))
    .order_by(events.c.sequence)
    .limit(_EVENTS_A_PAGE)
)
_EVENT_DATA = sa.select(events.c.data).where(
    events.c.run_id == RUN_ID, events.c.sequence == sa.bindparam("at")
)


@dataclass(frozen=True)
class Loaded:
    run: RunState
    format: int
    """The one that it was stored in."""


@dataclass(frozen=True)
class EventFilter:
    """An event must pass every part that is set."""

    step_id: str = ""
    types: Collection[str] = ()

    def passes(self, event: Event) -> bool:
        return self.step_id in ("", event.step_id) and (not self.types or event.type in self.types)

    def narrow(self, query: sa.Select[Any]) -> sa.Select[Any]:
        if self.step_id:
            query = query.where(events.c.step_id == self.step_id)
        return query.where(events.c.type.in_(self.types)) if self.types else query


class RunStore:
    def __init__(self, database: Database, events: EventCache) -> None:
        self._database = database
        self._events = events

    async def load(self, run_id: str) -> Loaded:
        """A run to work on, without its large values. Raises Unreadable if any part of it is."""
        return await self._database.run(partial(_load, run_id))

    async def load_payloads(self, run_id: str, wanted: Collection[Payload]) -> None:
        def read(connection: sa.Connection) -> None:
            values = {}
            for payload in wanted:
                if not payload.is_loaded:
                    if payload.key not in values:
                        body = reading.read_payload(connection, run_id, payload.key)
                        values[payload.key] = reading.parse(json.loads, body, "a value", run_id)
                    payload.loaded = values[payload.key]

        if not all(payload.is_loaded for payload in wanted):
            await self._database.run(read)

    async def record(self, run_id: str) -> Run:
        return await self._database.run(lambda connection: read_record(connection, run_id))

    async def format(self, run_id: str) -> int:
        query = sa.select(runs.c.format).where(runs.c.id == run_id)
        return await self._database.run(lambda connection: connection.scalar(query)) or FORMAT

    async def state(self, run_id: str) -> State:
        if page := self._events.newest(run_id):
            return page.state
        state = await self._database.run(lambda connection: connection.scalar(_STATE, {"run_id": run_id}))
        if state is None:
            raise no_run(run_id)
        return State(state)

    async def for_request(self, request_id: str) -> Run | None:
        def read(connection: sa.Connection) -> Run | None:
            row = connection.execute(_FOR_REQUEST, {"request_id": request_id}).first()
            return read_record(connection, row.id, row.body) if row else None

        return await self._database.run(read)

    async def digest_of_request(self, run_id: str, request_id: str) -> str | None:
        """Of the command that was applied to the run under this request id, if any was."""
        key = {"run_id": run_id, "request_id": request_id}
        digest: str | None = await self._database.run(lambda connection: connection.scalar(_REQUEST, key))
        return digest

    async def any_has_work(self) -> bool:
        query = sa.select(runs.c.id).where(TO_BE_WOKEN).limit(1)
        return await self._database.run(lambda connection: connection.scalar(query)) is not None

    async def count_open(self) -> dict[State, tuple[int, int]]:
        """For each state that is not an end, its runs and the approvals that they wait for."""
        counts = {state: (0, 0) for state in State if not state.ended}
        query = sa.select(runs.c.state, sa.func.count(), sa.func.sum(runs.c.approvals))
        query = query.where(runs.c.state.in_([state.value for state in counts])).group_by(runs.c.state)
        rows = await self._database.run(lambda connection: connection.execute(query).all())
        return counts | {State(state): (count, approvals) for state, count, approvals in rows}

    async def events(self, run_id: str, after: int, only: EventFilter) -> tuple[EventPage, int]:
        """The next events, with where the run stood just before they were read, and the `after` for the next call."""

        def read(connection: sa.Connection) -> tuple[EventPage, int]:
            run = read_record(connection, run_id)
            found, is_full = _read_events(connection, only.narrow(_LATER_EVENTS), run_id, after)
            last = found[-1].sequence if found else after
            return EventPage(found, run.state, run.last_sequence), last if is_full else max(
                last, run.last_sequence
            )

        if cached := self._events.after(run_id, after):
            page = replace(cached, events=list(filter(only.passes, cached.events)))
            return page, max(after, cached.last_sequence)
        return await self._database.run(read)

    async def earlier_events(
        self, run_id: str, after: int, before: int, only: EventFilter
    ) -> tuple[list[Event], bool]:
        """The newest events between two sequence numbers, newest first, and whether there may be more."""

        def read(connection: sa.Connection) -> tuple[list[Event], bool]:
            read_record(connection, run_id)
            query = _LATER_EVENTS.where(events.c.sequence < before).order_by(None)
            return _read_events(
                connection, only.narrow(query.order_by(events.c.sequence.desc())), run_id, after
            )

        return await self._database.run(read)


def _read_events(
    connection: sa.Connection, query: sa.Executable, run_id: str, after: int
) -> tuple[list[Event], bool]:
    """A page of events, and whether it is full."""
    found, size = list[Event](), 0
    with connection.execute(query, {"run_id": run_id, "after": after}) as rows:
        for _, sequence, kind, time, step_id, message, data in rows:
            data = data or connection.scalar(_EVENT_DATA, {"run_id": run_id, "at": sequence})
            if data is None:
                raise no_run(run_id)
            found.append(Event(run_id, sequence, kind, time, step_id, message, data))
            if (size := size + len(data)) > PAGE_BYTES or len(found) == _EVENTS_A_PAGE:
                return found, True
    return found, False


def _load(run_id: str, connection: sa.Connection) -> Loaded:
    if (row := connection.execute(_RUN, {"run_id": run_id}).first()) is None:
        raise no_run(run_id)
    reading.check_format(run_id, row.format)
    record = reading.parse(Run.model_validate_json, row.body, "the record", run_id)
    if not record.request_digest:
        # `read_record` made this record, which knows nothing of the run's files or its budget.
        raise Unreadable("the record", run_id, ValueError("it was lost"))
    plan, found = reading.read_plan(connection, run_id), []
    for position, small in connection.execute(_STEPS, {"run_id": run_id}).all():
        read = partial(formats.read_step, position=position, run_format=row.format, workflow=plan.workflow)
        body = small or reading.read_long_step(connection, run_id, position)
        found.append(reading.parse(read, body, f"step {position + 1}", run_id))
    run = RunState(record, plan, found)
    for signal in connection.execute(_SIGNALS, {"run_id": run_id}):
        run.signals.setdefault(signal.name, deque()).append(KeptSignal(*signal))
    return Loaded(run, row.format)
