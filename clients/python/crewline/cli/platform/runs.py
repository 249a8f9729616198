"""`crewline runs`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Detach, Exit, client_command, group
from crewline.cli._endings import take_up
from crewline.cli._follow import conclude, fingerprint, follow, verdict
from crewline.cli.output import drawings, progress
from crewline.cli.output.terminal import columns, duration, local_time, note, print_json, say, to_json
from crewline.protocol.errors import IllegalTransition, ParameterInvalid, suggest

if TYPE_CHECKING:
    from crewline.client import Client, Run

app = group("List, follow and steer runs.")

_RunId = Annotated[str, typer.Argument(metavar="RUN")]
_StepId = Annotated[str, typer.Argument(metavar="STEP")]
_Comment = Annotated[str, typer.Option(help="The reason, kept in the run's events.")]
_ThisEnvironment = Annotated[
    bool, typer.Option("--this-environment", help="Go on with this shell's variables, and not the run's own.")
]
_Question = Annotated[
    str, typer.Option(metavar="ID", help="Answer only the question that was shown with this id.")
]


@app.command("list")
@client_command
async def list_runs(
    client: "Client",
    states: Annotated[list[str] | None, typer.Option("--state", help="Only runs in this state.")] = None,
    session: Annotated[str, typer.Option(metavar="ID", help="Only this session's runs.")] = "",
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from crewline.client import State

    names = [name.upper() for name in states or ()]
    for name in set(names) - State.__members__.keys():
        raise ParameterInvalid(f"unknown state {name!r}{suggest(name, State.__members__)}")
    runs: list[Run] = []
    async for run in client.runs(states=[State(name) for name in names], session=session):
        if len(runs) == limit:
            note(f"There are more than these {limit}; raise --limit to see them.")
            break
        runs.append(run)
    print_json({"runs": runs}) if as_json else say(run_table(runs))


def run_table(runs: "list[Run]") -> str:
    rows = [(x.run_id, x.workflow, x.state, local_time(x.start_time), duration(x.seconds)) for x in runs]
    return columns([("RUN", "WORKFLOW", "STATE", "STARTED", "TIME"), *rows]) if runs else "No runs."


@app.command()
@client_command
async def show(
    client: "Client",
    run_id: _RunId,
    mermaid: Annotated[
        bool, typer.Option("--mermaid", help="Print the plan as a Mermaid flowchart.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Draw a run's steps and nested calls, with their timings."""
    run = await client.get(run_id)
    if as_json:
        print_json(run)
    elif mermaid:
        say(drawings.mermaid([(x.id, f"{x.agent}/{x.skill}", x.needs) for x in run.steps if not x.parent_id]))
    else:
        say(drawings.run_tree(run))
        for gap in run.gaps:
            say(f"Gap: {gap}")
        if run.error:
            say(f"Error: {run.error.code}: {run.error.message}\n{run.error.suggested_fix}".strip())
        if run.result is not None:
            say(f"Result: {to_json(run.result, indent=2)}")


@app.command()
@client_command
async def watch(
    client: "Client",
    run_id: _RunId,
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
    return verdict(run, offer_files=True)


@app.command()
@client_command
async def pause(client: "Client", run_id: _RunId, as_json: AsJson = False) -> None:
    """Start nothing more. A step under way goes on to its end, next checkpoint or next nested call."""
    run = await client.pause(run_id)
    print_json(run) if as_json else say(f"Paused. Go on with: crewline runs resume {run_id}")


@app.command()
@client_command
async def resume(
    client: "Client",
    run_id: _RunId,
    token_budget: _inputs.TokenBudget = None,
    this_environment: _ThisEnvironment = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Go on with a paused run."""
    after = (await client.get(run_id)).last_sequence
    run = await client.resume(run_id, token_budget=token_budget, this_environment=this_environment)
    return await take_up(client, run, as_json=as_json, detach=detach, after=after)


@app.command()
@client_command
async def cancel(client: "Client", run_id: _RunId, detach: Detach = False, as_json: AsJson = False) -> Exit:
    """Stop a run and undo its finished steps. Exits 0 once that is done, and 3 if an undo failed."""
    after = (await client.get(run_id)).last_sequence
    code = await conclude(client, await client.cancel(run_id), as_json=as_json, detach=detach, after=after)
    if code is not Exit.FAILED:
        return code
    steps = (await client.get(run_id)).steps
    return Exit.GAPS if any(x.id.endswith(":undo") and x.state == "FAILED" for x in steps) else Exit.DONE


@app.command()
@client_command
async def approve(
    client: "Client",
    run_id: _RunId,
    step_id: _StepId,
    comment: _Comment = "",
    question: _Question = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Agree to a step's question."""
    before = await client.get(run_id)
    run = await client.approve(run_id, step_id, comment, question=_asked(before, step_id, question))
    return await take_up(client, run, as_json=as_json, detach=detach, after=before.last_sequence)


@app.command()
@client_command
async def reject(
    client: "Client",
    run_id: _RunId,
    step_id: _StepId,
    comment: _Comment = "",
    question: _Question = "",
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Refuse a step's question, which fails the step."""
    before = await client.get(run_id)
    run = await client.reject(run_id, step_id, comment, question=_asked(before, step_id, question))
    return await take_up(client, run, as_json=as_json, detach=detach, after=before.last_sequence)


def _asked(run: "Run", step_id: str, question_id: str) -> str:
    asked = next((step.approval for step in run.steps if step.id == step_id), "")
    if asked and question_id not in ("", fingerprint(asked)):
        raise IllegalTransition(f"the step {step_id} is now asking something else: {asked}")
    return asked


@app.command()
@client_command
async def retry(
    client: "Client",
    run_id: _RunId,
    parameters: _inputs.Parameters = None,
    parameter_file: _inputs.ParameterFile = None,
    context: _inputs.Context = None,
    step: Annotated[
        str, typer.Option(metavar="ID", help="The parameters are this step's, not the run's.")
    ] = "",
    this_environment: _ThisEnvironment = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> Exit:
    """Go on with a failed or cancelled run, keeping its finished work."""
    after = (await client.get(run_id)).last_sequence
    run = await client.retry(
        run_id,
        _inputs.json_object(parameter_file),
        text_parameters=_inputs.pairs(parameters),
        context=_inputs.context_values(context),
        step_id=step,
        this_environment=this_environment,
    )
    return await take_up(client, run, as_json=as_json, detach=detach, after=after)


@app.command()
@client_command
async def files(
    client: "Client",
    run_id: _RunId,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    as_json: AsJson = False,
) -> None:
    """Fetch a run's files. Those of a failed or cancelled run are from before it rolled back."""
    run = await client.get(run_id)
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
