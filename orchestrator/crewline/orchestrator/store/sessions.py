"""Reading and changing sessions."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from crewline.orchestrator.core.records import Run
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.session_record import (
    Current,
    Session,
    SessionRecord,
    Version,
    row_of,
    version_of,
)
from crewline.orchestrator.store.session_requests import SessionRequest
from crewline.orchestrator.store.tables import runs, sessions
from crewline.orchestrator.store.upserts import put
from crewline.protocol import payloads
from crewline.protocol.errors import NotFound, RequestConflict, StaleWrite, suggest
from crewline.protocol.payloads import JsonObject

ABSENT: Any = object()

_Outcome = TypeVar("_Outcome")


class SessionStore:
    """A change with the same `request_id` is made once, and returns the session as it is now."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, session_id: str, context: JsonObject, request_id: str = "") -> Current:
        def change(connection: sa.Connection) -> None:
            first = Version(version=version_of(context), time=time.time(), cause="create")
            put(connection, sessions, [row_of(Session(id=session_id, history=[first]))])
            record = SessionRecord(connection, session_id)
            if record.session.closed or [item.version for item in record.session.history] != [first.version]:
                raise RequestConflict(f"there is already a session {session_id!r}")
            record.set(context, "create")

        return await self._write(
            session_id, SessionRequest(request_id, "create", session_id, context), change
        )

    async def get(self, session_id: str) -> Current:
        return await self._database.run(
            lambda connection: SessionRecord(connection, session_id, lock=False).current()
        )

    async def page(self, size: int, after: str) -> list[Session]:
        query = sa.select(sessions.c.body).where(sessions.c.id > after).order_by(sessions.c.id).limit(size)
        return await self._database.run(lambda x: list(map(Session.model_validate_json, x.scalars(query))))

    async def update(
        self, session_id: str, expected: str, values: JsonObject, remove: list[str], request_id: str = ""
    ) -> Current:
        def change(record: SessionRecord) -> None:
            record.expect(expected)
            context = record.context()
            for key in remove:
                if key not in context:
                    raise NotFound(f"the context has no key {key!r}{suggest(key, context)}")
            record.set(
                {key: value for key, value in (context | values).items() if key not in remove}, "update"
            )

        request = SessionRequest(request_id, "update", session_id, expected, values, remove)
        return await self._write(session_id, request, partial(_edit, session_id, change))

    async def restore(self, session_id: str, expected: str, version: str, request_id: str = "") -> Current:
        def change(record: SessionRecord) -> None:
            record.expect(expected)
            record.set(record.context(version), f"restore {version}")

        request = SessionRequest(request_id, "restore", session_id, expected, version)
        return await self._write(session_id, request, partial(_edit, session_id, change))

    async def label(self, session_id: str, label: str, request_id: str = "") -> Current:
        def change(record: SessionRecord) -> None:
            if record.session.labels.setdefault(label, record.session.version) != record.session.version:
                raise RequestConflict(f"the label {label!r} already names another version")

        request = SessionRequest(request_id, "label", session_id, label)
        return await self._write(session_id, request, partial(_edit, session_id, change))

    async def close(self, session_id: str, request_id: str = "") -> Current:
        def change(record: SessionRecord) -> None:
            record.session.closed = True

        request = SessionRequest(request_id, "close", session_id)
        return await self._write(session_id, request, partial(_edit, session_id, change))

    async def compare(self, session_id: str, old: str, new: str) -> list[tuple[tuple[str, ...], Any, Any]]:
        def work(connection: sa.Connection) -> list[tuple[tuple[str, ...], Any, Any]]:
            record = SessionRecord(connection, session_id, lock=False)
            return list(_differences((), record.context(old), record.context(new)))

        return await self._database.run(work)

    async def write_back(self, run: Run, values: JsonObject) -> None:
        """Store a run's updates, except to the keys that someone has changed since the run read them.

        StaleWrite names those, also in its detail "keys". It is raised once the others are stored.
        """
        keys = sorted(values)

        def change(record: SessionRecord) -> list[int]:
            """Returns the positions of the keys that clash. Their names would outlast a deleted session."""
            listed_under = record.connection.scalar(sa.select(runs.c.session_id).where(runs.c.id == run.id))
            if listed_under != run.session_id:
                raise NotFound(f"the session {run.session_id} was deleted, and another now has its id")
            if all(item.version != run.session_version for item in record.session.history):
                raise NotFound(f"the version of {run.session_id} that the run started from has been pruned")
            read, now = record.context(run.session_version), record.context()
            free = {
                key: value
                for key, value in values.items()
                if any(_same(now.get(key, ABSENT), x) for x in (read.get(key, ABSENT), value))
            }
            record.set(now | free, f"run {run.id}")
            return [position for position, key in enumerate(keys) if key not in free]

        # A run that is recovered after a crash writes again, so the id comes from the run.
        request = SessionRequest(f"run {run.id} {version_of(values)}")
        positions = await self._database.run(
            lambda x: request.once(x, partial(_edit, run.session_id, change, x))
        )
        if clashes := [keys[position] for position in positions]:
            names = f"{', '.join(map(repr, clashes))} {'were' if clashes[1:] else 'was'}"
            raise StaleWrite(
                f"{names} changed in the session {run.session_id} while the run went on",
                details={"keys": clashes},
            )

    async def _write(
        self, session_id: str, request: SessionRequest, change: Callable[[sa.Connection], None]
    ) -> Current:
        def work(connection: sa.Connection) -> Current:
            request.once(connection, partial(change, connection))
            return SessionRecord(connection, session_id).current()

        return await self._database.run(work)


def _edit(
    session_id: str, change: Callable[[SessionRecord], _Outcome], connection: sa.Connection
) -> _Outcome:
    record = SessionRecord(connection, session_id)
    record.session.check_open()
    outcome = change(record)
    record.session.changed_at = time.time()
    record.save()
    return outcome


def _same(one: Any, other: Any) -> bool:
    # Python has 1 == 1.0 == True, which JSON keeps apart.
    return one is other if ABSENT in (one, other) else payloads.canonical(one) == payloads.canonical(other)


def _differences(path: tuple[str, ...], old: Any, new: Any) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences((*path, key), old.get(key, ABSENT), new.get(key, ABSENT))
    elif not _same(old, new):
        yield path, old, new
