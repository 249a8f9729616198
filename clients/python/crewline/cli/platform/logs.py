"""`crewline runs logs`: the lines that a run's skills have logged."""

from contextlib import aclosing
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import client_command, group
from crewline.cli._reading import BASIC_VIEW
from crewline.cli.output.terminal import local_time, note, print_json, say

if TYPE_CHECKING:
    from crewline.client import Client, LogLine

app = group()


@app.command()
@client_command
async def logs(
    client: "Client",
    run_id: _inputs.RunId,
    step_id: Annotated[
        str, typer.Argument(metavar="STEP", help="Only this step, with its items and nested calls.")
    ] = "",
    level: Annotated[
        str,
        typer.Option(
            "--level", metavar="LEVEL", help="Only lines from this level up: info, warning or error."
        ),
    ] = "debug",
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until the run ends or is paused.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each line as one line of JSON.")] = False,
) -> None:
    """Print the lines that a run's skills have logged."""
    is_empty = True
    async with aclosing(client.logs(run_id, step_id, level=level, follow=follow)) as lines:
        async for line in lines:
            is_empty = False
            print_json(line) if as_json else say(_as_text(line))
    if follow:
        note(f"Run {run_id} is {(await client.get(run_id, view=BASIC_VIEW)).state}.")
    elif is_empty:
        note("No lines.")


def _as_text(line: "LogLine") -> str:
    """Further lines are indented, so that a message cannot pass for another step's."""
    first, _, rest = f"{line.message}\n{line.exception}".rstrip().partition("\n")
    source = f"{line.step_id or 'run'}  {line.logger}".rstrip().replace("\n", " ")
    heading = f"{local_time(line.time)}  {line.level.upper():<7}  {source}: {first}"
    return f"{heading}\n{indent(rest, '    ')}".rstrip()
