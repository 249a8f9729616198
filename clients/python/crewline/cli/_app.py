"""The tree of commands."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from crewline.cli._command import Exit, group
from crewline.cli.crew import ask, change, create, deploy, fix, mcp, review, test
from crewline.cli.output.terminal import note
from crewline.cli.platform import catalogue, console, init, jobs, runs, schedules, secrets, sessions, stack


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"crewline {version('crewline')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app = group(
    "A crew of gRPC agents under one durable orchestrator.\n\n"
    "Exit codes: 0 done; 1 the run failed or was cancelled, or a check found faults; "
    "2 bad usage or input; 3 done with gaps; "
    "4 orchestrator unreachable; 5 waiting for a person."
)
app.callback()(_options)
for _commands in (
    create.app,
    change.app,
    test.app,
    fix.app,
    review.app,
    deploy.app,
    ask.app,
    init.app,
    jobs.app,
    console.app,
    mcp.app,
    stack.app,
    secrets.app,
):
    app.add_typer(_commands)
app.add_typer(runs.app, name="runs")
app.add_typer(schedules.app, name="schedules")
app.add_typer(sessions.app, name="sessions")
app.add_typer(catalogue.agents, name="agents")
app.add_typer(catalogue.workflows, name="workflows")
app.add_typer(stack.serve, name="serve")


def main() -> None:
    # gRPC's core would print lines such as "Got goaway" among the progress.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale.
    for argument in sys.argv[1:]:
        if argument.encode(errors="replace").decode() != argument:
            note(f"Error: the argument {argument!a} is not UTF-8 text")
            sys.exit(Exit.BAD_INPUT)
    # Looking for garbage among new modules, and again at the exit, would take a seventh of a quick command.
    gc.set_threshold(50_000)
    try:
        app(prog_name="crewline")
    finally:
        gc.freeze()
