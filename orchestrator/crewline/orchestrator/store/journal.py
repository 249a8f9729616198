"""Writes the changes of all runs in shared transactions, and tells watchers when they are durable."""

from __future__ import annotations

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

import sqlalchemy as sa

from crewline.orchestrator.core.records import Event, Run
from crewline.orchestrator.store import tables
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.event_cache import EventCache, EventPage
from crewline.orchestrator.store.index_keys import workflow_key
from crewline.orchestrator.store.signals import WAIT_BEGUN, Signals
from crewline.orchestrator.store.upserts import put
from crewline.protocol import status
from crewline.protocol.errors import CrewlineError, DatabaseUnusable, DiskFull
from crewline.protocol.masking import mask

_log = logging.getLogger("crewline.store")

Statement = Callable[[sa.Connection], object]
_Rows = list[dict[str, Any]]
_Offers = dict[str, asyncio.Future[None]]

# A change that nobody waits for lingers this long, so that a step's end shares a commit with the next one's start.
_LINGER_SECONDS = 0.004

# In the order of their foreign keys.
_UPDATED_COLUMNS: dict[sa.Table, tuple[str, ...]] = {
    tables.runs: ("state", "ended_at", "approvals", "body", "format", "wake_up", "owed_undos"),
    tables.documents: ("body",),
    tables.steps: ("body",),
    tables.payloads: (),
    tables.events: (),
    tables.run_snapshots: (),
    tables.requests: (),
    tables.signals: (),
    tables.tags: (),
    tables.open_waits: ("since",),
}


class Fence:
    """Keeps a replica that has lost its lease from writing. This one is SQLite's, where a file lock does that."""

    replica: str | None = None

    async def held(self) -> None:
        """Return at a moment when no other replica can have taken over."""

    def guard(self, connection: sa.Connection, keys: Collection[str]) -> None:
        """Fail this transaction if the lease is lost. Otherwise its commit signals `keys` in other replicas."""


@dataclass
class Write:
    """One run's share of a transaction. It is filled between two awaits, so it holds a state that really existed."""

    rows: dict[sa.Table, _Rows] = field(default_factory=dict)
    deletions: list[Statement] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    """These are executed even if the run's own changes are refused."""
    page: EventPage | None = None

    def add(self, table: sa.Table, run_id: str, **columns: Iterable[Any]) -> None:
        values = zip(*columns.values(), strict=True)
        rows = [{"run_id": run_id, **dict(zip(columns, row, strict=True))} for row in values]
        self.rows.setdefault(table, []).extend(rows)

    def delete(self, column: sa.Column[Any], run_id: str, keys: Iterable[object]) -> None:
        """Delete the run's rows that have one of these keys in this column."""
        table, rows = column.table, [{"unused": key} for key in keys]
        if rows:
            statement = sa.delete(table).where(table.c.run_id == run_id, column == sa.bindparam("unused"))
            self.deletions.append(lambda connection: connection.execute(statement, rows))

    def add_run(self, run: Run, events: list[Event], *, approvals: int, needs_waking: bool) -> None:
        self.rows[tables.runs] = [
            {
                "id": run.id,
                "request_id": run.request_id,
                "session_id": run.session_id,
                "state": run.state.value,
                "started_at": run.started_at,
                "ended_at": run.ended_at,
                "body": run.model_dump_json(),
                "approvals": approvals,
                "format": tables.FORMAT,
                "wake_up": tables.WORKING if needs_waking else None,
                "workflow_key": workflow_key(run.workflow),
                "parent_run_id": run.parent_run_id or None,
                "owed_undos": len(run.owed_undos),
            }
        ]
        self.rows[tables.events] = [vars(event) for event in events]
        self.page = EventPage(events, run.state, run.last_sequence)
        self.add_snapshots(run.id, {run.first_snapshot, run.snapshot, run.abandoned_snapshot} - {""})

    def add_snapshots(self, run_id: str, snapshots: set[str]) -> None:
        if snapshots:
            self.add(tables.run_snapshots, run_id, snapshot=snapshots)


class Source(Protocol):
    """A run with changes that are not stored yet."""

    def add_changes(self, write: Write) -> None: ...

    def changes_refused(self, error: Exception) -> None:
        """They could not be serialised, or the database will never take them. Later changes are dropped too."""


class Journal:
    """Group commit: while one transaction is being written, the changes for the next one gather."""

    def __init__(self, database: Database, fence: Fence, signals: Signals, events: EventCache) -> None:
        self._events = events
        self._database = database
        self._fence = fence
        self._signals = signals
        self._changed: dict[str, Source] = {}
        self._statements: defaultdict[str, list[Statement]] = defaultdict(list)
        self._keys: set[str] = set()
        self._offers: _Offers = {}
        self._next_commit = asyncio.Event()
        self._work = asyncio.Event()
        self._lingering: asyncio.TimerHandle | None = None

    def note(self, run_id: str, source: Source) -> asyncio.Event:
        """Have the next transaction take a run's changes. The event is set once they are stored or refused."""
        self._changed[run_id] = source
        self._lingering = self._lingering or asyncio.get_running_loop().call_later(
            _LINGER_SECONDS, self._work.set
        )
        return self._next_commit

    def include(self, run_id: str, statement: Statement, *keys: str) -> asyncio.Event:
        """Execute this in the same transaction as the run's noted changes, and signal these keys."""
        self._statements[run_id].append(statement)
        self._keys.update(keys)
        self._work.set()
        return self._next_commit

    async def offer(self, run_id: str) -> None:
        """Write a run's noted changes or, rather than wait for space, drop them and raise DiskFull."""
        stored = self._offers[run_id] = asyncio.get_running_loop().create_future()
        self._work.set()
        await asyncio.shield(stored)
        await self._fence.held()

    async def wait(self, committed: asyncio.Event, *, hurry: bool) -> None:
        """Return once that commit is done, and this replica is still the one to act on it."""
        if hurry and committed is self._next_commit:
            self._work.set()
        await committed.wait()
        await self._fence.held()

    async def keep_writing(self) -> NoReturn:
        """Raises only what concerns the whole database, or this replica's place in it."""
        while True:
            await self._work.wait()
            await self._commit_next()

    async def _commit_next(self) -> None:
        self._work.clear()
        if self._lingering:
            self._lingering.cancel()
        self._lingering = None
        changed, keys, offers = self._changed, self._keys | self._changed.keys(), self._offers
        writes = {run_id: Write(statements=statements) for run_id, statements in self._statements.items()}
        self._changed, self._keys, self._offers = {}, set(), {}
        self._statements.clear()
        committed, self._next_commit = self._next_commit, asyncio.Event()
        for run_id, source in changed.items():
            try:
                source.add_changes(writes.setdefault(run_id, Write()))
            except Exception as error:
                self._refuse(run_id, source, writes, error)
        if await self._try_commit(writes, keys, offers):
            await self._commit_apart(changed, writes, keys, offers)
        for run_id, write in writes.items():
            if write.page:
                self._events.extend(run_id, write.page)
            if write.rows.get(tables.open_waits):
                # Only this replica is told, so that the others do not race it to the notification.
                keys.add(WAIT_BEGUN)
        # Watchers first, since a run's cached events are dropped as soon as its actor sees its last commit.
        self._signals.wake(keys)
        committed.set()
        for stored in offers.values():
            if not stored.done():
                stored.set_result(None)

    async def _commit_apart(
        self, changed: dict[str, Source], writes: dict[str, Write], keys: set[str], offers: _Offers
    ) -> None:
        """The shared transaction was refused. With one for each run, only the runs at fault are."""
        for run_id, write in list(writes.items()):
            own = {run_id: write}
            error = await self._try_commit(own, keys, offers)
            if error and write.page:
                self._refuse(run_id, changed[run_id], own, error)
                error = await self._try_commit(own, keys, {})
            if error:
                _log.error("the database refused a statement about the run %s: %s", run_id, error)
            writes[run_id] = own[run_id]

    def _refuse(self, run_id: str, source: Source, writes: dict[str, Write], error: Exception) -> None:
        writes[run_id] = Write(statements=writes[run_id].statements)
        self._changed.pop(run_id, None)
        source.changes_refused(error)

    async def _try_commit(
        self, writes: dict[str, Write], keys: set[str], offers: _Offers
    ) -> Exception | None:
        """Returns the error with which the database, or its driver, refused these rows for good."""

        def work(connection: sa.Connection) -> None:
            self._fence.guard(connection, keys)
            _execute(connection, writes.values(), self._fence.replica)

        while True:
            offered = [run_id for run_id, stored in offers.items() if run_id in writes and not stored.done()]
            try:
                with self._database.guard.refusing() if offered else nullcontext():
                    await self._database.run(work)
                return None
            except (DiskFull, DatabaseUnusable) as refusal:
                if not offered:
                    raise
                for run_id in offered:
                    writes[run_id] = Write(statements=writes[run_id].statements)
                    offers[run_id].set_exception(refusal)
            except CrewlineError:
                raise
            except Exception as error:
                return error


def not_stored(error: Exception) -> CrewlineError:
    """What to tell a client. Only the first line, since the later ones can quote whole rows."""
    cause = error.orig if isinstance(error, sa.exc.StatementError) else error
    text = mask(status.cut(str(cause), 500)).partition("\n")[0]
    return CrewlineError(f"a change to the run could not be stored: {type(cause).__name__}: {text}")


def _execute(connection: sa.Connection, writes: Collection[Write], replica: str | None) -> None:
    for table, updated in _UPDATED_COLUMNS.items():
        if rows := [row for write in writes for row in write.rows.get(table, ())]:
            put(
                connection,
                table,
                [x | {"replica": replica} for x in rows] if table is tables.runs else rows,
                updated,
            )
    for write in writes:
        for statement in (*write.deletions, *write.statements):
            statement(connection)
