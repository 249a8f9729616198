"""`crewline mcp`."""

import signal
from fnmatch import fnmatchcase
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
    from crewline.cli.crew.mcp_files import files_of
    from crewline.cli.crew.mcp_tools import CREW_TOOLS
    from crewline.config.settings import Settings
    from crewline.config.variables import exports_spans
    from crewline.gateway.mcp.transports import serve_stdio
    from crewline.transport import telemetry

    # A thread reads stdin, and Python's own handling of Ctrl-C would wait for it to get a line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if has_person():
        note(
            "This speaks MCP on stdin and stdout, and is meant to be started by an assistant. Ctrl-D ends it."
        )
    if exports_spans():
        telemetry.start_tracing("crewline-mcp", command=True)
    patterns = only or []
    # A pattern may name one of the crew's jobs by its tool.
    jobs = [x for x in CREW_TOOLS if any(fnmatchcase(x.name, pattern) for pattern in patterns)]
    targets = [target for x in jobs for target in x.targets]
    await serve_stdio(Settings.load(), [*patterns, *targets], CREW_TOOLS, files_of)
