"""Deleting sessions, and the old versions of those that stay."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from crewline.orchestrator.core.records import Run
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.session_record import SessionRecord
from crewline.orchestrator.store.session_requests import SessionRequest
from crewline.orchestrator.store.tables import runs, sessions
from crewline.protocol.errors import NotFound


@dataclass(frozen=True)
class Pruned:
    sessions: int = 0
    versions: int = 0
    spared: int = 0
    """Old versions that stay, for a label or an open run."""


def deleted_id(session_id: str) -> str:
    """What the runs of a deleted session are listed under, so that a new session with its id inherits none."""
    return f"deleted:{session_id}"


async def delete_session(database: Database, session_id: str, request_id: str = "") -> int:
    """Returns the number of runs that used it."""
    request = SessionRequest(request_id, "delete", session_id)
    count = sa.select(sa.func.count()).where(runs.c.session_id == deleted_id(session_id))

    def delete(connection: sa.Connection) -> int:
        _delete(SessionRecord(connection, session_id))
        return connection.scalars(count).one()

    return await database.run(lambda connection: request.once(connection, partial(delete, connection)))


async def prune_sessions(
    database: Database, session_id: str, before: float, *, labelled: bool, unused: bool
) -> Pruned:
    """Prune one session or, with no id, all. See PruneSessionsRequest for the options."""

    # The first try counts. One that is repeated after a lost commit finds nothing left to prune.
    pruned: dict[str, Pruned] = {}

    def prune(connection: sa.Connection, name: str) -> bool:
        record = SessionRecord(connection, name)
        if unused and _is_unused(record, before):
            _delete(record)
            pruned[name] = Pruned(sessions=1)
            return False
        pruned.setdefault(name, _drop_old_versions(record, before, labelled))
        return record.pack()

    def pack(connection: sa.Connection, name: str) -> bool:
        return SessionRecord(connection, name).pack()

    everyone = sa.select(sessions.c.id)
    names = [session_id] if session_id else await database.run(lambda x: x.scalars(everyone).all())
    for name in names:
        try:
            more_to_pack = await database.run(partial(prune, name=name))
            # Many short transactions, so that a long history that is still whole does not hold up the runs.
            while more_to_pack:
                more_to_pack = await database.run(partial(pack, name=name))
        except NotFound:
            if session_id and not pruned:
                raise
    results = pruned.values()
    return Pruned(
        sum(x.sessions for x in results), sum(x.versions for x in results), sum(x.spared for x in results)
    )


def _delete(record: SessionRecord) -> None:
    session_id = record.session.id
    record.delete()
    record.connection.execute(
        sa.update(runs).where(runs.c.session_id == session_id).values(session_id=deleted_id(session_id))
    )


def _is_unused(record: SessionRecord, before: float) -> bool:
    session = record.session
    recent = sa.or_(runs.c.ended_at.is_(None), runs.c.ended_at > before)
    in_use = sa.select(sa.exists().where(runs.c.session_id == session.id, recent))
    return max(session.changed_at, session.history[-1].time) <= before and not record.connection.scalar(
        in_use
    )


def _drop_old_versions(record: SessionRecord, before: float, labelled: bool) -> Pruned:
    session = record.session
    # A version is as old as the one that replaced it.
    replaced_at = [item.time for item in session.history[1:]]
    old = next((index for index, time in enumerate(replaced_at) if time > before), len(replaced_at))
    if not old:
        return Pruned()
    open_runs = sa.select(runs.c.body).where(runs.c.session_id == session.id, runs.c.ended_at.is_(None))
    # A run compares the version that it started from with the current one before it saves its updates.
    spared = {Run.model_validate_json(body).session_version for body in record.connection.scalars(open_runs)}
    spared |= set() if labelled else set(session.labels.values())
    spared -= {item.version for item in session.history[old:]}
    total = len(session.history)
    record.drop_versions(old, spared)
    record.save()
    dropped = total - len(session.history)
    return Pruned(versions=dropped, spared=old - dropped)
