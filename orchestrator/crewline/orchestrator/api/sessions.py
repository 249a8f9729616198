"""SessionService."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crewline.orchestrator.api import fields
from crewline.orchestrator.store import Store, session_pruning
from crewline.orchestrator.store.session_record import Current, Session
from crewline.orchestrator.store.sessions import ABSENT
from crewline.protocol import payloads
from crewline.v1 import session_pb2 as pb


class Sessions:
    def __init__(self, store: Store) -> None:
        self._database = store.database
        self._guard = store.guard
        self._store = store.sessions

    async def CreateSession(self, request: pb.CreateSessionRequest, context: Any) -> pb.CreateSessionResponse:
        request_id = _id(request)
        session_id = request.session_id or _assigned_id(request_id)
        fields.check_name("session_id", session_id)
        with self._writing():
            current = await self._store.create(session_id, fields.context(request.context), request_id)
        return pb.CreateSessionResponse(session=_session(current))

    async def GetSession(self, request: pb.GetSessionRequest, context: Any) -> pb.GetSessionResponse:
        fields.check(required={"session_id": request.session_id})
        return pb.GetSessionResponse(session=_session(await self._store.get(request.session_id)))

    async def ListSessions(self, request: pb.ListSessionsRequest, context: Any) -> pb.ListSessionsResponse:
        fields.check(optional={"page_token": request.page_token})
        size = fields.page_size(request.page_size)
        found = await self._store.page(size + 1, request.page_token)
        token = found[size - 1].id if len(found) > size else ""
        return pb.ListSessionsResponse(sessions=map(_summary, found[:size]), next_page_token=token)

    async def UpdateSession(self, request: pb.UpdateSessionRequest, context: Any) -> pb.UpdateSessionResponse:
        fields.check(
            required={"session_id": request.session_id, "expected_version": request.expected_version}
        )
        values, remove = fields.context(request.values), list(request.remove)
        with self._writing():
            current = await self._store.update(
                request.session_id, request.expected_version, values, remove, _id(request)
            )
        return pb.UpdateSessionResponse(session=_session(current))

    async def CloseSession(self, request: pb.CloseSessionRequest, context: Any) -> pb.CloseSessionResponse:
        fields.check(required={"session_id": request.session_id})
        with self._writing():
            current = await self._store.close(request.session_id, _id(request))
        return pb.CloseSessionResponse(session=_session(current))

    async def SnapshotContext(
        self, request: pb.SnapshotContextRequest, context: Any
    ) -> pb.SnapshotContextResponse:
        fields.check(required={"session_id": request.session_id, "label": request.label})
        fields.check_name("label", request.label)
        with self._writing():
            current = await self._store.label(request.session_id, request.label, _id(request))
        return pb.SnapshotContextResponse(session=_session(current))

    async def CompareContext(
        self, request: pb.CompareContextRequest, context: Any
    ) -> pb.CompareContextResponse:
        fields.check(required={"session_id": request.session_id, "from_version": request.from_version})
        response = pb.CompareContextResponse()
        for path, *values in await self._store.compare(
            request.session_id, request.from_version, request.to_version
        ):
            before, after = (None if value is ABSENT else payloads.wrap(value) for value in values)
            response.changes.add(path=path, before=before, after=after)
        return response

    async def RestoreContext(
        self, request: pb.RestoreContextRequest, context: Any
    ) -> pb.RestoreContextResponse:
        fields.check(
            required={name: getattr(request, name) for name in ("session_id", "expected_version", "version")}
        )
        with self._writing():
            current = await self._store.restore(
                request.session_id, request.expected_version, request.version, _id(request)
            )
        return pb.RestoreContextResponse(session=_session(current))

    async def DeleteSession(self, request: pb.DeleteSessionRequest, context: Any) -> pb.DeleteSessionResponse:
        fields.check(required={"session_id": request.session_id})
        with self._guard.refusing():
            runs = await session_pruning.delete_session(self._database, request.session_id, _id(request))
            return pb.DeleteSessionResponse(runs=runs, warning=await self._database.erase_deleted())

    async def PruneSessions(self, request: pb.PruneSessionsRequest, context: Any) -> pb.PruneSessionsResponse:
        if request.HasField("session_id"):
            # An empty id, as from an unset shell variable, must not be taken for all sessions.
            fields.check_name("session_id", request.session_id)
        before = fields.cutoff(request)
        with self._guard.refusing():
            pruned = await session_pruning.prune_sessions(
                self._database, request.session_id, before, labelled=request.labelled, unused=request.unused
            )
            # Also when nothing was pruned, so that this call finishes an erasure that gave a warning.
            return pb.PruneSessionsResponse(**vars(pruned), warning=await self._database.erase_deleted())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._guard.check()
        with self._guard.refusing():
            yield


def _id(request: Any) -> str:
    return fields.request_id(request.request_id)


def _assigned_id(request_id: str) -> str:
    """A repeat of the request must name the same session."""
    return hashlib.sha256(request_id.encode()).hexdigest()[:16]


def _summary(session: Session) -> pb.Session:
    created = fields.timestamp(session.created_at or session.history[0].time)
    return pb.Session(
        session_id=session.id, closed=session.closed, version=session.version, create_time=created
    )


def _session(current: Current) -> pb.Session:
    message = _summary(current.session)
    message.context.CopyFrom(payloads.wrap(current.context))
    labels = defaultdict(list)
    for label, version in current.session.labels.items():
        labels[version].append(label)
    for item in current.session.history:
        message.versions.add(
            version=item.version,
            time=fields.timestamp(item.time),
            cause=item.cause,
            labels=labels.get(item.version),
        )
    return message
