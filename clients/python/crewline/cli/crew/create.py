"""`crewline create`."""

import re
import shlex
import shutil
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, Yes, client_command, group
from crewline.cli._follow import conclude, withheld_consent
from crewline.cli.output import drawings
from crewline.cli.output.terminal import columns, duration, note
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, Job, Run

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
    from crewline.protocol import limits, sqldump

    request = " ".join(sentence or ()).strip()
    if sum(map(bool, (request, spec, schema))) != 1:
        raise ParameterInvalid(
            "give either a sentence or --spec FILE or --schema FILE.sql",
            suggested_fix='For example: crewline create "Create a CRM with customers, products and orders"',
        )
    if schema:
        source = {"sql": sqldump.outline(sqldump.read(schema)), "sql_name": str(schema)}
    elif spec:
        source = {"spec": textfiles.read(spec, limits.YAML_BYTES), "spec_name": str(spec)}
    else:
        source = {"request": request}
    job = Job(
        "create", {**source, "name": name, "team_size": team_size, "mode": mode}, token_budget=token_budget
    )
    return await create_project(client, job, out, yes=yes, detach=detach, as_json=as_json)


async def create_project(
    client: "Client", job: "Job", out: Path | None, *, yes: bool, detach: bool, as_json: bool
) -> Exit:
    from crewline.client import check_destination

    if out:
        check_destination(out)
    plan = await client.plan(job)
    folder = out or Path(re.sub(r"\W+", "-", plan.preview["name"].lower()).strip("-")[:60] or "project")
    if not detach:
        check_destination(folder)
    note(f"Plan: create {plan.preview['name']}" + ("" if detach else f" in {folder}"))
    note(drawings.plan_steps(plan))
    note(account(plan.preview))
    if (code := withheld_consent(plan, yes=yes, as_json=as_json)) is not None:
        return code
    run = await client.start(job)
    if detach:
        note(f"When it has ended: crewline runs files {run.run_id} --out {shlex.quote(str(folder))}")
    return await conclude(
        client, run, as_json=as_json, detach=detach, out=folder, summary=lambda run: _summary(run, folder)
    )


def account(design: dict[str, Any], first: str = "To build") -> str:
    parts = {first: design["built"], "Assumed": design["assumed"], "Not built": design["not_built"]}
    return "\n".join(
        f"{title}:\n" + "\n".join(f"  - {x}" for x in lines) for title, lines in parts.items() if lines
    )


def _summary(run: "Run", folder: Path) -> str:
    design, plan, build, tests = (run.result[key] for key in ("design", "plan", "build", "tests"))
    days = f"{plan['realistic_days']} days by hand ({plan['optimistic_days']} to {plan['pessimistic_days']})"
    rows = [
        ("Agents", ", ".join(dict.fromkeys(step.agent for step in run.steps))),
        ("Time", duration(run.seconds)),
        ("Tokens", str(run.tokens_used)),
        ("Tables", str(build["tables"])),
        ("Endpoints", str(build["endpoints"])),
        ("Lines of code", f"{build['lines_of_code']:,}"),
        (
            "Tests",
            f"{tests['tests_passed']} passed, {tests['tests_failed']} failed, {tests['tests_skipped']} skipped",
        ),
        ("Coverage", "not measured" if tests["coverage"] is None else f"{tests['coverage']}%"),
        ("Estimate", f"{plan['size_class']}, {days}"),
    ]
    start = f"cd {shlex.quote(str(folder / build['path']))} && {_runnable(build['start_command'])}"
    # The plan could not say what a model would design. What it left out is among the gaps.
    built = f"\n{account(design | {'not_built': []}, 'Built')}\n" if design.get("model") else ""
    return f"{built}\nCreated {design['name']} in {folder}\n{columns(rows, '  ')}\n\nStart it:\n  {start}\n"


def _runnable(command: str) -> str:
    """uv comes with Crewline, whose own programs need not be on the path."""
    program, _, arguments = command.partition(" ")
    own = None if shutil.which(program) else shutil.which(program, path=sysconfig.get_path("scripts"))
    return f"{shlex.quote(own)} {arguments}" if own else command
