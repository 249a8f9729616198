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


_PARENT = runs.alias("parent")


def prunable(ended_before: float, session_id: str, *, spare_owing: bool) -> sa.ColumnElement[bool]:
    """A child run stays for as long as its parent does, since a retry or an undo of the parent needs it."""
    conditions = [
        runs.c.ended_at <= ended_before,
        runs.c.replica.is_(None),
        ~sa.exists().where(_PARENT.c.id == runs.c.parent_run_id),
    ]
    if session_id:
        # A child has a copy of its parent's context, and no session. It goes as soon as its parent has gone.
        in_session = runs.c.session_id.in_([session_id, deleted_id(session_id)])
        conditions.append(in_session | runs.c.parent_run_id.is_not(None))
    if spare_owing:
        conditions.append(runs.c.owed_undos == 0)
    return sa.and_(*conditions)


async def next_runs(database: Database, condition: sa.ColumnElement[bool]) -> Sequence[str]:
    query = sa.select(runs.c.id).where(condition).limit(_BATCH)
    return await database.run(lambda connection: connection.scalars(query).all())


async def delete_run(database: Database, run_id: str, condition: sa.ColumnElement[bool]) -> int:
    # Checked again because a retry may have reopened the run.
    statement = sa.delete(runs).where(runs.c.id == run_id, condition)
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
