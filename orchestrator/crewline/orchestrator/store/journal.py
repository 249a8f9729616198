"""Writes the changes of all runs in shared transactions, and tells watchers when they are durable."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NoReturn

import sqlalchemy as sa

from crewline.orchestrator.records import Event, Run, Step
from crewline.orchestrator.store import tables
from crewline.orchestrator.store.claims import Claims
from crewline.orchestrator.store.database import Database, put
from crewline.orchestrator.store.signals import Signals
from crewline.orchestrator.store.tails import EventPage, Tails
from crewline.protocol.errors import DiskFull

_Rows = list[dict[str, Any]]

# A change that nobody waits for lingers this long, so that a step's end shares a commit with the next one's start.
_LINGER_SECONDS = 0.002


@dataclass
class Batch:
    """Rows are made on the event loop between two awaits, so a batch holds a state that really existed."""

    replica: str | None = None
    runs: _Rows = field(default_factory=list)
    documents: _Rows = field(default_factory=list)
    steps: _Rows = field(default_factory=list)
    events: _Rows = field(default_factory=list)
    snapshots: _Rows = field(default_factory=list)
    statements: list[sa.Executable] = field(default_factory=list)
    pages: dict[str, EventPage] = field(default_factory=dict)

    def add(
        self, run: Run, documents: dict[str, str], steps: list[Step], events: list[Event], approvals: int
    ) -> None:
        self.runs.append(
            {
                "id": run.id,
                "request_id": run.request_id,
                "session_id": run.session_id,
                "state": run.state.value,
                "started_at": run.started_at,
                "ended_at": run.ended_at,
                "body": run.model_dump_json(),
                "replica": self.replica,
                "approvals": approvals,
            }
        )
        self.pages[run.id] = EventPage(events, run.state, run.last_sequence)
        self.documents += [{"run_id": run.id, "name": name, "body": body} for name, body in documents.items()]
        self.steps += [{"run_id": run.id, "position": x.position, "body": x.to_json()} for x in steps]
        self.events += [vars(event) for event in events]
        used = {
            run.first_snapshot,
            run.snapshot,
            run.abandoned_snapshot,
            *(x for step in steps for x in (step.base_snapshot, step.snapshot)),
        }
        self.snapshots += [{"run_id": run.id, "snapshot": snapshot} for snapshot in used if snapshot]

    def write(self, connection: sa.Connection) -> None:
        put(connection, tables.runs, self.runs, update=("state", "ended_at", "approvals", "body"))
        put(connection, tables.documents, self.documents, update=("body",))
        put(connection, tables.steps, self.steps, update=("body",))
        put(connection, tables.events, self.events)
        put(connection, tables.run_snapshots, self.snapshots)
        for statement in self.statements:
            connection.execute(statement)

    def drop_repeated_requests(self, connection: sa.Connection) -> bool:
        """Leave out the new runs whose request ids another replica has used first, and say if there were any."""
        runs, ours = tables.runs, {row["request_id"]: row["id"] for row in self.runs}
        stored = connection.execute(
            sa.select(runs.c.request_id, runs.c.id).where(runs.c.request_id.in_(ours))
        )
        repeats = {ours[request_id] for request_id, run_id in stored if ours[request_id] != run_id}
        self.drop(repeats)
        return bool(repeats)

    def drop(self, run_ids: Collection[str]) -> None:
        self.runs = [row for row in self.runs if row["id"] not in run_ids]
        for rows in (self.documents, self.steps, self.events, self.snapshots):
            rows[:] = [row for row in rows if row["run_id"] not in run_ids]
        self.pages = {run_id: page for run_id, page in self.pages.items() if run_id not in run_ids}


class Journal:
    def __init__(self, database: Database, claims: Claims, signals: Signals, tails: Tails) -> None:
        self._tails = tails
        self._database = database
        self._claims = claims
        self._signals = signals
        self._changed: dict[str, Callable[[Batch], None]] = {}
        self._statements: list[sa.Executable] = []
        self._keys: set[str] = set()
        self._offers: dict[str, asyncio.Future[None]] = {}
        self._next_commit = asyncio.Event()
        self._work = asyncio.Event()
        self._lingering: asyncio.TimerHandle | None = None

    def note(self, run_id: str, add_changes: Callable[[Batch], None]) -> asyncio.Event:
        """Have the next transaction take a run's changes. The event is set once that has committed."""
        self._changed[run_id] = add_changes
        self._lingering = self._lingering or asyncio.get_running_loop().call_later(
            _LINGER_SECONDS, self._work.set
        )
        return self._next_commit

    def include(self, statement: sa.Executable, *keys: str) -> asyncio.Event:
        """Have the next transaction execute this too, and signal these keys."""
        self._statements.append(statement)
        self._keys.update(keys)
        self._work.set()
        return self._next_commit

    async def offer(self, run_id: str) -> None:
        """Store a run's noted changes or, rather than wait for room, drop them and raise DiskFull."""
        stored = self._offers[run_id] = asyncio.get_running_loop().create_future()
        self._work.set()
        await asyncio.shield(stored)
        await self._claims.held()

    async def wait(self, committed: asyncio.Event, *, hurry: bool) -> None:
        """Return once that commit is done, and this replica is still the one to act on it."""
        if hurry and committed is self._next_commit:
            self._work.set()
        await committed.wait()
        await self._claims.held()

    async def keep_writing(self) -> NoReturn:
        while True:
            await self._work.wait()
            self._work.clear()
            if self._lingering:
                self._lingering.cancel()
            self._lingering = None
            changed, keys = self._changed, self._keys | self._changed.keys()
            batch = Batch(self._claims.replica, statements=self._statements)
            self._changed, self._keys, self._statements = {}, set(), []
            committed, self._next_commit = self._next_commit, asyncio.Event()
            for add_changes in changed.values():
                add_changes(batch)
            offers, self._offers = self._offers, {}
            await self._write(batch, keys, offers)
            for run_id, page in batch.pages.items():
                self._tails.extend(run_id, page)
            # Watchers first, since a run's tail is dropped as soon as its driver sees its last commit.
            self._signals.wake(keys)
            committed.set()
            for stored in offers.values():
                stored.set_result(None)

    async def _write(self, batch: Batch, keys: set[str], offers: dict[str, asyncio.Future[None]]) -> None:
        def write(connection: sa.Connection) -> None:
            self._claims.guard(connection, keys)
            batch.write(connection)

        while True:
            try:
                with self._database.room.refusing() if offers else nullcontext():
                    return await self._database.run(write)
            except DiskFull as full:
                batch.drop(offers)
                while offers:
                    offers.popitem()[1].set_exception(full)
            except sa.exc.IntegrityError:
                if not await self._database.run(batch.drop_repeated_requests):
                    raise
