"""`crewline change`."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Exit, client_command, group
from crewline.cli._reading import BASIC_VIEW, STEPS_VIEW, with_results
from crewline.cli._report import (
    await_run,
    input_was_refused,
    report_state,
)
from crewline.cli.crew import applying
from crewline.cli.output.summaries import show_summary
from crewline.cli.output.terminal import note, print_json
from crewline.protocol.errors import IllegalTransition, ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, Job, Run

app = group()

WORKFLOWS = ("change", "implement")

_SPEC = "design/spec.yaml"
_RECORD = ".crewline/generated.json"
NEEDS_MODEL = (
    "A request for anything but a change of a created project's spec needs a model: set CREWLINE_MODEL."
)


@app.command()
@client_command
async def change(
    client: "Client",
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="A folder that `crewline create` made, or with a model any project."
        ),
    ],
    sentence: Annotated[
        list[str] | None,
        typer.Argument(help=f"What to change, in English or Russian. Leave it out after editing {_SPEC}."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Accept the diff. This never approves a loss of data.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Show every line of the diff.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Where this file conflicts, keep your lines.")
    ] = None,
    take: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Where this file conflicts, take the new lines.")
    ] = None,
    run_id: Annotated[
        str, typer.Option("--run", metavar="RUN", help="Go on with an earlier run of this command.")
    ] = "",
    token_budget: _inputs.TokenBudget = None,
    as_json: AsJson = False,
) -> Exit:
    """Change a created project, keeping its data and hand edits. With a model, change any Python project."""
    lacks_model = False
    if not run_id:
        job, lacks_model = await choose_job(
            client, folder, " ".join(sentence or ()).strip(), keep or [], take or []
        )
        run = await client.start(replace(job, token_budget=token_budget), view=BASIC_VIEW)
    elif sentence or keep or take:
        raise ParameterInvalid(
            "--run goes on with a run as it was started, so it takes no sentence, --keep or --take"
        )
    elif (run := await client.get(run_id, view=BASIC_VIEW)).workflow not in WORKFLOWS:
        raise ParameterInvalid(f"{run_id} is not a run of `crewline change`")
    elif token_budget is not None and not run.state.ended:
        run = await client.resume(run_id, token_budget=token_budget, view=BASIC_VIEW)
    run = await await_run(client, run, after=run.last_sequence if run_id else 0)
    show_summary(run.summary, to_stderr=True, hints=False)
    code = await report_state(client, run)
    again = f"crewline change {shlex.quote(str(folder))} --run {run.run_id}"
    if run.state == "COMPLETED":
        code = await _offer(client, folder, run, again, yes=yes, full=full) or code
    else:
        if run.state == "PAUSED":
            note(f"Then see the diff, and accept it:\n  {again}")
        note(f"{folder} is unchanged.")
    if lacks_model:
        note(NEEDS_MODEL)
    if as_json:
        print_json({**vars(await with_results(client, run)), "applied": code in (Exit.DONE, Exit.GAPS)})
    return Exit.BAD_INPUT if input_was_refused(run) else code


async def choose_job(
    client: "Client", folder: Path, request: str, keep: list[str], take: list[str]
) -> "tuple[Job, bool]":
    """The job for this request, and whether the request needs a model that is not configured."""
    from crewline.client import Job

    is_created = (folder / _RECORD).is_file()
    # A folder that create did not make is sent only once it is known to be wanted, since it may be large.
    files = await _inputs.upload(client, folder) if is_created or not folder.is_dir() else ""
    workflow, model = "change", None
    if request and not (keep or take):
        choosing = Job("triage", {"request": request, "created": is_created}, files=files)
        chosen = await client.run(choosing, view=STEPS_VIEW)
        if chosen.state != "COMPLETED":
            raise chosen.error or IllegalTransition(f"the run {chosen.run_id} is {chosen.state}")
        workflow, model = chosen.result["workflow"], chosen.result["model"]
    if not is_created:
        _check_other_project(folder, request, model)
        files = await _inputs.upload(client, folder)
    parameters = {"request": request, "snapshot": files}
    if model and workflow == "implement":
        reason = "the sentence is not just a change of the spec" if is_created else "the folder has no spec"
        note(f"The model {model} will read the project and write this change, since {reason}.")
        return Job("implement", parameters, files=files), False
    if model:
        note("This is a change of the spec, so no model writes it.")
    sides = {"keep": [_within(folder, x) for x in keep], "take": [_within(folder, x) for x in take]}
    return Job("change", parameters | sides, files=files), workflow == "implement"


def _check_other_project(folder: Path, request: str, model: str | None) -> None:
    """Only a model can change a folder that create did not make, and none may change a part of one that it did."""
    above = next((x for x in folder.resolve().parents if (x / _RECORD).is_file()), None)
    if above or not model:
        fix = f"The project is {above}." if above else f"Name the folder that holds {_SPEC}."
        raise ParameterInvalid(
            f"{folder} has no {_RECORD}, so it is not a folder that `crewline create` made",
            suggested_fix=f"{fix} {NEEDS_MODEL}" if request and not above else fix,
        )


def _within(folder: Path, file: str) -> str:
    """A file may be named as a conflict shows it, or as the shell completes it."""
    path, root = Path(file).resolve(), folder.resolve()
    is_typed = path.is_relative_to(root) and path.exists()
    return (path.relative_to(root) if is_typed else Path(file)).as_posix()


async def _offer(client: "Client", folder: Path, run: "Run", again: str, *, yes: bool, full: bool) -> Exit:
    show = partial(applying.offer, client, folder, run.result["snapshot"], run, yes=yes, again=again)
    if run.workflow == "implement":
        # Every line is shown, since a model wrote it.
        return await show(full=True)
    code = await show(first=shown_first(run), watched=watched(run), full=full)
    if code == Exit.DONE and run.result["build"]["migration"]:
        note("The app migrates its database at its next start.")
    return code


def shown_first(run: "Run") -> list[str]:
    """The files whose diff says most about a change."""
    return [_SPEC, run.result["build"]["migration"] or ""] if run.workflow == "change" else []


def watched(run: "Run") -> list[str]:
    """A new migration follows the last one that the run saw, so the folder must have gained none since."""
    return [f"{run.result['build']['path']}/migrations/versions/**/*.py"] if run.workflow == "change" else []
