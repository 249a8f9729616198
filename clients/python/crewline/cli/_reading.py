"""Reads no more of a run than a command needs, since its steps' results can be very large."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar, cast

from crewline.cli.output.terminal import note

if TYPE_CHECKING:
    from crewline.client import Client, Run, RunView, Step, Wait

_T = TypeVar("_T")

# RunView's members as text, since importing RunView would load protobuf even for `--help`.
BASIC_VIEW = cast("RunView", "basic")
STEPS_VIEW = cast("RunView", "steps")
PARAMETERS_VIEW = cast("RunView", "parameters")
FULL_VIEW = cast("RunView", "full")


def reply_view(*, as_json: bool, detach: bool) -> "RunView":
    """For the reply that starts or steers a run. It is printed only by a command that does not follow the run."""
    return FULL_VIEW if as_json and detach else BASIC_VIEW


async def with_results(client: "Client", run: "Run") -> "Run":
    """The run with its steps' parameters and results, which are read in pages."""
    return replace(run, steps=[step async for step in client.steps(run.run_id)])


async def asking(client: "Client", run: "Run", limit: int) -> "list[Step]":
    """The first steps that wait for an approval or an answer, with the parameters that are at stake."""
    wanted = [step.id for step in run.steps if question_of(step)][:limit]
    return [
        step if step.approval or step.child_run_id else replace(step, parameters=None)
        async for step in read_steps(client, run.run_id, wanted, PARAMETERS_VIEW)
        if question_of(step)
    ]


async def read_steps(
    client: "Client", run_id: str, step_ids: Iterable[str], view: "RunView"
) -> "AsyncIterator[Step]":
    """These steps, in the run's order."""
    if wanted := set(step_ids):
        async for step in client.steps(run_id, view=view, ids=wanted):
            yield step


def question_of(step: "Step") -> "Wait | None":
    """The step's wait, if that is for an approval or an answer."""
    return step.wait if step.wait and step.wait.is_question else None


async def first(items: AsyncIterator[_T], limit: int) -> list[_T]:
    """For a command with `--limit`."""
    found: list[_T] = []
    async for item in items:
        if len(found) == limit:
            note(f"There are more than these {limit}; raise --limit to see them.")
            break
        found.append(item)
    return found
