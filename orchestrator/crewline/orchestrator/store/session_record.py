"""One stored session: its history and labels, and the changes that a transaction can make to it."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import BaseModel

from crewline.orchestrator.store.contexts import Contexts
from crewline.orchestrator.store.tables import sessions
from crewline.orchestrator.store.upserts import put
from crewline.protocol import limits, payloads
from crewline.protocol.errors import IllegalTransition, NotFound, StaleWrite, suggest
from crewline.protocol.payloads import JsonObject

_READ = sa.select(sessions.c.body).where(sessions.c.id == sa.bindparam("id"))
_LOCK = _READ.with_for_update()


class Version(BaseModel):
    version: str
    time: float
    cause: str


class Session(BaseModel):
    id: str
    closed: bool = False
    history: list[Version]
    labels: dict[str, str] = {}
    created_at: float = 0
    """Set once the first version has been pruned."""
    changed_at: float = 0
    """Set by a change, whether or not it made a version."""

    @property
    def version(self) -> str:
        return self.history[-1].version

    def resolve(self, name: str) -> str:
        """The version that a label, a hash or the start of one stands for."""
        if name in self.labels:
            return self.labels[name]
        matches = {item.version for item in self.history if len(name) >= 6 and item.version.startswith(name)}
        if len(matches) != 1:
            raise NotFound(
                f"the session {self.id} has no single version {name!r}{suggest(name, self.labels)}"
            )
        return matches.pop()

    def check_open(self) -> None:
        if self.closed:
            raise IllegalTransition(f"the session {self.id} is closed")


@dataclass(frozen=True)
class Current:
    session: Session
    context: JsonObject


class SessionRecord:
    """A session within one transaction. With `lock`, no other transaction changes it until this one ends."""

    def __init__(self, connection: sa.Connection, session_id: str, *, lock: bool = True) -> None:
        if not lock and connection.dialect.name == "postgresql":
            # The session and its contexts must be read as of one moment.
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        body = connection.scalar(_LOCK if lock else _READ, {"id": session_id})
        if body is None:
            raise NotFound(
                f"there is no session {session_id!r}", suggested_fix="See `crewline sessions list`."
            )
        self.connection = connection
        self.session = Session.model_validate_json(body)
        self._contexts = Contexts(connection, session_id)

    def current(self) -> Current:
        return Current(self.session, self.context())

    def context(self, name: str = "") -> JsonObject:
        version = self.session.resolve(name) if name else self.session.version
        return dict(json.loads(self._contexts.read(version)))

    def expect(self, name: str) -> None:
        if self.session.resolve(name) != self.session.version:
            raise StaleWrite(
                f"the session {self.session.id} has moved on to version {self.session.version[:12]}",
                suggested_fix="Read the session again, and repeat the change if it still applies.",
            )

    def set(self, context: JsonObject, cause: str) -> None:
        text, version = payloads.dump(context), version_of(context)
        limits.PAYLOAD.check(len(text.encode()), "the context")
        self._contexts.add(version, text)
        if version != self.session.version:
            self.session.history.append(Version(version=version, time=time.time(), cause=cause))
            self.pack()

    def pack(self) -> bool:
        """Store a few more earlier versions as deltas, and say whether more remain."""
        return self._contexts.pack([item.version for item in self.session.history])

    def drop_versions(self, count: int, spared: Collection[str]) -> None:
        """Delete the first `count` entries of the history, but for those of the spared versions."""
        session = self.session
        session.created_at = session.created_at or session.history[0].time
        session.history[:count] = [item for item in session.history[:count] if item.version in spared]
        kept = {item.version for item in session.history}
        session.labels = {label: version for label, version in session.labels.items() if version in kept}
        self._contexts.keep_only(kept)

    def save(self) -> None:
        put(self.connection, sessions, [row_of(self.session)], update=("body",))

    def delete(self) -> None:
        self._contexts.keep_only(())
        self.connection.execute(sa.delete(sessions).where(sessions.c.id == self.session.id))


def row_of(session: Session) -> dict[str, str]:
    return {"id": session.id, "body": session.model_dump_json(exclude_defaults=True)}


def version_of(context: JsonObject) -> str:
    return hashlib.sha256(payloads.canonical(context)).hexdigest()
