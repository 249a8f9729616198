"""`crewline secrets`."""

from pathlib import Path
from typing import Annotated

import typer

from crewline.cli._command import AsJson, command, group
from crewline.cli.output.terminal import print_json, say
from crewline.protocol.errors import ParameterInvalid

app = group()


@app.command()
@command
async def secrets(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where they are kept.")],
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An agent of your own. Repeat it for more.")
    ] = None,
    host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A further name or IP address by which clients reach the orchestrator."
        ),
    ] = None,
    gateway_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further name or IP address by which people reach the gateway."),
    ] = None,
    renew: Annotated[bool, typer.Option("--renew", help="Renew every certificate now.")] = False,
    group_reads: Annotated[
        bool, typer.Option("--group-reads", help="Let the files' group read those that services mount.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the certificates, tokens and passwords that a deployment lacks, and renew those near their end."""
    from crewline.deployment.secrets import provide

    if folder.exists() and not folder.is_dir():
        raise ParameterInvalid(f"{folder} is not a folder")
    done = provide(
        folder,
        agent or (),
        host or (),
        gateway_hosts=gateway_host or (),
        renew=renew,
        group_reads=group_reads,
    )
    if as_json:
        written = [file.relative_to(folder).as_posix() for file in done.written]
        print_json({"agents": done.agents, "written": written, "expires": done.expires.isoformat()})
    else:
        changes = f"Files written: {len(done.written)}." if done.written else "Nothing had to change."
        say(
            f"{changes} The certificates in {folder} last until {done.expires:%Y-%m-%d}; run this again before then."
        )
