"""Following a run's events, and putting its questions to the person at the terminal."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, aclosing, suppress
from typing import TYPE_CHECKING

from crewline.cli._consent import NO, YES
from crewline.cli._reading import BASIC_VIEW, STEPS_VIEW, approval_id, awaiting_approval
from crewline.cli.output import drawings, progress
from crewline.cli.output.terminal import ask, has_person, note
from crewline.protocol.errors import IllegalTransition

if TYPE_CHECKING:
    from crewline.client import Client, Run


async def follow(
    client: "Client",
    run_id: str,
    *,
    after: int = 0,
    types: Sequence[str] = (),
    through_pauses: bool = False,
    display: Callable[[], AbstractContextManager[progress.Show]] = progress.for_this_terminal,
    approved_key: str = "",
) -> "Run":
    """Show a run's events until it ends or is paused, and return it without its steps' parameters and results.

    `approved_key` names an approval of one of the plan's own steps that the command's --yes has answered.
    """
    import asyncio

    while True:
        try:
            with display() as show:
                events = client.events(run_id, after=after, types=types, until_paused=not through_pauses)
                async with aclosing(events):
                    async for event in events:
                        after = event.sequence
                        show(event)
        except asyncio.CancelledError:
            note(
                f"\nThe run goes on. Follow it with `crewline runs watch {run_id}`, or stop it with `runs cancel`."
            )
            raise
        run = await client.get(run_id, view=STEPS_VIEW)
        if run.state.ended:
            return run
        if run.state == "PAUSED" and not through_pauses:
            answered = await approve_by_key(client, run, approved_key) or await _ask_person(client, run)
            if not answered:
                return run


async def approve_by_key(client: "Client", run: "Run", key: str) -> bool:
    """Give the approval with this key, on behalf of --yes. Returns whether the run was waiting for it."""
    for step in run.steps:
        if key and not step.parent_id and step.wait and approval_id(step) and step.wait.key == key:
            note(f"{step.approval}\nApproved by --yes.")
            with suppress(IllegalTransition):
                await client.approve(run.run_id, step.id, "--yes", approval_id=step.wait.id, view=BASIC_VIEW)
            return True
    return False


async def _ask_person(client: "Client", run: "Run") -> bool:
    """Returns whether the person answered one of the run's questions."""
    if not (has_person() and (waiting := await awaiting_approval(client, run))):
        return False
    step = waiting[0]
    if step.parameters:
        note(drawings.step_parameters(step))
    answer = ask(f"{step.id} asks: {step.approval} [y/n/later]")
    if answer not in YES + NO:
        return False
    send = client.approve if answer in YES else client.reject
    # Someone else may have answered meanwhile. The run is then followed from where it is.
    with suppress(IllegalTransition):
        await send(run.run_id, step.id, approval_id=approval_id(step), view=BASIC_VIEW)
    return True
