"""`crewline schedules`."""

from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, client_command, group
from crewline.cli._report import finish_job
from crewline.cli.output.terminal import columns, local_time, one_line, print_json, say

if TYPE_CHECKING:
    from crewline.client import Client

app = group("See and steer the workflows that start by the clock.")

_Workflow = Annotated[str, typer.Argument(metavar="WORKFLOW", help="See `crewline schedules list`.")]


@app.command("list")
@client_command
async def list_schedules(client: "Client", as_json: AsJson = False) -> None:
    """List the schedules, with their next ticks in local time."""
    found = await client.schedules.list()
    if as_json:
        print_json({"schedules": found})
        return
    rows = [
        (
            x.workflow,
            x.cron,
            x.timezone,
            "paused" if x.paused else local_time(x.next_time),
            x.last_run_id,
            one_line(x.error),
        )
        for x in found
    ]
    say(columns([("WORKFLOW", "CRON", "ZONE", "NEXT", "LAST RUN", ""), *rows]) if rows else "No schedules.")


@app.command()
@client_command
async def pause(client: "Client", workflow: _Workflow, as_json: AsJson = False) -> None:
    """Skip a schedule's ticks. Runs that it has started go on."""
    schedule = await client.schedules.pause(workflow)
    print_json(schedule) if as_json else say(
        f"Paused. Go on with: crewline schedules resume {schedule.workflow}"
    )


@app.command()
@client_command
async def resume(client: "Client", workflow: _Workflow, as_json: AsJson = False) -> None:
    """Let a paused schedule tick again, from now on."""
    schedule = await client.schedules.resume(workflow)
    when = f" Its next tick is at {local_time(schedule.next_time)}." if schedule.next_time else ""
    print_json(schedule) if as_json else say(f"Resumed.{when}")


@app.command()
@client_command
async def trigger(
    client: "Client",
    workflow: _Workflow,
    request_id: _inputs.RequestId = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Start a schedule's job now, even if the schedule is paused."""
    run = await client.schedules.trigger(workflow, request_id=request_id)
    return await finish_job(client, run, as_json=as_json, detach=detach, out=None)
