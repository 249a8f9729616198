"""Following a run's events, and putting its questions to the person at the terminal."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, aclosing, suppress
from typing import TYPE_CHECKING

from crewline.cli._answers import describe_answer, read_answer
from crewline.cli._consent import NO, YES
from crewline.cli._reading import BASIC_VIEW, STEPS_VIEW, asking
from crewline.cli.output import drawings, progress
from crewline.cli.output.terminal import ask, has_person, note, read_line
from crewline.protocol.errors import IllegalTransition, ParameterError

if TYPE_CHECKING:
    from crewline.client import Client, Run, Wait

_ANY_ANSWER = {"type": ["string", "number", "object", "array", "null"]}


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
        if key and not step.parent_id and step.wait and (step.wait.kind, step.wait.key) == ("approval", key):
            note(f"{step.approval}\nApproved by --yes.")
            with suppress(IllegalTransition):
                await client.approve(run.run_id, step.id, "--yes", approval_id=step.wait.id, view=BASIC_VIEW)
            return True
    return False


async def _ask_person(client: "Client", run: "Run") -> bool:
    """Returns whether the person answered one of the run's questions."""
    if not (has_person() and (waiting := await asking(client, run, 1))):
        return False
    step = waiting[0]
    assert step.wait
    if step.parameters:
        note(drawings.step_parameters(step))
    put = _ask_for_approval if step.wait.kind == "approval" else _ask_for_value
    # Someone else may have answered meanwhile. The run is then followed from where it is.
    try:
        return await put(client, run.run_id, step.id, step.wait)
    except IllegalTransition as error:
        note(f"Not taken: {error.message}")
        return True


async def _ask_for_approval(client: "Client", run_id: str, step_id: str, wait: "Wait") -> bool:
    answer = ask(f"{step_id} asks: {wait.message} [y/n/later]")
    if answer not in YES + NO:
        return False
    send = client.approve if answer in YES else client.reject
    await send(run_id, step_id, approval_id=wait.id, view=BASIC_VIEW)
    return True


async def _ask_for_value(client: "Client", run_id: str, step_id: str, wait: "Wait") -> bool:
    while text := read_line(
        f"{step_id} asks: {wait.message} [{describe_answer(wait.schema)}; Enter for later]"
    ):
        try:
            value = read_answer(text, wait.schema or _ANY_ANSWER, "the answer")
            await client.answer(run_id, step_id, value, question_id=wait.id, view=BASIC_VIEW)
        except ParameterError as error:
            note(error.message)
        else:
            return True
    return False
