"""`crewline deploy`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, client_command, group
from crewline.cli._follow import approve_by_key
from crewline.cli._reading import STEPS_VIEW, reply_view
from crewline.cli._report import (
    await_run,
    report_detached,
    report_summary,
)
from crewline.cli.crew import apps
from crewline.cli.output.terminal import note
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client

app = group()
app.add_typer(apps.app, name="apps")

# Without it an app may start on its defaults, such as an empty database, and be healthy.
_ENV_FILES = {
    name: f"{name} is not deployed, since git ignores it. Give a local app its variables with --env."
    for name in (".env", "solution/mvp/.env")
}


def _text(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


@app.command()
@client_command
async def deploy(
    client: "Client",
    path: Annotated[Path, typer.Argument(help="The project's folder. It is copied, and never changed.")],
    name: Annotated[str | None, _text("TEXT", "The app's name, if not the project's.")] = None,
    target: Annotated[Literal["local", "command"] | None, typer.Option(help="Where it goes.")] = None,
    start: Annotated[str | None, _text("LINE", "local: the command that serves on $PORT.")] = None,
    release: Annotated[
        str | None, _text("LINE", "local: a command to run once before it starts, such as migrations.")
    ] = None,
    port: Annotated[int | None, _text("NUMBER", "local: the port of the app's address.")] = None,
    env: Annotated[
        list[str] | None, _text("NAME=VALUE", "local: a variable, kept for later releases.")
    ] = None,
    command: Annotated[str | None, _text("LINE", "Deploy with this command of your own.")] = None,
    undo: Annotated[str | None, _text("LINE", "The command that takes such a release back.")] = None,
    health: Annotated[
        list[str] | None, _text("PLACE", "What to check: a path, or with --command a whole address.")
    ] = None,
    wait: Annotated[str | None, _text("TIME", "How long it may take to become healthy.")] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Approve the commands given with --command and --undo.")
    ] = False,
    timeout: _inputs.Timeout = "30m",
    request_id: _inputs.RequestId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Test, build, release and verify a project. A release that is not healthy is taken back.

    Options win over [tool.crewline.deploy] in its pyproject.toml, and that over its Procfile.
    """
    from crewline.client import Job
    from crewline.config import variables

    if start and "$" not in start and start.rstrip().endswith((":", "=", "--port", "-p")):
        raise ParameterInvalid(
            "--start ends where its port should be", suggested_fix="Put it in single quotes to keep $PORT."
        )
    given = {
        "name": name,
        "target": target,
        "start": start,
        "release": release,
        "port": port,
        "env": _inputs.pairs(env) or None,
        "command": command,
        "undo": undo,
        "health": health or None,
        "wait": _inputs.seconds(wait, "--wait") if wait else None,
        "source": str(path.resolve()),
        "caller_variables": None if os.environ.get("CREWLINE_ADDRESS") else variables.marks(os.environ),
    }
    job = Job(
        "deployer/deploy",
        {key: value for key, value in given.items() if value is not None},
        timeout=_inputs.seconds(timeout, "--timeout"),
        files=await _inputs.upload(client, path, if_ignored=_ENV_FILES),
    )
    run = await client.start(job, request_id=request_id, view=reply_view(as_json=as_json, detach=detach))
    # With --command, no command comes from the project's file, so the question holds only what was typed.
    approved_key = "commands" if yes and command else ""
    if detach:
        if approved_key:
            await approve_by_key(client, await client.wait(run.run_id, view=STEPS_VIEW), approved_key)
        return report_detached(run, as_json=as_json)
    run = await await_run(client, run, approved_key=approved_key)
    code = await report_summary(client, run, as_json=as_json)
    if code == Exit.WAITING and yes:
        note("--yes covers only the commands given with --command and --undo.")
    return code
