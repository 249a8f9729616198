"""The RPCs that list runs, what waits for a person, and how many runs are at work."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

from crewline.orchestrator.api import fields, views
from crewline.orchestrator.service.queries import RunQueries
from crewline.orchestrator.store.finding import RunFilter
from crewline.protocol import limits
from crewline.server import caller, callers_roles
from crewline.v1 import orchestrator_pb2 as pb


class Listing:
    def __init__(self, queries: RunQueries) -> None:
        self._queries = queries

    async def ListRuns(self, request: pb.ListRunsRequest, context: Any) -> pb.ListRunsResponse:
        wanted, after = _filter(request), _read_token(request.page_token, _time, str)
        runs, more = await self._queries.page(wanted, fields.page_size(request.page_size), after)
        token = _write_token(runs[-1].started_at, runs[-1].id) if more else ""
        return pb.ListRunsResponse(runs=map(views.basic_run, runs), next_page_token=token)

    async def ListWaits(self, request: pb.ListWaitsRequest, context: Any) -> pb.ListWaitsResponse:
        after = _read_token(request.page_token, _time, str, _position)
        found, last = await self._queries.open_waits(fields.page_size(request.page_size), after)
        return pb.ListWaitsResponse(
            waits=map(views.open_wait, found), next_page_token=_write_token(*last) if last else ""
        )

    async def GetLoad(self, request: pb.GetLoadRequest, context: Any) -> pb.GetLoadResponse:
        return pb.GetLoadResponse(active_runs=self._queries.count_active())

    async def GetCaller(self, request: pb.GetCallerRequest, context: Any) -> pb.GetCallerResponse:
        return pb.GetCallerResponse(name=caller(), roles=callers_roles())


def _filter(request: pb.ListRunsRequest) -> RunFilter:
    fields.check(optional={x: getattr(request, x) for x in ("session_id", "request_id", "parent_run_id")})
    limits.LABELS.check(len(request.labels), "labels")
    return RunFilter(
        states=fields.states(request.states),
        session_id=request.session_id,
        workflow=request.workflow,
        labels=dict(request.labels),
        since=_bound(request, "since"),
        before=_bound(request, "before"),
        request_id=request.request_id,
        parent_run_id=request.parent_run_id,
    )


def _bound(request: pb.ListRunsRequest, name: Literal["since", "before"]) -> float | None:
    """The least stored time that is shown as this time or later. A run's start is shown in whole microseconds."""
    if not request.HasField(name):
        return None
    given = getattr(request, name)
    microseconds: int = given.seconds * 10**6 + math.ceil(given.nanos / 1000)
    time = math.nextafter(microseconds / 1e6, -math.inf)
    for _ in range(2):
        if int(time * 1e6) < microseconds:
            time = math.nextafter(time, math.inf)
    return time


def _write_token(*parts: object) -> str:
    return "_".join(map(str, parts))


def _read_token(token: str, *readers: Callable[[str], object]) -> Any:
    """The parts of a page token as a tuple, or None for the first page."""
    fields.check(optional={"page_token": token})
    try:
        return tuple(read(x) for read, x in zip(readers, token.split("_"), strict=True)) if token else None
    except ValueError:
        fields.refuse(fields.BAD_PAGE_TOKEN)


def _time(text: str) -> float:
    if not math.isfinite(time := float(text)):
        raise ValueError(text)
    return time


def _position(text: str) -> int:
    if abs(position := int(text)) >= 2**31:
        raise ValueError(text)
    return position
