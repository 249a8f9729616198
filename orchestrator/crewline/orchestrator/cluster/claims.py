"""Which orchestrator may write each run. On PostgreSQL, a replica claims a run for as long as it has its actor."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from crewline.config.settings import Settings
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.journal import Fence
from crewline.orchestrator.store.opening import starting
from crewline.orchestrator.store.reading import RUN_ID, check_format, no_run
from crewline.orchestrator.store.signals import Signals
from crewline.orchestrator.store.tables import replicas, runs

if TYPE_CHECKING:
    from crewline.orchestrator.cluster.lease import Lease

_OWNER = (
    sa.select(runs.c.format, runs.c.wake_up, runs.c.replica, replicas.c.format.label("replica_format"))
    .outerjoin(replicas)
    .where(runs.c.id == RUN_ID)
)


@dataclass(frozen=True)
class Owner:
    """Another replica, which holds a run."""

    replica: str
    format: int


class StaleWakeUp(Exception):
    """Since this wake-up was queued, the run has been worked on or has been given another."""


class Claims(Fence):
    """Those of the only orchestrator on a SQLite file, whose lock on the file is a claim on every run."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def members(self) -> frozenset[str | None]:
        return frozenset([self.replica])

    async def take(self, run_id: str, wake_up: str | None = None) -> Owner | None:
        """Claim a run, or else return its owner. A run of a newer format is left alone, with TooNew."""

        def work(connection: sa.Connection) -> Owner | None:
            self.guard(connection, ())
            while True:
                if (row := connection.execute(_OWNER, {"run_id": run_id}).first()) is None:
                    raise no_run(run_id)
                if wake_up not in (None, row.wake_up):
                    raise StaleWakeUp
                if row.replica not in (None, self.replica):
                    return Owner(row.replica, row.replica_format)
                check_format(run_id, row.format)
                if row.replica == self.replica or self._claim(connection, run_id, row.format):
                    return None

        return await self._database.run(work)

    async def oldest_start(self) -> float:
        """When the oldest of the claimed runs began."""
        query = sa.select(sa.func.min(runs.c.started_at)).where(runs.c.replica.is_not(None))
        return await self._database.run(lambda connection: connection.scalar(query)) or math.inf

    def _claim(self, connection: sa.Connection, run_id: str, run_format: int) -> bool:
        free = sa.update(runs).where(
            runs.c.id == run_id, runs.c.replica.is_(None), runs.c.format == run_format
        )
        return connection.execute(free.values(replica=self.replica)).rowcount > 0


class SharedClaims(Claims):
    """Those of one replica on PostgreSQL, which hold for as long as its lease does."""

    def __init__(self, database: Database, lease: Lease) -> None:
        super().__init__(database)
        self.replica = lease.replica
        self.lease = lease

    @property
    def members(self) -> frozenset[str | None]:
        return self.lease.members

    async def held(self) -> None:
        await self.lease.held()

    def guard(self, connection: sa.Connection, keys: Collection[str]) -> None:
        self.lease.guard(connection, keys)


@contextmanager
def join(settings: Settings, database: Database, signals: Signals) -> Iterator[Claims]:
    """On PostgreSQL, this process is one of the replicas until the block ends."""
    if (replica := database.replica) is None:
        yield Claims(database)
        return
    # Imported here because SQLite has no need of the driver.
    from crewline.orchestrator.cluster.lease import Lease
    from crewline.orchestrator.store.postgresql import create_engine

    engine = create_engine(
        database.engine.url,
        replica,
        # A beat that was cut off must be out of the way while there is still time for another.
        idle_seconds=settings.lease_seconds / 2,
        poolclass=sa.NullPool,
        # A connection that broke while it listened cannot be reset, and is closed anyway.
        pool_reset_on_return=None,
    )
    lease = Lease(engine, replica, settings.lease_seconds, signals)
    # One process uses a home at a time, so the last one that used this home is dead.
    note = settings.make_home() / "replica"
    note.touch()
    with starting(database.engine.url):
        lease.join(predecessor=note.read_text())
    try:
        note.write_text(replica)
        yield SharedClaims(database, lease)
    finally:
        lease.leave()
