"""Sessions: their context, their runs, and what changed between two versions."""

from __future__ import annotations

from starlette.responses import Response

from crewline.client import Run, Session
from crewline.gateway.console.rendering import url
from crewline.gateway.console.visit import Visit, page
from crewline.protocol.errors import ParameterInvalid
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import session_pb2

_PAGE_SIZE = 50
_MAX_RUNS = 10
_VERSIONS_A_PAGE = 20
_CHANGES_A_PAGE = 100


async def _list(visit: Visit) -> Response:
    request = session_pb2.ListSessionsRequest(page_size=_PAGE_SIZE, page_token=visit.query("page"))
    response = await visit.client.connection.call(lambda x: x.sessions.ListSessions, request)
    return await visit.render(
        "sessions.html",
        sessions=[Session.from_message(x) for x in response.sessions],
        first_page=visit.query("page") and url("sessions"),
        next_page=response.next_page_token and url("sessions", page=response.next_page_token),
    )


async def _session(visit: Visit) -> Response:
    session_id, skip = visit.path("session_id"), _skip(visit)
    session = await visit.client.sessions.get(session_id)
    request = pb.ListRunsRequest(session_id=session_id, page_size=_MAX_RUNS)
    runs = await visit.client.connection.call(lambda x: x.runs.ListRuns, request)
    history = list(zip(session.versions, [None, *session.versions], strict=False))[::-1]
    end = skip + _VERSIONS_A_PAGE
    return await visit.render(
        "session.html",
        session=session,
        runs=[Run.from_message(x) for x in runs.runs],
        has_more_runs=bool(runs.next_page_token),
        history=history[skip:end],
        first_page=skip and url("sessions", session_id),
        next_page=end < len(history) and url("sessions", session_id, skip=end),
    )


async def _compare(visit: Visit) -> Response:
    session_id, skip = visit.path("session_id"), _skip(visit)
    session = await visit.client.sessions.get(session_id)
    old = visit.query("from").strip() or session.versions[-2:][0].version
    new = visit.query("to").strip() or session.version
    changes = await visit.client.sessions.compare(session_id, old, new)
    here, end = url("sessions", session_id, "compare", **{"from": old, "to": new}), skip + _CHANGES_A_PAGE
    return await visit.render(
        "session_changes.html",
        session=session,
        old=old,
        new=new,
        count=len(changes),
        changes=changes[skip:end],
        first_page=skip and here,
        next_page=end < len(changes) and f"{here}&skip={end}",
    )


def _skip(visit: Visit) -> int:
    text = visit.query("skip") or "0"
    if not (text.isdecimal() and len(text) < 10):
        raise ParameterInvalid("skip must be a whole number")
    return int(text)


ROUTES = [
    page("/sessions", _list),
    page("/sessions/{session_id}", _session),
    page("/sessions/{session_id}/compare", _compare),
]
