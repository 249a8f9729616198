"""`crewline runs show`: a run as a whole, or one of its steps in full."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, client_command, group
from crewline.cli._reading import FULL_VIEW, PARAMETERS_VIEW, STEPS_VIEW, asking, read_steps, with_results
from crewline.cli.output import drawings, next_commands
from crewline.cli.output.fan_outs import MAX_ITEMS_SHOWN
from crewline.cli.output.summaries import show_summary
from crewline.cli.output.terminal import print_json, say, to_json
from crewline.protocol.errors import CrewlineError, NotFound, ParameterInvalid, suggest
from crewline.protocol.summaries import summary_of

if TYPE_CHECKING:
    from crewline.client import Client, Run, Step

app = group()

_MAX_STEPS_WITH_PARAMETERS = 50
_MAX_PARAMETERS_A_STEP = 20


@app.command()
@client_command
async def show(
    client: "Client",
    run_id: _inputs.RunId,
    step_id: Annotated[
        str,
        typer.Argument(metavar="STEP", help="Show this step alone, with its whole parameters and result."),
    ] = "",
    mermaid: Annotated[
        bool, typer.Option("--mermaid", help="Print the plan as a Mermaid flowchart.")
    ] = False,
    results: Annotated[
        bool,
        typer.Option(help="Include the run's result, the steps' parameters and, with --json, their results."),
    ] = True,
    items: Annotated[bool, typer.Option("--items", help="Draw every item of a large `for_each`.")] = False,
    as_json: AsJson = False,
) -> None:
    """Draw a run's steps and nested calls, with their parameters, their timings and what they wait for."""
    if step_id and mermaid:
        raise ParameterInvalid("--mermaid draws a whole run, so it takes no step")
    run = await client.get(run_id, view=STEPS_VIEW)
    if not results:
        run = replace(run, result=None, summary=summary_of(run))
    if step_id:
        step = await _read_step(client, run, step_id, with_result=results)
        print_json(step) if as_json else _describe_step(step)
    elif as_json:
        print_json(await with_results(client, run) if results else run)
    elif mermaid:
        say(drawings.mermaid([(x.id, drawings.action(x), x.needs) for x in run.steps if not x.parent_id]))
    else:
        await _describe(client, run, all_items=items, with_parameters=results)


async def _describe(client: "Client", run: "Run", *, all_items: bool, with_parameters: bool) -> None:
    say(drawings.run_facts(run))
    waiting = await asking(client, run, len(run.steps) if all_items else MAX_ITEMS_SHOWN)
    at_stake = {step.id: step for step in waiting if step.parameters}
    rows = drawings.step_rows(run, all_items=all_items)
    if with_parameters:
        step_ids = [step.id for step, _ in rows if step.agent and step.id not in at_stake]
        await _show_parameters(
            client, run, step_ids, len(step_ids) if all_items else _MAX_STEPS_WITH_PARAMETERS
        )
    say(drawings.step_table(rows))
    for step in at_stake.values():
        say(drawings.step_parameters(step))
    for gap in run.gaps:
        say(f"Gap: {gap}")
    if run.error:
        _describe_error(run.error)
    if run.owed_undos:
        say(drawings.owed_undos(run))
    if run.result is not None:
        say(f"Result: {to_json(run.result, indent=2)}")
    show_summary(summary_of(run))


async def _show_parameters(client: "Client", run: "Run", step_ids: list[str], limit: int) -> None:
    shown, is_cut = {}, len(step_ids) > limit
    async for step in read_steps(client, run.run_id, step_ids[:limit], PARAMETERS_VIEW):
        if not step.parameters:
            continue
        is_cut = is_cut or not drawings.fit_whole(step.parameters, _MAX_PARAMETERS_A_STEP)
        # Those of a single call are the run's inputs, which are shown above.
        if step.parent_id or "/" not in run.workflow or step.parameters != run.inputs:
            shown[step.id] = drawings.step_parameters(step, _MAX_PARAMETERS_A_STEP)
    for step_id in filter(shown.__contains__, step_ids):
        say(shown[step_id])
    if is_cut:
        say(f"See a step's whole parameters with: {next_commands.for_showing(run.run_id, 'STEP')}")


async def _read_step(client: "Client", run: "Run", step_id: str, *, with_result: bool) -> "Step":
    known = [step.id for step in run.steps]
    wanted = [step_id] if step_id in known else []
    view = FULL_VIEW if with_result else PARAMETERS_VIEW
    if found := [step async for step in read_steps(client, run.run_id, wanted, view)]:
        return found[0]
    raise NotFound(f"the run {run.run_id} has no step {step_id!r}{suggest(step_id, known)}")


def _describe_step(step: "Step") -> None:
    say(drawings.step_table([(step, drawings.step_cells(step, step.id))]))
    if step.parameters is not None:
        say(f"Parameters: {to_json(step.parameters, indent=2)}")
    if step.error:
        _describe_error(step.error)
    if step.result is not None:
        say(f"Result: {to_json(step.result, indent=2)}")


def _describe_error(error: CrewlineError) -> None:
    place = error.location and f"Raised at {error.location}"
    lines = (error.traceback, f"Error: {error.code}: {error.message}", place, error.suggested_fix)
    say("\n".join(filter(None, lines)))
