"""Which orchestrator may write each run. On PostgreSQL, a replica claims a run for as long as it drives it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import sqlalchemy as sa

from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.tables import runs
from crewline.protocol.states import State

if TYPE_CHECKING:
    from crewline.orchestrator.store.lease import Lease


class Claims:
    """Those of the only orchestrator on a SQLite file, whose lock on the file is a claim on every run."""

    replica: str | None = None

    @property
    def members(self) -> frozenset[str | None]:
        return frozenset([self.replica])

    async def rival(self, run_id: str) -> str | None:
        """The other replica that holds this run."""
        return None

    async def take(self, run_id: str) -> bool:
        """Claim a run unless a rival holds it."""
        return True

    async def held(self) -> None:
        """Return at a moment when no other replica can have taken over."""

    async def oldest_start(self) -> float:
        """When the oldest of the claimed runs began."""
        return math.inf

    def guard(self, connection: sa.Connection, keys: Collection[str]) -> None:
        """Fail this transaction if the claims are lost. Otherwise its commit signals `keys` in other replicas."""


class SharedClaims(Claims):
    def __init__(self, database: Database, lease: Lease) -> None:
        self.replica = lease.replica
        self.lease = lease
        self._database = database

    @property
    def members(self) -> frozenset[str | None]:
        return self.lease.members

    async def rival(self, run_id: str) -> str | None:
        query = sa.select(runs.c.replica).where(runs.c.id == run_id, runs.c.replica != self.replica)
        return await self._database.run(lambda connection: connection.scalars(query).first())

    async def take(self, run_id: str) -> bool:
        free = sa.func.coalesce(runs.c.replica, self.replica) == self.replica
        claim = sa.update(runs).where(runs.c.id == run_id, free).values(replica=self.replica)

        def work(connection: sa.Connection) -> bool:
            self.guard(connection, ())
            return connection.execute(claim).rowcount > 0

        return await self._database.run(work)

    def release(self, run_id: str) -> sa.Executable:
        """It goes in a later transaction than the run's last change, which may be repeated if its reply is lost."""
        return sa.update(runs).where(runs.c.id == run_id, runs.c.replica == self.replica).values(replica=None)

    async def unclaimed(self) -> Sequence[str]:
        """The runs that have work to do, and no replica."""
        busy = runs.c.state.in_([State.PENDING.value, State.RUNNING.value])
        query = sa.select(runs.c.id).where(busy, runs.c.replica.is_(None)).order_by(runs.c.started_at)
        return await self._database.run(lambda connection: connection.scalars(query).all())

    async def held(self) -> None:
        await self.lease.held()

    async def oldest_start(self) -> float:
        query = sa.select(sa.func.min(runs.c.started_at)).where(runs.c.replica.is_not(None))
        return await self._database.run(lambda connection: connection.scalar(query)) or math.inf

    def guard(self, connection: sa.Connection, keys: Collection[str]) -> None:
        self.lease.guard(connection, keys)
