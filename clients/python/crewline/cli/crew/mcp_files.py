"""A run's files, for an assistant on this machine: what a reply says of them, and the tool that writes them."""

from pathlib import Path

from pydantic import Field

from crewline.cli.crew import applying, change, create
from crewline.client import Run, RunView, State
from crewline.gateway.mcp.calls import Call
from crewline.gateway.mcp.folders import local_path
from crewline.gateway.mcp.replies import MAIN_BYTES, SIDE_BYTES, Reply
from crewline.gateway.mcp.run_tools import OneRun
from crewline.gateway.mcp.session import Session
from crewline.gateway.mcp.sizes import fitted, size_of, start_of
from crewline.gateway.mcp.tools import tool
from crewline.protocol import limits, status
from crewline.protocol.errors import IllegalTransition, ParameterInvalid

_LABEL = "local_folder"


class _Save(OneRun):
    folder: str = Field(
        description="For a change, the project's folder. For any other run, a new or empty one."
    )


def label_for(folder: Path) -> dict[str, str]:
    """The run keeps the folder that it is for, since another process may be the one to see it end."""
    return {_LABEL: status.cut(str(folder), limits.LABEL_BYTES.value)}


async def files_of(session: Session, run: Run) -> Reply:
    reply: Reply = {"folder": run.labels[_LABEL]} if _LABEL in run.labels else {}
    if run.state is not State.COMPLETED or not run.snapshot_id:
        return reply
    if _is_change_of_a_folder(run):
        short, whole = await applying.diffs(
            session.client, run.result["snapshot"], run, change.shown_first(run)
        )
        if not whole:
            return reply | {"diff": "", "next": "There is nothing to change."}
        # Every line that a model wrote is worth reading, and few of those that come from templates.
        diff = whole if run.workflow == "implement" and size_of(whole) <= MAIN_BYTES else short
        start = start_of(diff, MAIN_BYTES)
        reply["diff"] = diff if start == diff else f"{start}\n[The rest is left out.]"
        return reply | {
            "next": "This run worked on a copy. To apply the diff to the folder, call save_files."
        }
    if not reply:
        return {"next": "If you want its files, save_files writes them to a new or empty folder."}
    if run.workflow == "create":
        reply["next"] = "If the app is not in this folder yet, call save_files to write it there."
    return reply


@tool(_Save, destructive=True)
async def save_files(call: Call, arguments: _Save) -> Reply:
    """Write the files of a COMPLETED run to a local folder. For a run of change_project, this applies its diff."""
    return await save(call, arguments.run_id, local_path(call.session, arguments.folder))


async def save(call: Call, run_id: str, folder: Path) -> Reply:
    client, run = call.session.client, await call.find_run(run_id, RunView.STEPS)
    # The files of a run that waits for an approval are not to be had before it.
    if run.state is not State.COMPLETED:
        raise IllegalTransition(f"the run {run_id} is {run.state}, so its files were not saved")
    if not run.snapshot_id:
        raise IllegalTransition(f"the run {run_id} has no files")
    if not _is_change_of_a_folder(run):
        await client.download(run.snapshot_id, folder)
        start = {"start_command": create.start_command(run, folder)} if run.workflow == "create" else {}
        return {"saved_in": str(folder), **start}
    if label_for(folder)[_LABEL] != run.labels[_LABEL]:
        raise ParameterInvalid(f"the run {run_id} is a change of {run.labels[_LABEL]}, and not of {folder}")
    paths = await applying.apply(client, folder, run.result["snapshot"], run, change.watched(run))
    return {"saved_in": str(folder), "changed": fitted([x.as_posix() for x in paths], SIDE_BYTES)}


def _is_change_of_a_folder(run: Run) -> bool:
    """Only change_project's runs are applied in place.

    With run_skill, a model could name any snapshot as the one to compare with, and so lose data with no approval.
    """
    return run.workflow in change.WORKFLOWS and _LABEL in run.labels
