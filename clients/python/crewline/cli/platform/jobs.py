"""The commands that start a run: `run`, `call` and `ask`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, Yes, client_command, group
from crewline.cli._follow import conclude, withheld_consent
from crewline.cli.crew.create import create_project
from crewline.cli.crew.drafts import draft_and_run
from crewline.cli.output import drawings
from crewline.cli.output.terminal import note, print_json, say
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, Match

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

    _check_out(out, detach)
    job = Job(
        Path(workflow) if "/" in workflow or "." in workflow else workflow,
        _inputs.json_object(parameter_file),
        text_parameters=_inputs.pairs(parameters),
        context=_inputs.context_values(context),
        session=session,
        token_budget=token_budget,
        priority=priority,
        files=await _inputs.upload(client, files),
    )
    if dry_run:
        plan = await client.plan(job)
        print_json({"run_id": None, "plan": plan}) if as_json else say(drawings.plan_in_full(plan))
        return Exit.DONE
    return await conclude(
        client, await client.start(job, request_id=request_id), as_json=as_json, detach=detach, out=out
    )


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
    priority: _inputs.Priority = "medium",
    request_id: _inputs.RequestId = "",
    token_budget: _inputs.TokenBudget = None,
    timeout: _inputs.Timeout = "300s",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Run one skill."""
    from crewline.client import Job

    _check_out(out, detach)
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
        token_budget=token_budget,
        priority=priority,
        timeout=_inputs.seconds(timeout, "--timeout"),
        files=await _inputs.upload(client, files),
    )
    return await conclude(
        client, await client.start(job, request_id=request_id), as_json=as_json, detach=detach, out=out
    )


@app.command()
@client_command
async def ask(
    client: "Client",
    sentence: Annotated[list[str], typer.Argument(help="What you want done.")],
    parameters: _inputs.Parameters = None,
    files: _inputs.Files = None,
    out: _inputs.Out = None,
    session: _inputs.Session = "",
    context: _inputs.Context = None,
    token_budget: _inputs.TokenBudget = None,
    yes: Yes = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Find the workflow or skill that a sentence asks for, show the plan, and run it."""
    from crewline.client import Job

    _check_out(out, detach)
    found = await client.match(" ".join(sentence))
    if found.drafting_skill and not found.certain:
        given = "".join(f"\n{key} = {value}" for key, value in _inputs.pairs(parameters).items())
        drafting = Job(
            found.drafting_skill,
            {"request": " ".join(sentence) + given, "has_files": files is not None},
            context=_inputs.context_values(context),
            session=session,
            token_budget=token_budget,
            timeout=1200,
        )
        uploaded = await _inputs.upload(client, files)
        return await draft_and_run(client, drafting, uploaded, out, yes=yes, detach=detach, as_json=as_json)
    if not found.certain:
        return _list_candidates(found, as_json)
    job = found.candidates[0].job
    job = replace(
        job,
        text_parameters={**job.text_parameters, **_inputs.pairs(parameters)},
        context=_inputs.context_values(context),
        session=session,
        token_budget=token_budget,
        files=await _inputs.upload(client, files),
    )
    if job.target == "create":
        return await create_project(client, job, out, yes=yes, detach=detach, as_json=as_json)
    plan = await client.plan(job)
    note(drawings.plan_in_full(plan))
    if (code := withheld_consent(plan, yes=yes, as_json=as_json)) is not None:
        return code
    return await conclude(client, await client.start(job), as_json=as_json, detach=detach, out=out)


def _check_out(out: Path | None, detach: bool) -> None:
    from crewline.client import check_destination

    if out and detach:
        raise ParameterInvalid(
            "--out needs the command to wait", suggested_fix="Use `crewline runs files` later."
        )
    if out:
        check_destination(out)


def _list_candidates(found: "Match", as_json: bool) -> Exit:
    candidates = []
    for candidate in found.candidates:
        target = str(candidate.job.target)
        options = [
            x for key, value in candidate.job.text_parameters.items() for x in ("-p", f"{key}={value}")
        ]
        command = shlex.join(["crewline", "call" if "/" in target else "run", target, *options])
        candidates.append(
            {"command": command, "description": candidate.description, "unused_words": candidate.unused_words}
        )
    note(
        "Nothing was run: "
        + ("it is not clear which is meant." if candidates else "nothing fits that sentence.")
    )
    for item in candidates:
        unused = f" (does not explain: {' '.join(item['unused_words'])})" if item["unused_words"] else ""
        note(f"  {item['command']}\n      {item['description']}{unused}")
    note("`crewline workflows list` and `crewline agents list` show all that can be run.")
    if as_json:
        print_json({"run_id": None, "candidates": candidates})
    return Exit.BAD_INPUT
