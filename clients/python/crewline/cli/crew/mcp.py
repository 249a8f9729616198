"""`crewline mcp`."""

from typing import Annotated

import typer

from crewline.cli._command import command, group
from crewline.cli.output.terminal import has_person, note

app = group()


@app.command()
@command
async def mcp(
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Offer only these workflows and skills, such as 'billing/*'. Repeat it for more.",
        ),
    ] = None,
) -> None:
    """Serve workflows, skills and the crew's jobs to an assistant, as MCP tools on stdio."""
    from crewline.cli.crew.mcp_tools import CREW_TOOLS
    from crewline.config.settings import Settings
    from crewline.gateway.mcp.transports import serve_stdio

    if has_person():
        note(
            "This speaks MCP on stdin and stdout, and is meant to be started by an assistant. Ctrl-D ends it."
        )
    await serve_stdio(Settings.load(), only or [], CREW_TOOLS)
