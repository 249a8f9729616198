"""`crewline runs`: the commands that look at runs, fetch their files and prune them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Exit, client_command, group
from crewline.cli._follow import follow
from crewline.cli._reading import BASIC_VIEW, first
from crewline.cli._report import (
    report_state,
)
from crewline.cli.output import drawings, progress
from crewline.cli.output.summaries import show_summary
from crewline.cli.output.terminal import columns, duration, local_time, print_json, say
from crewline.cli.platform import logs, show, steering, waits
from crewline.protocol.errors import ParameterInvalid, suggest
from crewline.protocol.summaries import summary_of

if TYPE_CHECKING:
    from crewline.client import Client, Run

app = group("List, follow and steer runs.")

app.add_typer(show.app)
app.add_typer(logs.app)
app.add_typer(steering.app)
app.add_typer(waits.app)


@app.command("list")
@client_command
async def list_runs(
    client: "Client",
    states: Annotated[list[str] | None, typer.Option("--state", help="Only runs in this state.")] = None,
    session: Annotated[str, typer.Option(metavar="ID", help="Only this session's runs.")] = "",
    workflow: Annotated[str, typer.Option(metavar="NAME", help="Only runs of this workflow or skill.")] = "",
    labels: Annotated[
        list[str] | None, typer.Option("--label", metavar="KEY=VALUE", help="Only runs with this label.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only runs started since then, such as 2h or 2030-01-31."),
    ] = None,
    before: Annotated[str | None, typer.Option(metavar="TIME", help="Only runs started before then.")] = None,
    request_id: Annotated[
        str, typer.Option(metavar="ID", help="Only the run that this request id started.")
    ] = "",
    parent: Annotated[str, typer.Option(metavar="RUN", help="Only this run's child workflows.")] = "",
    limit: _inputs.Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from crewline.cli._times import read_time
    from crewline.client import State

    names = [name.upper() for name in states or ()]
    for name in set(names) - State.__members__.keys():
        raise ParameterInvalid(f"unknown state {name!r}{suggest(name, State.__members__)}")
    now = datetime.now(UTC)
    found = client.runs(
        states=[State(name) for name in names],
        session=session,
        workflow=workflow,
        labels=_inputs.labels(labels),
        since=None if since is None else read_time(since, "--since", now),
        before=None if before is None else read_time(before, "--before", now),
        request_id=request_id,
        parent=parent,
    )
    runs = await first(found, limit)
    print_json({"runs": runs}) if as_json else say(run_table(runs))


def run_table(runs: "list[Run]") -> str:
    rows = [
        (
            x.run_id,
            x.workflow,
            x.state,
            local_time(x.start_time),
            duration(x.seconds),
            drawings.label_text(x.labels),
        )
        for x in runs
    ]
    heading = ("RUN", "WORKFLOW", "STATE", "STARTED", "TIME", "LABELS" if any(x.labels for x in runs) else "")
    return columns([heading, *rows]) if runs else "No runs."


@app.command()
@client_command
async def watch(
    client: "Client",
    run_id: _inputs.RunId,
    after: Annotated[
        int, typer.Option(min=0, max=2**63, metavar="N", help="Only events after this sequence.")
    ] = 0,
    types: Annotated[list[str] | None, typer.Option("--type", help="Only events of this type.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Keep watching while the run is paused.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as one line of JSON.")] = False,
) -> Exit:
    """Follow a run until it ends or is paused."""
    display = (
        progress.as_json_lines if as_json else progress.as_lines if types else progress.for_this_terminal
    )
    run = await follow(client, run_id, after=after, types=types or (), through_pauses=wait, display=display)
    show_summary(summary_of(run), to_stderr=as_json)
    return await report_state(client, run, offer_files=True)


@app.command()
@client_command
async def files(
    client: "Client",
    run_id: _inputs.RunId,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    as_json: AsJson = False,
) -> None:
    """Fetch a run's files. Those of a failed or cancelled run are from before it rolled back."""
    run = await client.get(run_id, view=BASIC_VIEW)
    snapshot_id = run.abandoned_snapshot_id or run.snapshot_id
    if not snapshot_id:
        raise ParameterInvalid(f"the run {run_id} is {run.state}, and has no files")
    await client.download(snapshot_id, out)
    facts = {"run_id": run_id, "state": run.state, "snapshot_id": snapshot_id, "out": out}
    print_json(facts) if as_json else say(f"Wrote the files of the {run.state} run to {out}")


@app.command()
@client_command
async def prune(
    client: "Client",
    older_than: Annotated[
        str, typer.Option(metavar="TIME", help="How long ago a run must have ended, such as 30d.")
    ],
    session: Annotated[str | None, typer.Option(metavar="ID", help="Only the runs of this session.")] = None,
    as_json: AsJson = False,
) -> None:
    """Delete old ended runs, and the files that nothing refers to."""
    pruned = await client.prune(
        timedelta(seconds=_inputs.seconds(older_than, "--older-than")), session=session
    )
    text = f"Deleted {pruned.runs} runs and {pruned.files} files ({pruned.bytes / 2**20:.1f} MiB)."
    print_json(pruned) if as_json else say(text)
