"""`client.sessions`: context that outlasts runs."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self

from crewline.client.connection import Connection, id_or_random
from crewline.protocol import payloads
from crewline.protocol.values import encode_input
from crewline.v1 import session_pb2 as pb

_log = logging.getLogger("crewline.client")


@dataclass(frozen=True)
class ContextVersion:
    version: str
    time: datetime
    cause: str
    labels: list[str]


@dataclass(frozen=True)
class Session:
    session_id: str
    closed: bool
    version: str
    context: dict[str, Any]
    create_time: datetime
    versions: list[ContextVersion]

    @classmethod
    def from_message(cls, message: pb.Session) -> Self:
        versions = [
            ContextVersion(x.version, x.time.ToDatetime(UTC), x.cause, [*x.labels]) for x in message.versions
        ]
        context, created = payloads.unwrap(message.context) or {}, message.create_time.ToDatetime(UTC)
        return cls(message.session_id, message.closed, message.version, context, created, versions)


@dataclass(frozen=True)
class ContextChange:
    path: list[str]
    kind: Literal["added", "removed", "changed"]
    before: Any
    after: Any

    @classmethod
    def from_message(cls, message: pb.ContextChange) -> Self:
        had, has = message.HasField("before"), message.HasField("after")
        before, after = payloads.unwrap(message.before), payloads.unwrap(message.after)
        return cls(
            list(message.path), "changed" if had and has else "removed" if had else "added", before, after
        )


@dataclass(frozen=True)
class DeletedSession:
    """runs: the runs that used it. They stay, and may hold its values, until they are pruned."""

    session_id: str
    runs: int


@dataclass(frozen=True)
class PrunedSessions:
    """spared: the old versions that stay, for a label or an open run."""

    sessions: int
    versions: int
    spared: int


def warn_of_traces(warning: str) -> None:
    if warning:
        _log.warning("%s. `crewline sessions prune` tries again to remove them.", warning)


class Sessions:
    """A version is named by its hash, the start of its hash, or a label.

    A change names the version that it was based on, and raises StaleWrite if that is no longer current.
    With the same `request_id`, it is applied once.
    """

    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    async def create(
        self, session_id: str = "", context: Mapping[str, Any] | None = None, *, request_id: str = ""
    ) -> Session:
        values = encode_input(context or {}, "context")
        request = pb.CreateSessionRequest(
            session_id=session_id, context=values, request_id=id_or_random(request_id)
        )
        return Session.from_message((await self._call(lambda x: x.sessions.CreateSession, request)).session)

    async def get(self, session_id: str) -> Session:
        request = pb.GetSessionRequest(session_id=session_id)
        return Session.from_message((await self._call(lambda x: x.sessions.GetSession, request)).session)

    async def update(
        self,
        session_id: str,
        values: Mapping[str, Any],
        *,
        expected_version: str,
        remove: Sequence[str] = (),
        request_id: str = "",
    ) -> Session:
        request = pb.UpdateSessionRequest(
            session_id=session_id,
            expected_version=expected_version,
            values=encode_input(values, "context"),
            remove=remove,
            request_id=id_or_random(request_id),
        )
        response = await self._call(lambda x: x.sessions.UpdateSession, request)
        return Session.from_message(response.session)

    async def snapshot(self, session_id: str, label: str, *, request_id: str = "") -> Session:
        request = pb.SnapshotContextRequest(
            session_id=session_id, label=label, request_id=id_or_random(request_id)
        )
        return Session.from_message((await self._call(lambda x: x.sessions.SnapshotContext, request)).session)

    async def compare(self, session_id: str, old: str, new: str = "") -> Sequence[ContextChange]:
        request = pb.CompareContextRequest(session_id=session_id, from_version=old, to_version=new)
        response = await self._call(lambda x: x.sessions.CompareContext, request)
        return [ContextChange.from_message(change) for change in response.changes]

    async def restore(
        self, session_id: str, version: str, *, expected_version: str, request_id: str = ""
    ) -> Session:
        request = pb.RestoreContextRequest(
            session_id=session_id,
            version=version,
            expected_version=expected_version,
            request_id=id_or_random(request_id),
        )
        response = await self._call(lambda x: x.sessions.RestoreContext, request)
        return Session.from_message(response.session)

    async def close(self, session_id: str, *, request_id: str = "") -> Session:
        request = pb.CloseSessionRequest(session_id=session_id, request_id=id_or_random(request_id))
        response = await self._call(lambda x: x.sessions.CloseSession, request)
        return Session.from_message(response.session)

    async def delete(self, session_id: str, *, request_id: str = "") -> DeletedSession:
        """Delete a session with all its versions."""
        request = pb.DeleteSessionRequest(session_id=session_id, request_id=id_or_random(request_id))
        response = await self._call(lambda x: x.sessions.DeleteSession, request)
        warn_of_traces(response.warning)
        return DeletedSession(session_id, response.runs)

    async def prune(
        self,
        older_than: timedelta,
        *,
        session: str | None = None,
        labelled: bool = False,
        unused: bool = False,
    ) -> PrunedSessions:
        """Delete the versions that were replaced at least this long ago, in one session or in all.

        Labelled versions stay unless `labelled` is set. With `unused`, a session that has had no change and no
        open run for that long is deleted whole.
        """
        request = pb.PruneSessionsRequest(session_id=session, labelled=labelled, unused=unused)
        request.older_than.FromTimedelta(older_than)
        response = await self._call(lambda x: x.sessions.PruneSessions, request)
        warn_of_traces(response.warning)
        return PrunedSessions(response.sessions, response.versions, response.spared)

    async def list(self) -> AsyncIterator[Session]:
        """Every session, without its context or versions."""
        request = pb.ListSessionsRequest(page_size=200)
        while True:
            page = await self._call(lambda x: x.sessions.ListSessions, request)
            for message in page.sessions:
                yield Session.from_message(message)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token
