"""The commands that start a run: `run` and `call`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, client_command, group
from crewline.cli._reading import reply_view
from crewline.cli._report import (
    finish_job,
)
from crewline.cli.output import drawings
from crewline.cli.output.terminal import print_json, say
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client

app = group()


@app.command()
@client_command
async def run(
    client: "Client",
    workflow: Annotated[str, typer.Argument(help="A workflow file, or the name of a known workflow.")],
    parameters: _inputs.Parameters = None,
    parameter_file: _inputs.ParameterFile = None,
    files: _inputs.Files = None,
    out: _inputs.Out = None,
    session: _inputs.Session = "",
    context: _inputs.Context = None,
    labels: _inputs.Labels = None,
    priority: _inputs.Priority = "medium",
    request_id: _inputs.RequestId = "",
    token_budget: _inputs.TokenBudget = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check it and show the plan, but run nothing.")
    ] = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Run a workflow."""
    from crewline.client import Job

    _inputs.check_out(out, detach)
    job = Job(
        Path(workflow) if "/" in workflow or "." in workflow else workflow,
        _inputs.json_object(parameter_file),
        text_parameters=_inputs.pairs(parameters),
        context=_inputs.context_values(context),
        session=session,
        labels=_inputs.labels(labels),
        token_budget=token_budget,
        priority=priority,
        files=await _inputs.upload(client, files),
    )
    if dry_run:
        plan = await client.plan(job)
        print_json({"run_id": None, "plan": plan}) if as_json else say(drawings.plan_in_full(plan))
        return Exit.DONE
    started = await client.start(job, request_id=request_id, view=reply_view(as_json=as_json, detach=detach))
    return await finish_job(client, started, as_json=as_json, detach=detach, out=out)


@app.command()
@client_command
async def call(
    client: "Client",
    skill: Annotated[str, typer.Argument(metavar="AGENT/SKILL", help="See `crewline agents list`.")],
    parameters: _inputs.Parameters = None,
    parameter_file: _inputs.ParameterFile = None,
    files: _inputs.Files = None,
    out: _inputs.Out = None,
    session: _inputs.Session = "",
    context: _inputs.Context = None,
    labels: _inputs.Labels = None,
    priority: _inputs.Priority = "medium",
    request_id: _inputs.RequestId = "",
    token_budget: _inputs.TokenBudget = None,
    timeout: _inputs.Timeout = "300s",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Run one skill."""
    from crewline.client import Job

    _inputs.check_out(out, detach)
    if "/" not in skill:
        raise ParameterInvalid(
            f"{skill!r} is not AGENT/SKILL", suggested_fix="`crewline agents list` shows them."
        )
    job = Job(
        skill,
        _inputs.json_object(parameter_file),
        text_parameters=_inputs.pairs(parameters),
        context=_inputs.context_values(context),
        session=session,
        labels=_inputs.labels(labels),
        token_budget=token_budget,
        priority=priority,
        timeout=_inputs.seconds(timeout, "--timeout"),
        files=await _inputs.upload(client, files),
    )
    started = await client.start(job, request_id=request_id, view=reply_view(as_json=as_json, detach=detach))
    return await finish_job(client, started, as_json=as_json, detach=detach, out=out)
