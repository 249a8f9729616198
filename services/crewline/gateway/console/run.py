"""A run's overview, and its history."""

from __future__ import annotations

from contextlib import aclosing, suppress
from dataclasses import replace

from starlette.responses import Response

from crewline.client import Event, Run, RunView, State
from crewline.gateway.callers import Caller
from crewline.gateway.console import graph
from crewline.gateway.console.rendering import url
from crewline.gateway.console.timeline import Timeline
from crewline.gateway.console.visit import Visit, page, unchanged
from crewline.protocol.errors import NotFound, ParameterInvalid
from crewline.v1 import orchestrator_pb2 as pb

_STEPS_A_PAGE = 200
_MAX_CHILDREN, _MAX_STEPS_OF_A_CHILD = 8, 40
_MAX_WAITS = 10
_EVENTS_A_PAGE = 200


async def _overview(visit: Visit) -> Response:
    client, run_id = visit.client, visit.path("run_id")
    basic = await client.get(run_id, view=RunView.BASIC)
    if visit.already_shows(basic.last_sequence):
        return unchanged()

    under, state, page_token = visit.query("under"), visit.query("state"), visit.query("page")
    is_large = basic.step_count > _STEPS_A_PAGE
    request = _steps(run_id, parent_id="" if is_large else None)
    request.steps_only = False
    plan, more = await client.read_run(request)
    shown = plan
    if under or state or page_token:
        if state and state.upper() not in State.__members__:
            raise ParameterInvalid(f"{state!r} is not a state")
        request = _steps(run_id, parent_id=under or ("" if is_large and not state else None))
        request.page_token = page_token
        request.states.extend([State(state.upper()).wire] if state else [])
        shown, next_page = await client.read_run(request)
    else:
        next_page = more

    paused = plan
    if is_large and not plan.state.ended:
        request = _steps(run_id, parent_id=None)
        request.states.append(State.PAUSED.wire)
        paused, _ = await client.read_run(request)

    children = await _children_of(client, shown)
    # A child's progress does not change its parent's version.
    has_open_child = any(not child.state.ended for child in children.values())
    return await visit.render(
        "run.html",
        run=plan,
        live="" if has_open_child else plan.last_sequence,
        graph=graph.Graph() if is_large and more else graph.of_run(plan),
        timeline=Timeline(shown, children),
        questions=_questions(paused)[:_MAX_WAITS],
        is_large=is_large,
        under=under,
        state=state.lower(),
        first_page=page_token and url("runs", run_id, under=under, state=state) + "#timeline",
        next_page=next_page and url("runs", run_id, under=under, state=state, page=next_page) + "#timeline",
    )


def _steps(run_id: str, parent_id: str | None, page_size: int = _STEPS_A_PAGE) -> pb.GetRunRequest:
    return pb.GetRunRequest(
        run_id=run_id, view=RunView.STEPS.wire, page_size=page_size, parent_id=parent_id, steps_only=True
    )


def _questions(run: Run) -> list[tuple[str, str]]:
    """What its steps and their child runs ask of a person, each with its address in the inbox."""
    return [
        (step.wait.message, url("inbox", run.run_id, step=step.id))
        for step in run.steps
        if step.wait and step.wait.is_question
    ]


async def _children_of(client: Caller, run: Run) -> dict[str, Run]:
    """The first few child runs, with theirs. A large or pruned one is left out: its step still links to it."""
    children: dict[str, Run] = {}
    wanted = [step.child_run_id for step in run.steps if step.child_run_id]
    for _ in range(_MAX_CHILDREN):
        if not wanted:
            break
        with suppress(NotFound):
            child, more = await client.read_run(_steps(wanted.pop(0), None, _MAX_STEPS_OF_A_CHILD))
            if not more:
                children[child.run_id] = child
                wanted += [step.child_run_id for step in child.steps if step.child_run_id]
    return children


async def _history(visit: Visit) -> Response:
    run = await visit.client.get(visit.path("run_id"), view=RunView.BASIC)
    if visit.already_shows(run.last_sequence):
        return unchanged()
    before = visit.query("before")
    if before and not (before.isascii() and before.isdigit() and len(before) < 20):
        raise ParameterInvalid(f"{before!r} is not an event's number")
    # Events are numbered from 1 with no gap, so a page is a range of numbers.
    last = min(int(before) - 1, run.last_sequence) if before else run.last_sequence
    after = max(last - _EVENTS_A_PAGE, 0)
    return await visit.render(
        "history.html",
        run=run,
        events=await _events(visit.client, run.run_id, after, last) if last > 0 else [],
        newest=before and url("runs", run.run_id, "history"),
        older=after and url("runs", run.run_id, "history", before=after + 1),
    )


async def _events(client: Caller, run_id: str, after: int, last: int) -> list[Event]:
    """Newest first, and with only the data that the page shows, since a partial result may be large."""
    found = []
    request = pb.WatchRunRequest(run_id=run_id, after_sequence=after, stored_only=True)
    async with aclosing(client.watch(request)) as events:
        async for event in events:
            data = {key: value for key, value in event.data.items() if key in ("level", "by", "text")}
            found.append(replace(event, data=data))
            if event.sequence >= last:
                break
    return found[::-1]


ROUTES = [page("/runs/{run_id}", _overview), page("/runs/{run_id}/history", _history)]
