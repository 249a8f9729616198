"""The commands of `crewline runs` that change a run."""

import hashlib
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, client_command, group
from crewline.cli._reading import BASIC_VIEW, STEPS_VIEW, reply_view
from crewline.cli._report import await_run, finish_job, report_detached, report_summary
from crewline.cli.output.terminal import print_json, say

if TYPE_CHECKING:
    from crewline.client import Client, Run

app = group()

_Comment = Annotated[str, typer.Option(help="The reason, kept in the run's events.")]
_ThisEnvironment = Annotated[
    bool, typer.Option("--this-environment", help="Go on with this shell's variables, and not the run's own.")
]


@app.command()
@client_command
async def pause(
    client: "Client", run_id: _inputs.RunId, request_id: _inputs.CommandId = "", as_json: AsJson = False
) -> None:
    """Start nothing more. A step under way goes on to its end, next checkpoint or next nested call."""
    run = await client.pause(run_id, request_id=request_id, view=reply_view(as_json=as_json, detach=True))
    print_json(run) if as_json else say(f"Paused. Go on with: crewline runs resume {run_id}")


@app.command()
@client_command
async def resume(
    client: "Client",
    run_id: _inputs.RunId,
    token_budget: _inputs.TokenBudget = None,
    this_environment: _ThisEnvironment = False,
    request_id: _inputs.CommandId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Go on with a paused run."""
    after = await last_event(client, run_id)
    run = await client.resume(
        run_id,
        token_budget=token_budget,
        this_environment=this_environment,
        request_id=request_id,
        view=reply_view(as_json=as_json, detach=detach),
    )
    return await follow_on(client, run, after, as_json=as_json, detach=detach)


@app.command()
@client_command
async def cancel(
    client: "Client",
    run_id: _inputs.RunId,
    request_id: _inputs.CommandId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Stop a run and undo its finished steps. Exits 0 once that is done, and 3 if an undo failed."""
    after = await last_event(client, run_id)
    run = await client.cancel(run_id, request_id=request_id, view=reply_view(as_json=as_json, detach=detach))
    return await _follow_undos(client, run, after, as_json=as_json, detach=detach)


@app.command()
@client_command
async def undo(
    client: "Client",
    run_id: _inputs.RunId,
    this_environment: _ThisEnvironment = False,
    request_id: _inputs.CommandId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Try again the undos that a failed or cancelled run still owes. Exits 3 if one fails again."""
    after = await last_event(client, run_id)
    run = await client.undo(
        run_id,
        this_environment=this_environment,
        request_id=request_id,
        view=reply_view(as_json=as_json, detach=detach),
    )
    return await _follow_undos(client, run, after, as_json=as_json, detach=detach)


@app.command()
@client_command
async def approve(
    client: "Client",
    run_id: _inputs.RunId,
    step_id: _inputs.StepId,
    comment: _Comment = "",
    question: _inputs.QuestionId = "",
    request_id: _inputs.CommandId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Agree to a step's question."""
    after = await last_event(client, run_id)
    asked = await _identify_question(client, run_id, step_id, question)
    view = reply_view(as_json=as_json, detach=detach)
    run = await client.approve(run_id, step_id, comment, request_id=request_id, view=view, **asked)
    return await follow_on(client, run, after, as_json=as_json, detach=detach)


@app.command()
@client_command
async def reject(
    client: "Client",
    run_id: _inputs.RunId,
    step_id: _inputs.StepId,
    comment: _Comment = "",
    question: _inputs.QuestionId = "",
    request_id: _inputs.CommandId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Refuse a step's question, which fails the step."""
    after = await last_event(client, run_id)
    asked = await _identify_question(client, run_id, step_id, question)
    view = reply_view(as_json=as_json, detach=detach)
    run = await client.reject(run_id, step_id, comment, request_id=request_id, view=view, **asked)
    return await follow_on(client, run, after, as_json=as_json, detach=detach)


@app.command()
@client_command
async def retry(
    client: "Client",
    run_id: _inputs.RunId,
    parameters: _inputs.Parameters = None,
    parameter_file: _inputs.ParameterFile = None,
    context: _inputs.Context = None,
    step: Annotated[
        str, typer.Option(metavar="ID", help="The parameters are this step's, not the run's.")
    ] = "",
    remove: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Leave out this parameter of the step, or take this input back to its default.",
        ),
    ] = None,
    this_environment: _ThisEnvironment = False,
    request_id: _inputs.CommandId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Run again what failed or was cancelled, keeping the run's finished work."""
    after = await last_event(client, run_id)
    run = await client.retry(
        run_id,
        _inputs.json_object(parameter_file),
        text_parameters=_inputs.pairs(parameters),
        context=_inputs.context_values(context),
        step_id=step,
        remove=remove or (),
        this_environment=this_environment,
        request_id=request_id,
        view=reply_view(as_json=as_json, detach=detach),
    )
    return await follow_on(client, run, after, as_json=as_json, detach=detach)


@app.command()
@client_command
async def fork(
    client: "Client",
    run_id: _inputs.RunId,
    from_step: Annotated[
        str, typer.Option("--from", metavar="STEP", help="It runs again, with all that need it.")
    ],
    parameters: _inputs.Parameters = None,
    parameter_file: _inputs.ParameterFile = None,
    context: _inputs.Context = None,
    out: _inputs.Out = None,
    request_id: _inputs.RequestId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Start a new run from a step of an ended one. The work that it keeps is never undone."""
    _inputs.check_out(out, detach)
    run = await client.fork(
        run_id,
        from_step,
        _inputs.json_object(parameter_file),
        text_parameters=_inputs.pairs(parameters),
        context=_inputs.context_values(context),
        request_id=request_id,
        view=reply_view(as_json=as_json, detach=detach),
    )
    return await finish_job(client, run, as_json=as_json, detach=detach, out=out)


async def last_event(client: "Client", run_id: str) -> int:
    return (await client.get(run_id, view=BASIC_VIEW)).last_sequence


async def _identify_question(client: "Client", run_id: str, step_id: str, given: str) -> dict[str, Any]:
    """`--question` takes the id of the step's wait, or the first 8 hex digits of the question's SHA-256."""
    if len(given) == 8:
        async for step in client.steps(run_id, view=STEPS_VIEW):
            if step.id == step_id and hashlib.sha256(step.approval.encode()).hexdigest().startswith(given):
                return {"question": step.approval}
    return {"approval_id": given}


async def follow_on(client: "Client", run: "Run", after: int, *, as_json: bool, detach: bool) -> Exit:
    if detach:
        return report_detached(run, as_json=as_json)
    run = await await_run(client, run, after=after)
    return await report_summary(client, run, as_json=as_json, hints=True, offer_files=True)


async def _follow_undos(client: "Client", run: "Run", after: int, *, as_json: bool, detach: bool) -> Exit:
    """The run was asked to end failed or cancelled, so the exit code tells only of its undos."""
    if detach:
        return report_detached(run, as_json=as_json)
    run = await await_run(client, run, after=after)
    code = await report_summary(client, run, as_json=as_json, hints=True)
    if run.state not in ("FAILED", "CANCELLED"):
        return code
    return Exit.GAPS if run.owed_undos else Exit.DONE
