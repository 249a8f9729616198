"""The workflows that can be started by name, and the form that starts one."""

from __future__ import annotations

from dataclasses import replace

from starlette.datastructures import UploadFile
from starlette.responses import Response

from crewline.client import Job, Plan, Priority, RunView, WorkflowInfo
from crewline.gateway import refusals
from crewline.gateway.console import graph
from crewline.gateway.console.label_search import parse_labels
from crewline.gateway.console.rendering import url
from crewline.gateway.console.schema_form import SchemaForm
from crewline.gateway.console.typed_values import MAX_TOKEN_BUDGET
from crewline.gateway.console.visit import Visit, page
from crewline.gateway.http.uploads import upload_files
from crewline.protocol import limits
from crewline.protocol.errors import (
    CrewlineError,
    NotFound,
    ParameterInvalid,
    PermissionDenied,
    Unauthenticated,
    Violation,
)

_MAX_UPLOAD_MIB = 100
_OPTIONS = {
    "properties": {
        "labels": {
            "type": "string",
            "maxLength": 200,
            "description": "To find the run by, such as: order=42 region=north",
        },
        "session": {
            "type": "string",
            "maxLength": 64,
            "description": "The id of the session that gives it context.",
        },
        "priority": {
            "enum": [str(x) for x in Priority],
            "default": str(Priority.MEDIUM),
            "description": "Who goes first when an agent is busy.",
        },
        "token_budget": {
            "type": "integer",
            "minimum": 0,
            "description": "The most model tokens that it may spend.",
        },
    }
}


async def _list(visit: Visit) -> Response:
    return await visit.render("workflows.html", workflows=await visit.client.workflows())


async def _workflow(visit: Visit) -> Response:
    name = visit.path("name")
    if not (found := await visit.client.workflows(name)):
        raise NotFound(f"there is no workflow named {name!r}")
    start = _StartForm(visit, found[0])
    plan: Plan | None = None
    error = None
    if visit.is_post:
        try:
            job = await start.read()
            # The workflow's preview may refuse what StartRun would take, and here the form can still be corrected.
            plan = await visit.client.plan(job)
            if visit.field("action") != "check":
                run = await visit.client.start(job, request_id=visit.request_id, view=RunView.BASIC)
                return visit.redirect(url("runs", run.run_id))
        except Unauthenticated:
            raise
        except CrewlineError as refusal:
            start.refuse(error := refusal)
    return await visit.render(
        "workflow.html",
        refusals.http_status(error) if error else 200,
        workflow=found[0],
        graph=graph.of_plan(found[0].steps),
        start=start,
        plan=plan,
        max_upload_mib=_MAX_UPLOAD_MIB,
        error=error,
    )


class _StartForm:
    """A workflow's inputs, the options of any run, and files."""

    def __init__(self, visit: Visit, workflow: WorkflowInfo) -> None:
        self._visit, self._name = visit, workflow.name
        self.inputs = SchemaForm(workflow.input_schema, label="Inputs")
        self.options = SchemaForm(_OPTIONS, prefix="option")
        self.snapshot_id = visit.field("snapshot")
        """A browser cannot be handed its files back, so a form that is shown again refers to those it sent."""

    async def read(self) -> Job:
        visit = self._visit
        self.inputs.keep(visit.form)
        self.options.keep(visit.form)
        if not visit.may("run"):
            raise PermissionDenied(f"{visit.name} cannot start a run: that takes the role run")
        if files := [x for x in visit.form.getlist("files") if isinstance(x, UploadFile) and x.filename]:
            self.snapshot_id = await upload_files(visit.client, files)
        job = Job(self._name, self.inputs.read(visit), files=self.snapshot_id)
        options = self.options.read(visit)
        try:
            labels = parse_labels(options.get("labels", "").strip())
        except ParameterInvalid as error:
            raise self._bad_option("labels", error.message) from None
        if not 0 <= options.get("token_budget", 0) <= MAX_TOKEN_BUDGET:
            raise self._bad_option("token_budget", f"must be from 0 to {MAX_TOKEN_BUDGET:,}")
        return replace(
            job,
            labels=labels,
            session=options.get("session", "").strip(),
            priority=options.get("priority", Priority.MEDIUM),
            token_budget=options.get("token_budget"),
        )

    def refuse(self, error: CrewlineError) -> None:
        if not self.options.has_errors:
            self.inputs.refuse(error)

    def _bad_option(self, name: str, description: str) -> ParameterInvalid:
        error = ParameterInvalid.of([Violation(name, description)])
        self.options.refuse(error)
        return error


ROUTES = [
    page("/workflows", _list),
    page("/workflows/{name}", _workflow, ("GET", "POST"), max_body_size=_MAX_UPLOAD_MIB * limits.MIB),
]
