"""`crewline apps`: the apps that were deployed to the local target."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crewline.cli._command import AsJson, Exit, client_command, group
from crewline.cli._follow import conclude
from crewline.cli.output.terminal import columns, note, print_json, say
from crewline.protocol.errors import IllegalTransition

if TYPE_CHECKING:
    from crewline.client import Client, Run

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
    found = result["apps"]
    if as_json:
        print_json(result)
    elif name:
        say(describe(found[0]))
    elif found:
        rows = [
            [x["name"], x["state"], str(x["release"] or "-"), " ".join(x["urls"].values()), x["source"]]
            for x in found
        ]
        say(columns([["APP", "STATE", "RELEASE", "ADDRESS", "SOURCE"], *rows]))
    else:
        note("No app has been deployed.")
    return Exit.FAILED if name and found[0]["state"] != "running" else Exit.DONE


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
    result = await client.call("deployer/stop", {"name": name})
    print_json(result) if as_json else say(f"{name} is stopped.")


@app.command()
@client_command
async def start(client: "Client", name: Name, as_json: AsJson = False) -> Exit:
    """Start an app's current release, or restart it."""
    from crewline.client import Job

    run = await client.start(Job("deployer/start", {"name": name}))
    return await conclude(client, run, as_json=as_json, summary=lambda done: describe(done.result))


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

    run = await client.start(Job("deployer/remove", {"name": name}))
    after = await approve(client, run, f"Delete {name} ") if yes else 0
    return await conclude(client, run, as_json=as_json, after=after, summary=lambda _: f"{name} is removed.")


async def approve(client: "Client", run: "Run", opening: str) -> int:
    """Agree to the run's first question if it opens so. Returns the last event that this has dealt with."""
    run = await client.wait(run.run_id)
    for step in run.steps:
        if not step.parent_id and step.approval.startswith(opening):
            note(f"{step.approval}\nApproved by --yes.")
            with suppress(IllegalTransition):
                await client.approve(run.run_id, step.id, "--yes", question=step.approval)
            return run.last_sequence
    return 0


def addresses(urls: dict[str, str]) -> list[str]:
    return [f"  {url}" + (f"  ({name})" if len(urls) > 1 else "") for name, url in urls.items()]


def describe(found: dict[str, Any]) -> str:
    release = f"release {found['release']}" if found["release"] else "no healthy release"
    problem = f": {found['problem']}" if found["problem"] else ""
    lines = [f"{found['name']} ({release}) is {found['state']}{problem}", *addresses(found["urls"])]
    return "\n".join([*lines, f"Its files and data are in {found['folder']}"])
