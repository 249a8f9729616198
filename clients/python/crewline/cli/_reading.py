"""Reads no more of a run than a command needs, since its steps' results can be very large."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from crewline.client import Client, Run, RunView, Step

# RunView's members as text, since importing RunView would load protobuf even for `--help`.
BASIC_VIEW = cast("RunView", "basic")
STEPS_VIEW = cast("RunView", "steps")
FULL_VIEW = cast("RunView", "full")


def reply_view(*, as_json: bool, detach: bool) -> "RunView":
    """For the reply that starts or steers a run. It is printed only by a command that does not follow the run."""
    return FULL_VIEW if as_json and detach else BASIC_VIEW


async def with_results(client: "Client", run: "Run") -> "Run":
    """The run with its steps' parameters and results, which are read in pages."""
    return replace(run, steps=[step async for step in client.steps(run.run_id)])


async def awaiting_approval(client: "Client", run: "Run") -> "list[Step]":
    """The steps that wait for an approval, with their parameters."""
    wanted = {step.id for step in run.steps if approval_id(step)}
    found = []
    if wanted:
        async for step in client.steps(run.run_id):
            if step.id in wanted and approval_id(step):
                found.append(step)
            wanted.discard(step.id)
            if not wanted:
                break
    return found


def approval_id(step: "Step") -> str:
    """Empty unless the step waits for an approval."""
    return step.wait.id if step.wait and step.wait.kind == "approval" else ""
