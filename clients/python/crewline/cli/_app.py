"""The tree of commands."""

import io
import os
import pkgutil
import sys
from typing import Annotated

import typer

from crewline.cli._command import Exit, group
from crewline.cli.output.terminal import note

# Where each command is defined, as "module:attribute" below crewline.cli, in the order of `--help`.
_COMMANDS = {
    "crew.create:app": ["create"],
    "crew.change:app": ["change"],
    "crew.test:app": ["test"],
    "crew.fix:app": ["fix"],
    "crew.review:app": ["review", "diagnose"],
    "crew.deploy:app": ["deploy", "apps"],
    "crew.ask:app": ["ask"],
    "platform.init:app": ["init"],
    "platform.jobs:app": ["run", "call"],
    "platform.console:app": ["console"],
    "crew.mcp:app": ["mcp"],
    "platform.stack:app": ["up", "down", "status", "token"],
    "platform.secrets:app": ["secrets"],
}
# Likewise, where the attribute is a group that goes under one name.
_GROUPS = {
    "platform.runs:app": "runs",
    "platform.schedules:app": "schedules",
    "platform.sessions:app": "sessions",
    "platform.catalogue:agents": "agents",
    "platform.catalogue:workflows": "workflows",
    "platform.stack:serve": "serve",
}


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


def build_app(command: str = "") -> typer.Typer:
    """Only the part of the tree that holds `command`, or the whole tree if that is not a command's name."""
    app = group(
        "A crew of gRPC agents under one durable orchestrator.\n\n"
        "Exit codes: 0 done; 1 the run failed or was cancelled, or a check found faults; "
        "2 bad usage or input; 3 done with gaps; "
        "4 orchestrator unreachable; 5 waiting for a person."
    )
    app.callback()(_options)
    places = _COMMANDS | {place: [name] for place, name in _GROUPS.items()}
    for place in [place for place, names in places.items() if command in names] or places:
        app.add_typer(pkgutil.resolve_name(f"crewline.cli.{place}"), name=_GROUPS.get(place))
    return app


def run() -> None:
    # gRPC's core would print lines such as "Got goaway" among the progress.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale.
    for argument in sys.argv[1:]:
        if argument.encode(errors="replace").decode() != argument:
            note(f"Error: the argument {argument!a} is not UTF-8 text")
            sys.exit(Exit.BAD_INPUT)
    build_app(*sys.argv[1:2])(prog_name="crewline")
