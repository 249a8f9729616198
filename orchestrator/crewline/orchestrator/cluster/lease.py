"""A replica's lease: it shows that it is alive, evicts those that stop doing so, and hears what they commit.

No clocks are compared. A replica is evicted by another that has itself reached the database for a whole lease
and seen no new beat, so an outage that stops them all evicts nobody.
"""

from __future__ import annotations

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import psycopg
import sqlalchemy as sa

from crewline.orchestrator.store.database import Fenced
from crewline.orchestrator.store.postgresql import connection_name
from crewline.orchestrator.store.signals import REPLICA_GONE, Signals
from crewline.orchestrator.store.tables import FORMAT, replicas, runs
from crewline.orchestrator.store.upserts import put

_log = logging.getLogger("crewline.store")

_CHANNEL = "crewline"

# A notification holds at most 8,000 bytes.
_KEYS_AT_ONCE = 200
_BEATS_A_LEASE = 8

_CUT_CONNECTIONS = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE application_name = :name AND usename = current_user"
)
# The server's own idle timeout does not run during or just after a pipelined batch.
_CUT_OWN_BLOCKERS = sa.text(
    "SELECT pg_terminate_backend(held.pid) FROM pg_stat_activity waiting, pg_stat_activity held"
    " WHERE waiting.application_name = :name AND waiting.wait_event_type = 'Lock'"
    " AND held.application_name = :name AND held.wait_event = 'ClientRead'"
    " AND held.state_change < now() - interval '10 seconds' AND held.pid = ANY(pg_blocking_pids(waiting.pid))"
)


def _evict(connection: sa.Connection, replica_id: str, *conditions: sa.ColumnElement[bool]) -> bool:
    """Fence a replica, and free its runs."""
    row = sa.select(replicas.c.id).where(replicas.c.id == replica_id, *conditions)
    # This waits for the replica's open writes, and it can begin no other.
    if connection.scalar(row.with_for_update()) is None:
        return False
    connection.execute(sa.update(runs).where(runs.c.replica == replica_id).values(replica=None))
    connection.execute(sa.delete(replicas).where(replicas.c.id == replica_id))
    connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, f"{replica_id} {REPLICA_GONE}")))
    return True


class Lease:
    """It is renewed from a thread, on a connection of its own, so that a heavy load does not look like death."""

    def __init__(self, engine: sa.Engine, replica_id: str, seconds: float, signals: Signals) -> None:
        self.members = frozenset([replica_id])
        self._engine = engine
        self.replica = replica_id
        self._seconds = seconds
        self._signals = signals
        self._loop = asyncio.get_running_loop()
        self._failure: asyncio.Future[NoReturn] = self._loop.create_future()
        self._renewed = asyncio.Event()
        self._stopping = threading.Event()
        self._last_beat = -math.inf
        self._beats = 0
        self._seen: dict[str, tuple[int, float]] = {}

    def join(self, predecessor: str) -> None:
        """`predecessor` is a replica that is known to be dead, and need not be waited for."""
        self._last_beat = time.monotonic()
        with self._engine.begin() as connection:
            connection.execute(_CUT_CONNECTIONS, {"name": connection_name(predecessor)})
            _evict(connection, predecessor)
            row = {"id": self.replica, "beat": 0, "lease_seconds": self._seconds, "format": FORMAT}
            put(connection, replicas, [row])
            self.members = frozenset(connection.scalars(sa.select(replicas.c.id)))
        threading.Thread(target=self._keep_beating, name="lease", daemon=True).start()

    def leave(self) -> None:
        self._stopping.set()
        try:
            with self._engine.begin() as connection:
                _evict(connection, self.replica)
        except sa.exc.DBAPIError as error:
            _log.warning("the runs of this replica will wait for its lease to end: %s", error.orig)

    async def held(self) -> None:
        """Return at a moment when no other replica can have taken over."""
        while time.monotonic() >= self._last_beat + self._seconds:
            self._renewed.clear()
            await self._renewed.wait()

    def guard(self, connection: sa.Connection, keys: Collection[str]) -> None:
        """Hold off an eviction until this transaction ends, and have its commit signal `keys` to the others."""
        ordered = list(keys)
        notices = [
            sa.func.pg_notify(_CHANNEL, " ".join([self.replica, *ordered[start : start + _KEYS_AT_ONCE]]))
            for start in range(0, len(ordered), _KEYS_AT_ONCE)
        ]
        own = sa.select(replicas.c.id, *notices).where(self._is_own_row())
        if connection.scalar(own.with_for_update(read=True, key_share=True)) is None:
            self._tell(self._fail, Fenced())
            raise Fenced

    async def keep(self) -> NoReturn:
        """Raises when the lease is lost."""
        await self._failure
        raise AssertionError

    def _is_own_row(self) -> sa.ColumnElement[bool]:
        """A database that lacks a committed beat has lost other writes too, as a standby that lagged has.

        Going on from memory would leave holes in the stored runs, so that counts as losing the lease.
        """
        return sa.and_(replicas.c.id == self.replica, replicas.c.beat >= self._beats)

    def _keep_beating(self) -> None:
        pause = self._seconds / _BEATS_A_LEASE
        try:
            while not self._stopping.is_set():
                try:
                    with self._engine.connect() as connection:
                        self._stay_connected(connection, pause)
                except (sa.exc.DBAPIError, psycopg.Error) as error:
                    _log.warning("the lease was not renewed: %s", getattr(error, "orig", error))
                    self._stopping.wait(pause)
        except Exception as error:
            self._tell(self._fail, error)

    def _stay_connected(self, connection: sa.Connection, pause: float) -> None:
        self._seen = {}
        with connection.begin():
            # An eviction that is held up must not cost this replica its own lease.
            connection.exec_driver_sql(f"SET lock_timeout = {pause * 1000:.0f}")
            connection.exec_driver_sql(f"LISTEN {_CHANNEL}")
        # Signals sent while there was no connection are lost.
        self._tell(self._signals.wake_all)
        driver: Any = connection.connection.driver_connection
        while not self._stopping.is_set():
            self._beat(connection)
            for notice in driver.notifies(timeout=pause):
                sender, *keys = notice.payload.split()
                if sender != self.replica:
                    self._tell(self._signals.wake, keys)

    def _beat(self, connection: sa.Connection) -> None:
        started = time.monotonic()
        with connection.begin():
            renewal = sa.update(replicas).where(self._is_own_row()).values(beat=replicas.c.beat + 1)
            if (beats := connection.scalar(renewal.returning(replicas.c.beat))) is None:
                raise Fenced
            rows = connection.execute(sa.select(replicas)).all()
            connection.execute(_CUT_OWN_BLOCKERS, {"name": connection_name(self.replica)})
        self._beats = beats
        if time.monotonic() - self._last_beat > self._seconds / 2:
            # Whatever held this replica up may have held up the others too.
            self._seen = {}
        self._last_beat = started
        self._tell(self._renewed.set)
        members = {row.id for row in rows} - self._evict_silent(connection, rows, started)
        gone, self.members = self.members - members, frozenset(members)
        if gone:
            self._tell(self._signals.wake_all)

    def _evict_silent(self, connection: sa.Connection, rows: Sequence[Any], read_after: float) -> set[str]:
        now, seen, silent, evicted = time.monotonic(), self._seen, [], set()
        self._seen = {}
        for row in rows:
            beat, since = seen.get(row.id, (None, now))
            self._seen[row.id] = (row.beat, since if beat == row.beat else now)
            if beat == row.beat and read_after - since >= row.lease_seconds:
                silent.append(row)
        # A frozen process may be in the middle of a transaction, holding locks: its own, or those of another
        # that it was evicting. So all are cut before any is evicted.
        for row in silent:
            with connection.begin():
                connection.execute(_CUT_CONNECTIONS, {"name": connection_name(row.id)})
        for row in silent:
            with connection.begin():
                if _evict(connection, row.id, replicas.c.beat == row.beat):
                    _log.warning("the replica %s was silent for %g s", row.id, row.lease_seconds)
                    evicted.add(row.id)
        return evicted

    def _fail(self, error: Exception) -> None:
        if not self._failure.done():
            self._failure.set_exception(error)

    def _tell(self, callback: Callable[..., None], *arguments: object) -> None:
        if not self._stopping.is_set():
            self._loop.call_soon_threadsafe(callback, *arguments)
