"""`crewline sessions`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, client_command, group
from crewline.cli.output.terminal import columns, local_time, note, print_json, say, to_json
from crewline.cli.platform.runs import run_table
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, Session

app = group("Keep context between runs. A VERSION is a label, or the start of a version's hash.")

_Id = Annotated[str, typer.Argument(metavar="SESSION")]
_File = Annotated[
    Path | None, typer.Option("--file", metavar="FILE.json", help="Context keys as a JSON object.")
]
_Expected = Annotated[
    str, typer.Option("--if-version", metavar="VERSION", help="Refuse unless this is current.")
]


@app.command()
@client_command
async def create(
    client: "Client",
    session_id: Annotated[str, typer.Argument(metavar="[SESSION]", help="An id of your choice.")] = "",
    context: _inputs.Context = None,
    file: _File = None,
    as_json: AsJson = False,
) -> None:
    """Open a session, and print its id."""
    session = await client.sessions.create(
        session_id, _inputs.json_object(file) | _inputs.context_values(context)
    )
    print_json(session) if as_json else say(session.session_id)


@app.command("list")
@client_command
async def list_sessions(client: "Client", as_json: AsJson = False) -> None:
    """List the sessions."""
    sessions = [session async for session in client.sessions.list()]
    rows = [(x.session_id, _state(x), x.version[:12], local_time(x.create_time)) for x in sessions]
    table = columns([("SESSION", "STATE", "VERSION", "CREATED"), *rows]) if rows else "No sessions."
    print_json({"sessions": sessions}) if as_json else say(table)


@app.command()
@client_command
async def show(client: "Client", session_id: _Id, as_json: AsJson = False) -> None:
    """Show a session's context, versions and runs."""
    session = await client.sessions.get(session_id)
    runs = [run async for run in client.runs(session=session_id)]
    if as_json:
        print_json(vars(session) | {"runs": runs})
        return
    versions = [(x.version[:12], local_time(x.time), x.cause, ", ".join(x.labels)) for x in session.versions]
    say(f"{session_id} is {_state(session)}\n{to_json(session.context, indent=2)}\n")
    say(f"{columns([('VERSION', 'TIME', 'CAUSE', 'LABELS'), *versions])}\n\n{run_table(runs)}")


@app.command()
@client_command
async def update(
    client: "Client",
    session_id: _Id,
    context: _inputs.Context = None,
    file: _File = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="KEY", help="A key to remove.")] = None,
    expected: _Expected = "",
    as_json: AsJson = False,
) -> None:
    """Set or remove context keys."""
    values = _inputs.json_object(file) | _inputs.context_values(context)
    if not (values or remove):
        raise ParameterInvalid("nothing to change; give --context, --file or --remove")
    expected = expected or (await client.sessions.get(session_id)).version
    _report(
        await client.sessions.update(session_id, values, expected_version=expected, remove=remove or ()),
        as_json,
    )


@app.command()
@client_command
async def snapshot(client: "Client", session_id: _Id, label: str, as_json: AsJson = False) -> None:
    """Give the current version a label."""
    _report(await client.sessions.snapshot(session_id, label), as_json)


@app.command()
@client_command
async def compare(
    client: "Client",
    session_id: _Id,
    old: Annotated[str, typer.Argument(metavar="VERSION")],
    new: Annotated[str, typer.Argument(metavar="[VERSION]", help="The current one if left out.")] = "",
    as_json: AsJson = False,
) -> None:
    """List what differs between two versions."""
    changes = await client.sessions.compare(session_id, old, new)
    forms = {"added": "+ {0}: {2}", "removed": "- {0}: {1}", "changed": "~ {0}: {1} -> {2}"}
    lines = [forms[x.kind].format(".".join(x.path), to_json(x.before), to_json(x.after)) for x in changes]
    print_json({"changes": changes}) if as_json else say("\n".join(lines) or "No differences.")


@app.command()
@client_command
async def restore(
    client: "Client",
    session_id: _Id,
    version: Annotated[str, typer.Argument(metavar="VERSION")],
    expected: _Expected = "",
    as_json: AsJson = False,
) -> None:
    """Roll the context back to a version. The history keeps the later ones."""
    expected = expected or (await client.sessions.get(session_id)).version
    _report(await client.sessions.restore(session_id, version, expected_version=expected), as_json)


@app.command()
@client_command
async def close(client: "Client", session_id: _Id, as_json: AsJson = False) -> None:
    """Refuse further runs and changes. The session stays readable."""
    _report(await client.sessions.close(session_id), as_json)


@app.command()
@client_command
async def delete(client: "Client", session_id: _Id, as_json: AsJson = False) -> None:
    """Delete a session with all its versions. It cannot be undone."""
    deleted = await client.sessions.delete(session_id)
    print_json(deleted) if as_json else say(f"Deleted the session {session_id}.")
    if deleted.runs:
        note(
            f"Runs that used it, and may hold its values: {deleted.runs}. To delete those that have ended:\n"
            f"  crewline runs prune --session {session_id} --older-than 0s"
        )


@app.command()
@client_command
async def prune(
    client: "Client",
    older_than: Annotated[
        str, typer.Option(metavar="TIME", help="How long ago a version must have been replaced, such as 30d.")
    ],
    session_id: Annotated[str | None, typer.Argument(metavar="[SESSION]", help="All if left out.")] = None,
    labelled: Annotated[bool, typer.Option("--labelled", help="Delete labelled versions too.")] = False,
    unused: Annotated[
        bool,
        typer.Option("--unused", help="Also delete the sessions that had no change or run in that time."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Delete old versions. It cannot be undone."""
    age = timedelta(seconds=_inputs.seconds(older_than, "--older-than"))
    pruned = await client.sessions.prune(age, session=session_id, labelled=labelled, unused=unused)
    text = f"Deleted {pruned.versions} versions and {pruned.sessions} sessions."
    if pruned.spared:
        text += f" Kept {pruned.spared} old versions that have a label (see --labelled) or an open run."
    print_json(pruned) if as_json else say(text)


def _report(session: "Session", as_json: bool) -> None:
    text = f"{session.session_id} is {_state(session)}, at version {session.version[:12]}"
    print_json(session) if as_json else say(text)


def _state(session: "Session") -> str:
    return "closed" if session.closed else "open"
