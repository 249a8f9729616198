"""The line of a test's runs that share a `limit`. Its rules are SQL, so it has a database in memory."""

from __future__ import annotations

import sqlalchemy as sa

from crewline.orchestrator.cluster import places
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.runtime.clock import Clock
from crewline.orchestrator.store import tables
from crewline.orchestrator.store.upserts import put


class Line:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._connection = sa.create_engine("sqlite://", poolclass=sa.NullPool).connect()
        tables.metadata.create_all(self._connection, [tables.runs, tables.places, tables.turns])

    def update(self, run: RunState, *, wanted: bool) -> dict[str, float]:
        """Join or leave the line. Returns the start times of the runs that have now got a place."""
        record, limit = run.record, run.plan.workflow.limit
        assert limit
        unread = {"session_id": "", "state": "", "started_at": 0, "body": ""}
        put(self._connection, tables.runs, [{"id": record.id, "request_id": record.id, **unread}])
        granted = places.update(self._connection, record, limit, wanted=wanted, clock=self._clock.now)
        places.note_told(self._connection, list(granted))
        return granted

    def close(self) -> None:
        self._connection.close()
