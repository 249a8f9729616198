"""The crew's jobs as MCP tools on local folders. Each makes the same job as its command does."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from pydantic import Field, field_validator

from crewline.cli.crew import change, create, review, test
from crewline.cli.crew.mcp_files import label_for, save, save_files
from crewline.cli.output.terminal import collected_notes, note, to_json
from crewline.client import Job, State, check_destination
from crewline.gateway.mcp.calls import Call
from crewline.gateway.mcp.folders import existing_folder, local_path
from crewline.gateway.mcp.replies import SIDE_BYTES, Reply, of_error
from crewline.gateway.mcp.sizes import fitted
from crewline.gateway.mcp.tools import Arguments, tool
from crewline.protocol.errors import CrewlineError, ParameterInvalid

_EDIT_IT_YOURSELF = (
    "For other tables, fields or rules in a created app, edit design/spec.yaml and call change_project with no "
    "request. For anything else, edit the code yourself and call test_project."
)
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
      status:
        choices: [booked, out, returned]
        required: true
        default: booked
        transitions: {booked: [out], out: [returned]}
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
    since: str = Field(
        "", description="A git revision, such as main or HEAD. Review only what changed since."
    )


class _Create(Arguments):
    folder: str = Field(description="The absolute path of a new or empty folder to save the project in.")
    spec: str = Field("", description=_SPEC_FORMAT)
    request: str = Field("", description="In place of a spec, one simple sentence. A spec is more exact.")
    sql_file: str = Field(
        "", description="In place of a spec, the path of a SQLite, PostgreSQL or MySQL dump."
    )
    check_only: bool = Field(False, description="Only check it, and say what would be built.")

    @field_validator("spec", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        """A model may send the spec as an object. JSON is YAML."""
        return to_json(value, indent=1) if isinstance(value, dict) else value


class _Change(_Project):
    request: str = Field(
        "",
        description='Such as "add suppliers". Or edit design/spec.yaml, which is more exact, and leave this out.',
    )
    keep: list[str] = Field([], description="After a conflict: files whose own lines win.")
    take: list[str] = Field([], description="After a conflict: files whose new lines win.")


@tool(_Project, "tester/test")
async def test_project(call: Call, arguments: _Project) -> Reply:
    """Run a Python project's tests, and return the counts, the failures and the coverage.

    A copy of the folder is installed as the project declares, and tested in a sandbox.
    """

    async def job() -> Job:
        folder = existing_folder(call.session, arguments.folder)
        files, inside = await test.upload_project(call.session.client, folder)
        return Job(
            "tester/test", {"path": inside}, files=files, timeout=_TIMEOUT_SECONDS, labels=label_for(folder)
        )

    return await _run(call, job)


@tool(_Review, "reviewer/code-review", read_only=True)
async def review_code(call: Call, arguments: _Review) -> Reply:
    """Find bugs, security faults, committed secrets and broken docs in Python code, each with its file and line.

    It reads the code and does not run it. The findings' paths start at the reply's `folder`.
    """

    async def job() -> Job:
        path = local_path(call.session, arguments.path)
        made, root = await review.review_job(
            call.session.client,
            path,
            _TIMEOUT_SECONDS,
            strict=arguments.strict,
            since=arguments.since or None,
        )
        return replace(made, labels=label_for(root))

    return await _run(call, job)


@tool(_Create, "create")
async def create_project(call: Call, arguments: _Create) -> Reply:
    """Build a new, tested web app that keeps records: FastAPI, a database, pages, login, search and import.

    Write a spec from what the user wants, and pass it. Use it for a CRM, an inventory, a helpdesk and the like.
    """
    if sum(map(bool, (arguments.spec, arguments.request, arguments.sql_file))) != 1:
        raise ParameterInvalid("give one of `spec`, `request` and `sql_file`")
    client, folder = call.session.client, local_path(call.session, arguments.folder)
    check_destination(folder)
    source = {"spec": arguments.spec, "request": arguments.request}
    if arguments.sql_file:
        source = await asyncio.to_thread(create.sql_source, local_path(call.session, arguments.sql_file))
    made = Job("create", source, labels=label_for(folder))
    # Planning refuses a wrong spec at once, and leaves no failed run.
    preview = (await client.plan(made)).preview
    design = {
        key: fitted(preview[key], SIDE_BYTES) for key in ("built", "assumed", "not_built") if preview[key]
    }
    if arguments.check_only:
        return design

    async def job() -> Job:
        return made

    reply = await call.run(job) | design
    if reply.get("state") != State.COMPLETED:
        return reply
    del reply["next"]
    try:
        return reply | await save(call, reply["run_id"], folder)
    except CrewlineError as error:
        return reply | {"error": of_error(error), "next": "It is built. Call save_files with another folder."}


@tool(_Change, *change.WORKFLOWS)
async def change_project(call: Call, arguments: _Change) -> Reply:
    """Change an app that create_project made: its tables, fields or rules. Its data and hand edits are kept.

    It writes the code and a migration in a copy, tests them, and returns the diff. save_files then applies it.
    For any other change, edit the files yourself and call test_project.
    """

    async def job() -> Job:
        folder = existing_folder(call.session, arguments.folder)
        made, lacks_model = await change.choose_job(
            call.session.client, folder, arguments.request.strip(), arguments.keep, arguments.take
        )
        if lacks_model:
            note(_EDIT_IT_YOURSELF)
        return replace(made, labels=label_for(folder))

    try:
        return await _run(call, job)
    except ParameterInvalid as error:
        # The command's advice is to configure a model, and an assistant is one.
        if change.NEEDS_MODEL in error.suggested_fix:
            error.suggested_fix = _EDIT_IT_YOURSELF
        raise


async def _run(call: Call, job: Callable[[], Awaitable[Job]]) -> Reply:
    """What the command would have printed on the way goes to the model."""
    with collected_notes() as notes:
        reply = await call.run(job)
    return reply | ({"notes": fitted(notes, SIDE_BYTES)} if notes else {})


CREW_TOOLS = [test_project, review_code, create_project, change_project, save_files]
