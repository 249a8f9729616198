"""`crewline fix`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Exit, client_command, group
from crewline.cli._reading import BASIC_VIEW
from crewline.cli._report import (
    await_run,
    input_was_refused,
    report_summary,
)
from crewline.cli.crew import applying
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
    run = await await_run(client, await client.start(Job("fix", files=files), view=BASIC_VIEW))
    code = await report_summary(client, run, as_json=as_json)
    if run.state == "PAUSED":
        note(f"Once it has completed: crewline runs files {run.run_id} --out DIR")
    if run.state != "COMPLETED":
        note(f"{path} is unchanged.")
        return Exit.BAD_INPUT if input_was_refused(run) else code
    return await applying.offer(client, path, files, run, yes=yes) or code
