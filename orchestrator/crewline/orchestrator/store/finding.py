"""Finding runs by any combination of filters, newest first.

Each filter has an index in the order of the list. A search reads a batch from the index that is sparsest at that
point, and checks those runs against the other filters. So the rarest filter sets its cost, whatever the database's
query planner knows.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import sqlalchemy as sa

from crewline.orchestrator.core.records import Run
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.index_keys import label_key, schedule_key, workflow_key
from crewline.orchestrator.store.reading import PAGE_BYTES, RUN_BODY, if_small, read_record
from crewline.orchestrator.store.tables import requests, runs, tags
from crewline.protocol.states import State

Cursor = tuple[float, str]
"""A run's start time and id, which are its place in the list."""

OPEN_STATES = tuple(state for state in State if not state.ended)

_SAMPLE = 32
_MAX_BATCH = 2000


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """A run must pass every part that is set."""

    states: Collection[State] = ()
    session_id: str = ""
    workflow: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    since: float | None = None
    before: float | None = None
    request_id: str = ""
    parent_run_id: str = ""
    schedule: str = ""


@dataclass(frozen=True)
class _Index:
    """The runs that have one of these values in this column. With no column, all runs."""

    column: sa.Column[str] | None = None
    values: Collection[str] = ()

    def read(
        self, connection: sa.Connection, wanted: RunFilter, after: Cursor | None, size: int
    ) -> list[Cursor]:
        time, run_id = (
            (tags.c.started_at, tags.c.run_id)
            if self.column is tags.c.tag
            else (runs.c.started_at, runs.c.id)
        )
        query = sa.select(time, run_id).order_by(time.desc(), run_id.desc()).limit(size)
        # One upper bound, because SQLite would seek by only one of two.
        if ends := [x for x in (after, None if wanted.before is None else (wanted.before, "")) if x]:
            query = query.where(sa.tuple_(time, run_id) < min(ends))
        if wanted.since is not None:
            query = query.where(time >= wanted.since)
        # One query for each value, because an index is in order only within a value.
        queries = [query] if self.column is None else [query.where(self.column == x) for x in self.values]
        found = [(row[0], row[1]) for each in queries for row in connection.execute(each)]
        return sorted(found, reverse=True)[:size]

    def holds_run(self) -> sa.ColumnElement[bool]:
        if self.column is tags.c.tag:
            own = sa.select(tags.c.tag).where(tags.c.run_id == runs.c.id, tags.c.tag.in_(self.values))
            return own.scalar_subquery().is_not(None)
        return sa.true() if self.column is None else self.column.in_(self.values)


async def find_ids(
    database: Database, wanted: RunFilter, count: int, after: Cursor | None = None
) -> list[str]:
    """The newest `count` runs. Each batch is a transaction of its own, so a long search holds up no run."""
    indexes, found, size = _indexes(wanted), list[str](), count
    while True:
        ids, after = await database.run(partial(_search, indexes, wanted, after, size))
        found += ids
        if after is None or len(found) >= count:
            return found[:count]
        size = min(size * 4, _MAX_BATCH)


async def page(
    database: Database, wanted: RunFilter, size: int, after: Cursor | None
) -> tuple[list[Run], bool]:
    """Up to `size` runs, or fewer if they have large errors or gaps, and whether more follow."""
    ids = await find_ids(database, wanted, size + 1, after)
    query = sa.select(runs.c.id, if_small(runs.c.body)).where(runs.c.id.in_(ids))

    def read(connection: sa.Connection) -> tuple[list[Run], bool]:
        small = {row.id: row.body for row in connection.execute(query)}
        found, length = list[Run](), 0
        for run_id in ids:
            if len(found) == size or length > PAGE_BYTES:
                return found, True
            # A run that was pruned since the search has no body.
            if body := small.get(run_id) or connection.scalar(RUN_BODY, {"run_id": run_id}):
                run = read_record(connection, run_id, body)
                # It may also have changed its state.
                if not wanted.states or run.state in wanted.states:
                    found.append(run)
                    length += len(body)
        return found, len(ids) > size

    found, more = await database.run(read)
    return (found, more) if found or not more else await page(database, wanted, size, after)


async def run_with_request(database: Database, labels: Mapping[str, str], request_id: str) -> str | None:
    """The run with these labels to which a command was applied under this request id, if there is one."""
    indexes = _indexes(RunFilter(labels=labels))
    query = sa.select(requests.c.run_id).where(requests.c.request_id == request_id).limit(_MAX_BATCH)
    found = await database.run(lambda x: _in_all(x, indexes, x.scalars(query).all()))
    return next(iter(found), None)


def _indexes(wanted: RunFilter) -> list[_Index]:
    single = [
        (runs.c.request_id, wanted.request_id),
        (runs.c.parent_run_id, wanted.parent_run_id),
        (runs.c.session_id, wanted.session_id),
        (runs.c.workflow_key, wanted.workflow and workflow_key(wanted.workflow)),
        (tags.c.tag, wanted.schedule and schedule_key(wanted.schedule)),
        *((tags.c.tag, label_key(name, value)) for name, value in wanted.labels.items()),
    ]
    indexes = [_Index(column, [value]) for column, value in single if value]
    if wanted.states:
        indexes.append(_Index(runs.c.state, {state.value for state in wanted.states}))
    return indexes or [_Index()]


def _search(
    indexes: list[_Index], wanted: RunFilter, after: Cursor | None, size: int, connection: sa.Connection
) -> tuple[list[str], Cursor | None]:
    """The runs of one batch that pass, and where the next batch begins, unless this was the last."""
    index = _rarest(connection, indexes, wanted, after) if len(indexes) > 1 else indexes[0]
    batch = index.read(connection, wanted, after, size)
    others = [x for x in indexes if x is not index]
    return _in_all(connection, others, [run_id for _, run_id in batch]), batch[-1] if len(
        batch
    ) == size else None


def _rarest(
    connection: sa.Connection, indexes: list[_Index], wanted: RunFilter, after: Cursor | None
) -> _Index:
    """The index whose next few runs reach furthest back."""
    reaches = []
    for index in indexes:
        sample = index.read(connection, wanted, after, _SAMPLE)
        if len(sample) < _SAMPLE:
            return index
        reaches.append(sample[-1])
    return indexes[reaches.index(min(reaches))]


def _in_all(connection: sa.Connection, indexes: list[_Index], ids: Sequence[str]) -> list[str]:
    if not (indexes and ids):
        return list(ids)
    # As a column and not a condition, so that the rows are read by their ids and through no other index.
    query = sa.select(runs.c.id, sa.and_(*(x.holds_run() for x in indexes)))
    passed = {run_id for run_id, passes in connection.execute(query.where(runs.c.id.in_(ids))) if passes}
    return [run_id for run_id in ids if run_id in passed]
