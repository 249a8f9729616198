"""`crewline apps`: the apps that were deployed to the local target."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from crewline.cli._command import AsJson, Exit, client_command, group
from crewline.cli._reading import BASIC_VIEW
from crewline.cli._report import (
    await_run,
    report_summary,
)
from crewline.cli.output.summaries import show_summary
from crewline.cli.output.terminal import print_json, say

if TYPE_CHECKING:
    from crewline.client import Client

app = group("See, stop and start the apps that `deploy` runs on this machine.")

Name = Annotated[str, typer.Argument(help="The app's name, as `apps status` lists it.")]


@app.command()
@client_command
async def status(
    client: "Client",
    name: Annotated[str | None, typer.Argument(help="One app. The exit code is 1 unless it runs.")] = None,
    as_json: AsJson = False,
) -> Exit:
    """Show each app's state, release and address."""
    result = await client.call("deployer/status", {"name": name})
    _show(result, as_json)
    return Exit.FAILED if name and result["apps"][0]["state"] != "running" else Exit.DONE


@app.command()
@client_command
async def logs(
    client: "Client",
    name: Name,
    release: Annotated[int | None, typer.Option(help="A release other than the current one.")] = None,
    lines: Annotated[int, typer.Option("--lines", "-n", help="How many lines.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Print the end of an app's output."""
    result = await client.call("deployer/logs", {"name": name, "release": release, "lines": lines})
    print_json(result) if as_json else say(result["text"])


@app.command()
@client_command
async def stop(client: "Client", name: Name, as_json: AsJson = False) -> None:
    """Stop an app. Its data stays."""
    _show(await client.call("deployer/stop", {"name": name}), as_json)


@app.command()
@client_command
async def start(client: "Client", name: Name, as_json: AsJson = False) -> Exit:
    """Start an app's current release, or restart it."""
    from crewline.client import Job

    run = await client.start(Job("deployer/start", {"name": name}), view=BASIC_VIEW)
    return await report_summary(client, await await_run(client, run), as_json=as_json)


@app.command()
@client_command
async def remove(
    client: "Client",
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete it without being asked.")] = False,
    as_json: AsJson = False,
) -> Exit:
    """Stop an app, and delete it with all its data."""
    from crewline.client import Job

    run = await client.start(Job("deployer/remove", {"name": name}), view=BASIC_VIEW)
    run = await await_run(client, run, approved_key="remove" if yes else "")
    return await report_summary(client, run, as_json=as_json)


def _show(result: dict[str, Any], as_json: bool) -> None:
    summary = result.pop("run_summary", None)
    print_json(result) if as_json else show_summary(summary)
