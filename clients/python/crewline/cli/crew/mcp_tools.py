"""The crew's jobs as MCP tools on local folders. Each makes the same job as its command does."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from pydantic import Field

from crewline.cli import _inputs
from crewline.cli.crew import applying, change, create, review
from crewline.cli.output.terminal import collected_notes
from crewline.client import Job, Run, RunView, State, check_destination
from crewline.gateway.mcp.calls import Call
from crewline.gateway.mcp.folders import existing_folder, local_path
from crewline.gateway.mcp.replies import MAX_CHARACTERS, Reply
from crewline.gateway.mcp.run_tools import OneRun
from crewline.gateway.mcp.tools import Arguments, tool
from crewline.protocol.errors import IllegalTransition, ParameterInvalid

_TIMEOUT_SECONDS = 20 * 60
_SPEC_FORMAT = """\
The app's spec, as YAML. Only what is shown here is known; a mistake is refused with its line. Example:
name: Marina
entities:
  boat:
    fields:
      name: {required: true, unique: true}
      daily_rate: {type: money, required: true, min: 0}
      tags: {many: tag}
  tag:
    fields: {name: string}
  rental:
    fields:
      starts: {type: date, required: true, default: today}
      ends: date
      status: {choices: [booked, out, returned], default: booked, transitions: {booked: [out], out: [returned]}}
      total: {compute: sum(rental_line.amount)}
    rules: [{ordered: [starts, ends]}]
  rental_line:
    part_of: rental
    fields:
      rental: {to: rental, required: true, on_delete: cascade}
      boat: {to: boat, required: true}
      days: {type: integer, required: true, min: 1, default: 1}
      rate: {type: money, copy_from: boat.daily_rate}
      amount: {compute: days * rate}
    rules: [{unique: [rental, boat]}]
Types: string (the default), text, email, integer, float, decimal, money, boolean, date, time, datetime, uuid, json.
Fields also take label, max, max_length and secret. on_delete is restrict, cascade or set_null. Ids, login and roles \
are built in. An entity named comment is shown as a conversation on the record that it refers to."""


class _Project(Arguments):
    folder: str = Field(description="The absolute path of the project's folder.")


class _Review(Arguments):
    path: str = Field(description="The absolute path of a file or a folder.")
    strict: bool = Field(False, description="Fail on medium and low findings too.")


class _Create(Arguments):
    folder: str = Field(description="The absolute path of a new or empty folder to save the project in.")
    spec: str = Field("", description=_SPEC_FORMAT)
    request: str = Field("", description="In place of a spec, one simple sentence. A spec is more exact.")
    sql_file: str = Field(
        "", description="In place of a spec, the path of a SQLite, PostgreSQL or MySQL dump."
    )
    check_only: bool = Field(False, description="Only check it, and say what would be built.")


class _Change(_Project):
    request: str = Field(
        "",
        description='Such as "add suppliers". Or edit design/spec.yaml, which is more exact, and leave this out.',
    )
    keep: list[str] = Field([], description="After a conflict: files whose own lines win.")
    take: list[str] = Field([], description="After a conflict: files whose new lines win.")


class _Save(OneRun):
    folder: str = Field(
        description="For a change, the project's folder. For any other run, a new or empty one."
    )


@tool(_Project, "tester/test")
async def test_project(call: Call, arguments: _Project) -> Reply:
    """Run a Python project's tests, and return the counts, the failures and the coverage.

    A copy of the folder is installed as the project declares, and tested in a sandbox.
    """

    async def job() -> Job:
        files = await _inputs.upload(call.session.client, existing_folder(arguments.folder))
        return Job("tester/test", files=files, timeout=_TIMEOUT_SECONDS)

    return await _run(call, job)


@tool(_Review, "reviewer/code-review", read_only=True)
async def review_code(call: Call, arguments: _Review) -> Reply:
    """Find bugs, security faults, committed secrets and broken docs in Python code, each with its file and line.

    It reads the code and does not run it. The run FAILS when there are serious findings.
    """
    root = {}

    async def job() -> Job:
        path = local_path(arguments.path)
        made, folder = await review.review_job(
            call.session.client, path, _TIMEOUT_SECONDS, strict=arguments.strict
        )
        root["paths_start_at"] = str(folder)
        return made

    return await _run(call, job) | root


@tool(_Create, "create")
async def create_project(call: Call, arguments: _Create) -> Reply:
    """Build a new, tested web app that keeps records: FastAPI, a database, pages, login, search and import.

    Write a spec from what the user wants, and pass it. Use it for a CRM, an inventory, a helpdesk and the like.
    """
    if sum(map(bool, (arguments.spec, arguments.request, arguments.sql_file))) != 1:
        raise ParameterInvalid("give one of `spec`, `request` and `sql_file`")
    client, folder = call.session.client, local_path(arguments.folder)
    check_destination(folder)
    source = create.sql_source(local_path(arguments.sql_file)) if arguments.sql_file else {}
    job = Job("create", source or {"spec": arguments.spec, "request": arguments.request})
    # Planning refuses a wrong spec at once, and leaves no failed run.
    plan = await client.plan(job)
    if arguments.check_only:
        return {"preview": plan.preview}
    reply = await call.run(job)
    if reply.get("state") != State.COMPLETED:
        return _then_save(reply)
    return reply | await _save(call, reply["run_id"], folder)


@tool(_Change, "change")
async def change_project(call: Call, arguments: _Change) -> Reply:
    """Change an app that create_project made: its tables, fields or rules. Its data and hand edits are kept.

    It writes the code and a migration in a copy, tests them, and returns the diff. save_files then applies it.
    """
    client, folder = call.session.client, existing_folder(arguments.folder)

    async def job() -> Job:
        made, _ = await change.choose_job(
            client, folder, arguments.request.strip(), arguments.keep, arguments.take
        )
        return made

    reply = await _run(call, job)
    if reply.get("state") == State.COMPLETED:
        run = await client.get(reply["run_id"], view=RunView.STEPS)
        diff = await applying.short_diff(client, run.result["snapshot"], run, change.shown_first(run))
        more = "\n[The rest is left out.]" if len(diff) > MAX_CHARACTERS else ""
        reply["diff"] = diff[:MAX_CHARACTERS] + more
    return _then_save(reply)


@tool(_Save, destructive=True)
async def save_files(call: Call, arguments: _Save) -> Reply:
    """Write the files of a COMPLETED run to a local folder. For a run of change_project, this applies its diff."""
    return await _save(call, arguments.run_id, local_path(arguments.folder))


async def _run(call: Call, job: Callable[[], Awaitable[Job]]) -> Reply:
    """What the command would have printed on the way goes to the model."""
    with collected_notes() as notes:
        reply = await call.run(job)
    return reply | ({"notes": notes[:20]} if notes else {})


def _then_save(reply: Reply) -> Reply:
    if reply.get("state") in (State.FAILED, State.CANCELLED):
        return reply
    advice = "The folder is unchanged. Once the run is COMPLETED, call save_files to write to it."
    return reply | {"next": f"{reply.get('next', '')} {advice}".strip()}


async def _save(call: Call, run_id: str, folder: Path) -> Reply:
    client = call.session.client
    await call.find_run(run_id)
    run: Run = await client.get(run_id, view=RunView.STEPS)
    # The files of a run that waits for an approval are not to be had before it.
    if run.state is not State.COMPLETED:
        raise IllegalTransition(f"the run {run_id} is {run.state}, so its files were not saved")
    if run.workflow in change.WORKFLOWS:
        with collected_notes() as notes:
            await change.offer(client, existing_folder(str(folder)), run, "", yes=True, full=False)
        return {"saved": [note for note in notes if not note.endswith("\n")]}
    if not run.snapshot_id:
        raise IllegalTransition(f"the run {run_id} has no files")
    await client.download(run.snapshot_id, folder)
    start = {"start_command": create.start_command(run, folder)} if run.workflow == "create" else {}
    return {"saved_in": str(folder), **start}


CREW_TOOLS = [test_project, review_code, create_project, change_project, save_files]
