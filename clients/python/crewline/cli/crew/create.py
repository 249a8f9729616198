"""`crewline create`."""

import re
import shlex
import shutil
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, Yes, client_command, group
from crewline.cli._reading import reply_view
from crewline.cli._report import (
    await_run,
    report_detached,
    report_summary,
)
from crewline.cli.crew._correction import agree_on, show_understood
from crewline.cli.crew._links import with_agreed_links
from crewline.cli.output import drawings
from crewline.cli.output.summaries import show_summary
from crewline.cli.output.terminal import columns, duration, note, say
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, Job, Plan, Run

app = group()


@app.command()
@client_command
async def create(
    client: "Client",
    sentence: Annotated[
        list[str] | None, typer.Argument(help="What to build, in English or Russian.")
    ] = None,
    spec: Annotated[Path | None, typer.Option(metavar="FILE", help="A spec, in place of a sentence.")] = None,
    schema: Annotated[
        Path | None,
        typer.Option(metavar="FILE.sql", help="A SQLite, PostgreSQL or MySQL dump, in place of a sentence."),
    ] = None,
    link: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TABLE.COLUMN", help="Link a relation that the schema has by name only, or `all`."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new or empty folder. [default: the project's name]")
    ] = None,
    name: Annotated[str, typer.Option(help="The project's name, if not the one in the request.")] = "",
    team_size: Annotated[int, typer.Option(min=1, help="People on the team, for the estimate.")] = 1,
    mode: Annotated[
        Literal["agile", "waterfall"], typer.Option(help="How the roadmap is laid out.")
    ] = "agile",
    token_budget: _inputs.TokenBudget = None,
    yes: Yes = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Turn a request into a tested, documented project."""
    from crewline.client import Job
    from crewline.files import textfiles
    from crewline.protocol import limits

    request = " ".join(sentence or ()).strip()
    if sum(map(bool, (request, spec, schema))) != 1:
        raise ParameterInvalid(
            "give either a sentence or --spec FILE or --schema FILE.sql",
            suggested_fix='For example: crewline create "Create a CRM with customers, products and orders"',
        )
    if schema:
        source = sql_source(schema)
    elif spec:
        source = {"spec": textfiles.read(spec, limits.YAML_BYTES), "spec_name": str(spec)}
    else:
        source = {"request": request}
    job = Job(
        "create",
        {**source, "links": link or [], "name": name, "team_size": team_size, "mode": mode},
        token_budget=token_budget,
    )
    return await create_project(client, job, out, yes=yes, detach=detach, as_json=as_json)


def sql_source(file: Path) -> dict[str, str]:
    """The workflow's inputs for a dump. Its rows are not sent."""
    from crewline.protocol import sqldump

    return {"sql": sqldump.outline(sqldump.read(file)), "sql_name": str(file)}


async def create_project(
    client: "Client", job: "Job", out: Path | None, *, yes: bool, detach: bool, as_json: bool
) -> Exit:
    from crewline.client import check_destination

    if out:
        check_destination(out)
    plan = await client.plan(job)
    if not yes and (linked := with_agreed_links(job, plan)):
        job, plan = linked, await client.plan(linked)
    job, plan, code = await agree_on(
        client, job, plan, lambda shown: _show_plan(shown, out, detach=detach), yes=yes, as_json=as_json
    )
    if code is not None:
        return code
    folder = _folder(plan, out)
    run = await client.start(job, view=reply_view(as_json=as_json, detach=detach))
    if detach:
        note(f"When it has ended: crewline runs files {run.run_id} --out {shlex.quote(str(folder))}")
        return report_detached(run, as_json=as_json)
    run = await await_run(client, run, out=folder)
    code = await report_summary(client, run, as_json=as_json, offer_files=run.state != "COMPLETED")
    if run.state == "COMPLETED":
        (note if as_json else say)(_how_to_start(run, folder))
    return code


def _folder(plan: "Plan", out: Path | None) -> Path:
    return out or Path(re.sub(r"\W+", "-", plan.preview["name"].lower()).strip("-")[:60] or "project")


def _show_plan(plan: "Plan", out: Path | None, *, detach: bool) -> None:
    from crewline.client import check_destination

    folder = _folder(plan, out)
    if not detach:
        check_destination(folder)
    note(f"Plan: create {plan.preview['name']}" + ("" if detach else f" in {folder}"))
    note(drawings.plan_steps(plan))
    parts = {"To build": "built", "Assumed": "assumed", "Not built": "not_built"}
    show_summary(
        [{"title": title, "items": plan.preview[key]} for title, key in parts.items()], to_stderr=True
    )
    show_understood(plan)


def _how_to_start(run: "Run", folder: Path) -> str:
    """What only this command knows: where the project was saved, and how to start it on this machine."""
    rows = [
        ("Agents", ", ".join(dict.fromkeys(step.agent for step in run.steps))),
        ("Time", duration(run.seconds)),
        ("Tokens", str(run.tokens_used)),
    ]
    return f"\nSaved in {folder}:\n{columns(rows, '  ')}\n\nStart it:\n  {start_command(run, folder)}\n"


def start_command(run: "Run", folder: Path) -> str:
    build = run.result["build"]
    return f"cd {shlex.quote(str(folder / build['path']))} && {_runnable(build['start_command'])}"


def _runnable(command: str) -> str:
    """uv comes with Crewline, whose own programs need not be on the path."""
    program, _, arguments = command.partition(" ")
    own = None if shutil.which(program) else shutil.which(program, path=sysconfig.get_path("scripts"))
    return f"{shlex.quote(own)} {arguments}" if own else command
