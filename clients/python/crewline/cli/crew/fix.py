"""`crewline fix`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Exit, client_command, group
from crewline.cli._follow import follow
from crewline.cli.crew import applying
from crewline.cli.crew.test import report_tests
from crewline.cli.output.terminal import note

if TYPE_CHECKING:
    from crewline.client import Client

app = group()


@app.command()
@client_command
async def fix(
    client: "Client",
    path: Annotated[
        Path, typer.Argument(help="The project's folder. It changes only if you accept the diff.")
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the diff without being asked.")] = False,
    as_json: AsJson = False,
) -> Exit:
    """Run a project's tests, and declare the packages that they turn out to lack."""
    from crewline.client import Job

    files = await _inputs.upload(client, path)
    run = await client.start(Job("fix", files=files))
    note(f"Run {run.run_id}")
    run = await follow(client, run.run_id)
    step = run.step("test")
    result, error = (step.result, step.error) if run.state.ended else (None, None)
    code = report_tests(run, result, error, as_json=as_json)
    if run.state == "PAUSED":
        note(f"Once it has completed: crewline runs files {run.run_id} --out DIR")
    if run.state != "COMPLETED":
        note(f"{path} is unchanged.")
        return code
    return await applying.offer(client, path, files, run, yes=yes) or code
