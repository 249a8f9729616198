"""Which waits for a person have had their notification.

The mark is a row among the waiting run's requests. The notification's own run would not do as the mark, because it can
be pruned while the wait is still open.
"""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from crewline.orchestrator.store.open_waits import ORDER, OpenWait
from crewline.orchestrator.store.tables import open_waits, requests
from crewline.orchestrator.store.upserts import put

# A later wait in the same place has another `since`. The database makes this text, since the two round differently.
_MARK = (
    "notified:"
    + sa.cast(open_waits.c.position, sa.Text)
    + ":"
    + sa.cast(sa.cast(open_waits.c.since * 1e6, sa.BigInteger), sa.Text)
)

UNMARKED = ~sa.exists().where(requests.c.run_id == open_waits.c.run_id, requests.c.request_id == _MARK)


def mark(connection: sa.Connection, waits: Sequence[OpenWait]) -> None:
    """Those that have ended meanwhile are passed over."""
    query = sa.select(open_waits.c.run_id, _MARK).where(
        # The first condition lets SQLite use an index.
        open_waits.c.since.in_({x.since for x in waits}),
        sa.tuple_(*ORDER).in_([x.cursor for x in waits]),
    )
    rows = [{"run_id": run_id, "request_id": key, "digest": ""} for run_id, key in connection.execute(query)]
    put(connection, requests, rows)
