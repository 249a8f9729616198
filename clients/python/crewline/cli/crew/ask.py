"""`crewline ask`."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, Yes, client_command, group
from crewline.cli._consent import exit_unless_agreed
from crewline.cli._reading import reply_view
from crewline.cli._report import (
    finish_job,
)
from crewline.cli.crew.create import create_project
from crewline.cli.crew.drafts import draft_and_run
from crewline.cli.output import drawings
from crewline.cli.output.terminal import note, print_json

if TYPE_CHECKING:
    from crewline.client import Client, Match

app = group()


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

    _inputs.check_out(out, detach)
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
    if (code := exit_unless_agreed(plan, yes=yes, as_json=as_json)) is not None:
        return code
    run = await client.start(job, view=reply_view(as_json=as_json, detach=detach))
    return await finish_job(client, run, as_json=as_json, detach=detach, out=out)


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
