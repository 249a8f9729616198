"""The tools that take a run's handle. None approves, answers or signals: that is for people."""

from __future__ import annotations

from pydantic import Field

from crewline.client import RunView
from crewline.gateway.mcp import replies
from crewline.gateway.mcp.calls import WAIT_SECONDS, Call
from crewline.gateway.mcp.replies import Reply
from crewline.gateway.mcp.sizes import fitted
from crewline.gateway.mcp.tools import Arguments, tool

_MAX_RUNS = 15
_MAX_SEARCHED = 500
_MAX_LABEL_BYTES = 1000


class OneRun(Arguments):
    run_id: str


class _Get(OneRun):
    wait_seconds: float = Field(
        WAIT_SECONDS, ge=0, le=3600, description="The longest to wait. 0 returns at once."
    )
    link_was_given: bool = Field(
        False, description="You have given the user the link of what it waits for, so wait until they act."
    )
    result_offset: int | None = Field(
        None, ge=0, description="Only for a result that was left out for its size: read its JSON from here."
    )


class _List(Arguments):
    workflow: str = Field("", description='Only runs of this workflow or "agent/skill".')


@tool(_Get, read_only=True)
async def get_run(call: Call, arguments: _Get) -> Reply:
    """Wait for a run that has been started, and return its result, or else where it stands and what it waits for."""
    run = await call.find_run(arguments.run_id)
    if arguments.result_offset is None or not run.state.ended:
        return await call.follow(run.run_id, arguments.wait_seconds, link_was_given=arguments.link_was_given)
    return replies.part_of_result(await call.find_run(run.run_id, RunView.STEPS), arguments.result_offset)


@tool(_List, read_only=True)
async def list_runs(call: Call, arguments: _List) -> Reply:
    """List the newest runs, with their ids and states. Use it to find a run whose call timed out or was cut off."""
    found: list[Reply] = []
    runs = call.session.client.runs(workflow=arguments.workflow)
    for _ in range(_MAX_SEARCHED):
        if len(found) == _MAX_RUNS or (run := await anext(runs, None)) is None:
            break
        if call.session.allows(run.workflow):
            started = run.start_time.isoformat(timespec="seconds") if run.start_time else ""
            labels = {"labels": fitted(run.labels, _MAX_LABEL_BYTES)} if run.labels else {}
            found.append(replies.brief(run) | {"started": started, "started_by": run.started_by} | labels)
    return {"runs": found}


@tool(OneRun, destructive=True)
async def cancel_run(call: Call, arguments: OneRun) -> Reply:
    """Stop a run that has not ended, and undo the steps that it has done."""
    # It may be ending already, as when this call comes back with an approval for an undo.
    if "cancel" in (await call.find_run(arguments.run_id)).commands:
        await call.session.client.cancel(arguments.run_id, view=RunView.BASIC)
    return await call.follow(arguments.run_id)


RUN_TOOLS = [get_run, list_runs, cancel_run]
