"""Where each schedule stands: whether it is paused, and when its next tick is due."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from crewline.orchestrator.store.rates import lock
from crewline.orchestrator.store.tables import schedules
from crewline.orchestrator.store.upserts import put


@dataclass(frozen=True)
class StoredSchedule:
    workflow: str
    cron: str
    timezone: str
    due_at: float | None = None
    """The time of its next tick. It is None while the schedule is paused."""
    tick: str | None = None
    """The id of the one DBOS workflow that may carry out that tick."""
    error: str = ""
    """Why its last tick started no run."""


def read_all(connection: sa.Connection) -> dict[str, StoredSchedule]:
    return {row.workflow: StoredSchedule(**row._mapping) for row in connection.execute(sa.select(schedules))}


def read_locked(connection: sa.Connection, workflow: str) -> StoredSchedule | None:
    """No other transaction can change, add or delete the schedule until this one ends."""
    lock(connection, f"schedule of {workflow}")
    row = connection.execute(sa.select(schedules).where(schedules.c.workflow == workflow)).first()
    return StoredSchedule(**row._mapping) if row else None


def save(connection: sa.Connection, schedule: StoredSchedule) -> None:
    put(connection, schedules, [asdict(schedule)], ["cron", "timezone", "due_at", "tick", "error"])


def delete(connection: sa.Connection, workflow: str) -> None:
    connection.execute(sa.delete(schedules).where(schedules.c.workflow == workflow))


def any_is_active(connection: sa.Connection) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(schedules.c.due_at.is_not(None)))))
