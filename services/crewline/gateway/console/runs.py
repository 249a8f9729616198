"""The list of runs."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from crewline.client import Run, State
from crewline.gateway.console.label_search import parse_labels
from crewline.gateway.console.rendering import url
from crewline.gateway.console.visit import Visit, page
from crewline.protocol.errors import ParameterError, ParameterInvalid
from crewline.v1 import orchestrator_pb2 as pb

_PAGE_SIZE = 50
_PERIODS = {
    "1h": ("Last hour", timedelta(hours=1)),
    "24h": ("Last 24 hours", timedelta(days=1)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "30d": ("Last 30 days", timedelta(days=30)),
}
_FILTERS = ("label", "workflow", "state", "period", "since", "before", "session", "parent")


async def _start_page(visit: Visit) -> Response:
    """Someone who can only answer has come to answer."""
    return visit.redirect(url("inbox" if visit.may("approve") and not visit.may("run") else "runs"))


async def _list(visit: Visit) -> Response:
    filters = {name: visit.query(name).strip() for name in _FILTERS}
    runs, next_page, problem = [], "", None
    try:
        request = _request(filters, visit.query("page"))
        response = await visit.client.connection.call(lambda x: x.runs.ListRuns, request)
        runs, next_page = [Run.from_message(run) for run in response.runs], response.next_page_token
    except ParameterError as error:
        problem = error
    return await visit.render(
        "runs.html",
        400 if problem else 200,
        runs=runs,
        problem=problem,
        filters=filters,
        states=State,
        periods={key: name for key, (name, _) in _PERIODS.items()},
        first_page=visit.query("page") and url("runs", **filters),
        next_page=next_page and url("runs", **filters, page=next_page),
    )


def _request(filters: dict[str, str], page_token: str) -> pb.ListRunsRequest:
    request = pb.ListRunsRequest(
        page_size=_PAGE_SIZE,
        page_token=page_token,
        workflow=filters["workflow"],
        session_id=filters["session"],
        parent_run_id=filters["parent"],
        labels=parse_labels(filters["label"]),
    )
    if state := filters["state"].upper():
        if state not in State.__members__:
            raise ParameterInvalid(f"{filters['state']!r} is not a state")
        request.states.append(State(state).wire)
    starts = [_time(filters["since"])] if filters["since"] else []
    if period := filters["period"]:
        if period not in _PERIODS:
            raise ParameterInvalid(f"{period!r} is not one of the periods: {', '.join(_PERIODS)}")
        starts.append(datetime.now(UTC) - _PERIODS[period][1])
    if starts:
        request.since.FromDatetime(max(starts))
    if filters["before"]:
        request.before.FromDatetime(_time(filters["before"]))
    return request


def _time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ParameterInvalid(f"{text!r} is not a time, such as 2027-01-31T09:00") from None


ROUTES = [page("/", _start_page), page("/runs", _list)]
