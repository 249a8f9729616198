"""The tools that take a run's handle. None approves, answers or signals: that is for people."""

from __future__ import annotations

from contextlib import aclosing
from typing import Any

from pydantic import Field

from crewline.client import RunView
from crewline.gateway.mcp import replies
from crewline.gateway.mcp.calls import WAIT_SECONDS, Call
from crewline.gateway.mcp.replies import Reply
from crewline.gateway.mcp.tools import Arguments, tool

_MAX_RUNS = 15
_MAX_SEARCHED = 500


class OneRun(Arguments):
    run_id: str


class _Get(OneRun):
    wait_seconds: float = Field(
        WAIT_SECONDS, ge=0, le=3600, description="The longest to wait. 0 returns at once."
    )
    result_offset: int | None = Field(
        None, ge=0, description="Only for a result that was left out for its size: read its JSON from here."
    )


class _List(Arguments):
    workflow: str = Field("", description='Only runs of this workflow or "agent/skill".')


@tool(_Get, read_only=True)
async def get_run(call: Call, arguments: _Get) -> Reply:
    """Wait for a run that has been started, and return its result, or else where it stands and what it waits for."""
    await call.find_run(arguments.run_id)
    if arguments.result_offset is None:
        return await call.follow(arguments.run_id, arguments.wait_seconds, wait_for_person=True)
    run = await call.session.client.get(arguments.run_id, view=RunView.STEPS)
    return replies.part_of_result(run, arguments.result_offset)


@tool(_List, read_only=True)
async def list_runs(call: Call, arguments: _List) -> Reply:
    """List the newest runs, with their ids and states. Use it to find a run whose call timed out or was cut off."""
    found: list[dict[str, Any]] = []
    runs: Any = call.session.client.runs(workflow=arguments.workflow)
    async with aclosing(runs):
        for _ in range(_MAX_SEARCHED):
            if len(found) == _MAX_RUNS or (run := await anext(runs, None)) is None:
                break
            if call.session.allows(run.workflow):
                started = {
                    "started": run.start_time.isoformat(timespec="seconds"),
                    "started_by": run.started_by,
                }
                found.append(replies.brief(run) | started | {"labels": run.labels})
    return {"runs": found}


@tool(OneRun, destructive=True)
async def cancel_run(call: Call, arguments: OneRun) -> Reply:
    """Stop a run that has not ended, and undo the steps that it has done."""
    await call.find_run(arguments.run_id)
    await call.session.client.cancel(arguments.run_id, view=RunView.BASIC)
    return await call.follow(arguments.run_id)


RUN_TOOLS = [get_run, list_runs, cancel_run]
