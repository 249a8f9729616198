"""Deleting old runs, and the files that nothing refers to."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.files import KEPT_SECONDS, listing_key, read_listing
from crewline.orchestrator.store.session_pruning import deleted_id
from crewline.orchestrator.store.tables import blobs, run_snapshots, runs
from crewline.protocol.errors import NotFound

_BATCH = 200


def _is_old(ended_before: float) -> sa.ColumnElement[bool]:
    return sa.and_(runs.c.ended_at <= ended_before, runs.c.replica.is_(None))


async def old_runs(database: Database, ended_before: float, session_id: str) -> Sequence[str]:
    query = sa.select(runs.c.id).where(_is_old(ended_before)).limit(_BATCH)
    if session_id:
        query = query.where(runs.c.session_id.in_([session_id, deleted_id(session_id)]))
    return await database.run(lambda connection: connection.scalars(query).all())


async def delete_run(database: Database, run_id: str, ended_before: float) -> int:
    # Checked again because a retry may have reopened the run.
    statement = sa.delete(runs).where(runs.c.id == run_id, _is_old(ended_before))
    return await database.run(lambda connection: connection.execute(statement).rowcount)


async def oldest_start(database: Database) -> float:
    """When the oldest stored run began, or now if there is none."""
    query = sa.select(sa.func.min(runs.c.started_at))
    return await database.run(lambda connection: connection.scalar(query)) or time.time()


async def delete_unused_files(database: Database, busy_since: float) -> tuple[int, int]:
    """Delete the blobs that no run refers to, and return their count and size.

    Something may be about to refer to a recent blob: an upload of the last ten minutes, or an attempt of a run
    that has been busy since then. Those stay.
    """
    prefix, recent = listing_key(""), min(busy_since, time.time() - KEPT_SECONDS)
    old = blobs.c.used_at < recent
    listings = sa.select(blobs.c.sha256).where(blobs.c.whole, ~old, blobs.c.sha256.startswith(prefix))

    def survey(connection: sa.Connection) -> tuple[set[str], set[str]]:
        unused = set(connection.scalars(sa.select(blobs.c.sha256).where(old)))
        uploaded = {key.removeprefix(prefix) for key in connection.scalars(listings)}
        return uploaded | set(connection.scalars(sa.select(run_snapshots.c.snapshot).distinct())), unused

    def delete(connection: sa.Connection, keys: list[str]) -> Sequence[int]:
        statement = sa.delete(blobs).where(blobs.c.sha256.in_(keys), old)
        return connection.scalars(statement.returning(blobs.c.size)).all()

    kept, unused = await database.run(survey)
    for snapshot_id in kept:
        # A listing that is already gone keeps nothing, and must not stop every later prune.
        with suppress(NotFound):
            files = await database.run(partial(read_listing, snapshot_id=snapshot_id))
            unused -= {listing_key(snapshot_id), *(entry.sha256 for entry in files.values())}
    keys, sizes = sorted(unused), list[int]()
    for start in range(0, len(keys), _BATCH):
        sizes += await database.run(partial(delete, keys=keys[start : start + _BATCH]))
    return len(sizes), sum(sizes)
