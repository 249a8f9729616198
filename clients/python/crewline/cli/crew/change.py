"""`crewline change`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewline.cli import _inputs
from crewline.cli._command import AsJson, Exit, client_command, group, show_error
from crewline.cli._follow import exit_for, follow, verdict
from crewline.cli.crew import applying, implement
from crewline.cli.crew.create import account
from crewline.cli.crew.test import show_tests
from crewline.cli.output.terminal import note, print_json
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.client import Client, Job, Run

app = group()

_SPEC = "design/spec.yaml"
_RECORD = ".crewline/generated.json"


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
    request, lacks_model = " ".join(sentence or ()).strip(), False
    if not run_id:
        model_may_help = bool(request) and not (keep or take)
        model = await implement.developers_model(client) if model_may_help else None
        lacks_model = model_may_help and not model
        job = await _job(client, folder, request, model, keep or [], take or [])
        run = await client.start(replace(job, token_budget=token_budget))
    elif sentence or keep or take:
        raise ParameterInvalid(
            "--run goes on with a run as it was started, so it takes no sentence, --keep or --take"
        )
    elif (run := await client.get(run_id)).workflow not in ("change", implement.WORKFLOW):
        raise ParameterInvalid(f"{run_id} is not a run of `crewline change`")
    elif token_budget is not None and not run.state.ended:
        run = await client.resume(run_id, token_budget=token_budget)
    note(f"Run {run.run_id}")
    if not run.state.ended:
        run = await follow(client, run.run_id, after=run.last_sequence if run_id else 0)
    again = f"crewline change {shlex.quote(str(folder))} --run {run.run_id}"
    if run.workflow == implement.WORKFLOW and run.state in ("COMPLETED", "FAILED"):
        code = await implement.conclude(client, folder, run, again, yes=yes)
    elif run.state == "COMPLETED":
        code = await _offer(client, folder, run, again, yes=yes, full=full)
    else:
        code = _stopped(folder, run, again)
    if lacks_model and implement.is_beyond_spec(run.step("design")):
        note(implement.NEEDS_MODEL)
    if as_json:
        print_json({**vars(run), "applied": code in (Exit.DONE, Exit.GAPS)})
    return code


async def _job(
    client: "Client", folder: Path, request: str, model: str | None, keep: list[str], take: list[str]
) -> "Job":
    """By the spec where that will do, or else by Developer's model."""
    from crewline.client import Job

    _check_project(folder, request, model)
    files = await _inputs.upload(client, folder)
    parameters = {"request": request, "snapshot": files}
    is_created = (folder / _RECORD).is_file()
    if model and not (is_created and await implement.is_for_spec(client, files, request)):
        reason = "the sentence is not just a change of the spec" if is_created else "the folder has no spec"
        note(f"The model {model} will read the project and write this change, since {reason}.")
        return Job(implement.WORKFLOW, parameters, files=files)
    if model:
        note("This is a change of the spec, so no model writes it.")
    sides = {"keep": [_within(folder, x) for x in keep], "take": [_within(folder, x) for x in take]}
    return Job("change", parameters | sides, files=files)


def _check_project(folder: Path, request: str, model: str | None) -> None:
    """Before the upload, since the wrong folder can be a large one."""
    if folder.is_dir() and not (folder / _RECORD).is_file():
        above = next((x for x in folder.resolve().parents if (x / _RECORD).is_file()), None)
        if above or not model:
            fix = f"The project is {above}." if above else f"Name the folder that holds {_SPEC}."
            raise ParameterInvalid(
                f"{folder} has no {_RECORD}, so it is not a folder that `crewline create` made",
                suggested_fix=f"{fix} {implement.NEEDS_MODEL}" if request and not above else fix,
            )


def _within(folder: Path, file: str) -> str:
    """A file may be named as a conflict shows it, or as the shell completes it."""
    path, root = Path(file).resolve(), folder.resolve()
    is_typed = path.is_relative_to(root) and path.exists()
    return (path.relative_to(root) if is_typed else Path(file)).as_posix()


async def _offer(client: "Client", folder: Path, run: "Run", again: str, *, yes: bool, full: bool) -> Exit:
    design, build, tests = (run.result[key] for key in ("design", "build", "tests"))
    if tests:
        show_tests(tests, None, to_stderr=True)
    lists = {
        "In the database": build["database"],
        "Data lost at the app's next start": build["losses"],
        "Hand edits kept in": build["merged"],
        "Left deleted": build["left_deleted"],
    }
    blocks = [f"{title}:\n" + "\n".join(f"  - {x}" for x in lines) for title, lines in lists.items() if lines]
    if text := "\n".join(filter(None, [account(design), *blocks])):
        note(f"\n{text}\n")
    first, watched = [_SPEC, build["migration"] or ""], [f"{build['path']}/migrations/versions/**/*.py"]
    code = await applying.offer(
        client,
        folder,
        run.result["snapshot"],
        run,
        yes=yes,
        first=first,
        watched=watched,
        full=full,
        again=again,
    )
    if code == Exit.DONE and build["migration"]:
        note("The app migrates its database at its next start.")
    for gap in run.gaps:
        note(f"Gap: {gap}")
    return code or (Exit.GAPS if run.gaps else Exit.DONE)


def _stopped(folder: Path, run: "Run", again: str) -> Exit:
    failed = next((x for x in run.steps if x.state == "FAILED" and x.error and not x.parent_id), None)
    if failed and failed.error:
        if failed.id == "test":
            show_tests(failed.result, failed.error, to_stderr=True)
            note(f"To look at the changed copy: crewline runs files {run.run_id} --out DIR")
        else:
            show_error(failed.error)
        code = exit_for(failed.error)
    else:
        code = verdict(run, offer_files=False)
    if run.state == "PAUSED":
        note(f"Then see the diff, and accept it:\n  {again}")
    note(f"{folder} is unchanged.")
    return code
