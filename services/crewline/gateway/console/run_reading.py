"""Reading a few of a run's steps, without the cost of parsing the run's own values."""

from __future__ import annotations

from collections.abc import Iterable

from crewline.client import Run, RunView, State
from crewline.gateway.callers import Caller
from crewline.protocol.errors import NotFound, ParameterInvalid
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2


async def read_message(client: Caller, request: pb.GetRunRequest) -> pb.GetRunResponse:
    """The reply as it came, with every value still as JSON text."""
    return await client.connection.call(lambda x: x.runs.GetRun, request)


async def read_steps(
    client: Caller,
    run_id: str,
    page_size: int,
    page_token: str = "",
    *,
    parent_id: str | None = None,
    states: Iterable[State] = (),
    ids: Iterable[str] = (),
) -> tuple[Run, str]:
    """The run with a page of its steps but no values, and the token of the next page."""
    request = pb.GetRunRequest(
        run_id=run_id,
        view=RunView.STEPS.wire,
        page_size=page_size,
        page_token=page_token,
        parent_id=parent_id,
        states=[state.wire for state in states],
        step_ids=ids,
    )
    response = await read_message(client, request)
    return without_values(response.run), response.next_page_token


async def read_step(client: Caller, run_id: str, step_id: str, view: RunView) -> run_pb2.Run:
    """The run with this step alone."""
    if not step_id:
        raise ParameterInvalid("this address names no step")
    request = pb.GetRunRequest(run_id=run_id, view=view.wire, step_ids=[step_id])
    run = (await read_message(client, request)).run
    if not run.steps:
        raise NotFound(f"the run {run_id} has no step {step_id[:200]!r}")
    return run


def without_values(run: run_pb2.Run) -> Run:
    """This clears the values in the message too."""
    for value in (run.inputs, run.result, run.summary):
        value.Clear()
    for step in run.steps:
        step.parameters.Clear()
        step.result.Clear()
    return Run.from_message(run)
