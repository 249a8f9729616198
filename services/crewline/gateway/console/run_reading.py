"""Reading only the part of a run that a page needs. Its values and its steps may each be many megabytes."""

from __future__ import annotations

from collections.abc import Iterable

from crewline.client import Run, RunView, State
from crewline.gateway.callers import Caller
from crewline.protocol.errors import NotFound, ParameterInvalid
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2


async def read_values(client: Caller, run_id: str) -> run_pb2.Run:
    """The run with its inputs, result and summary, still as JSON text."""
    request = pb.GetRunRequest(run_id=run_id, view=RunView.STEPS.wire, page_size=1)
    return (await client.connection.call(lambda x: x.runs.GetRun, request)).run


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
        steps_only=True,
    )
    return await client.read_run(request)


async def read_step(client: Caller, run_id: str, step_id: str, view: RunView) -> run_pb2.Run:
    """The run with this step alone. Its values are still JSON text, since parsing them may take long."""
    if not step_id:
        raise ParameterInvalid("this address names no step")
    request = pb.GetRunRequest(run_id=run_id, view=view.wire, step_ids=[step_id], steps_only=True)
    run = (await client.connection.call(lambda x: x.runs.GetRun, request)).run
    if not run.steps:
        raise NotFound(f"the run {run_id} has no step {step_id[:200]!r}")
    return run
