"""Retrying a run and forking one, with corrections."""

from __future__ import annotations

from starlette.responses import Response

from crewline.client import RunView, State, Step
from crewline.client.connection import id_or_random
from crewline.gateway.console.commands import after_refusal, done, moved_on, run_to_command, status_for
from crewline.gateway.console.corrections import CorrectionForm, Corrections
from crewline.gateway.console.rendering import url
from crewline.gateway.console.run_reading import read_step, read_steps, read_values
from crewline.gateway.console.visit import Visit, page
from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError, ParameterInvalid
from crewline.v1 import orchestrator_pb2 as pb

_MAX_FAILED_STEPS_READ = 100
_MAX_STEPS_TO_CORRECT = 8
_MAX_STEPS_TO_FORK_FROM = 1000
_MAX_NAMES_IN_A_NOTICE = 5


def can_be_corrected(step: Step) -> bool:
    """Whether a retry takes new parameters for it."""
    is_planned = step.kind in ("skill", "workflow") and not step.parent_id
    return step.state is State.FAILED and (is_planned or (step.kind == "item" and bool(step.skill)))


async def _retry(visit: Visit) -> Response:
    run, step_id, problem = await run_to_command(visit), visit.query("step"), None
    if visit.is_post:
        form = CorrectionForm.posted(visit)
        try:
            corrections = form.read()
            has_step_changes = corrections.removed or corrections.values.json != "{}"
            request = pb.RetryRunRequest(
                run_id=run.run_id,
                step_id=step_id if has_step_changes else "",
                parameters=corrections.values,
                remove=corrections.removed,
                context=corrections.context,
                request_id=id_or_random(visit.request_id),
                view=RunView.BASIC.wire,
            )
            await visit.client.connection.call(lambda x: x.runs.RetryRun, request)
            return done(visit, run, f"The run is being retried, {_what_changed(corrections)}.")
        except CrewlineError as error:
            if answer := await after_refusal(visit, "retry", error):
                return answer
            form.refuse(problem := error)
    elif "retry" not in run.commands:
        return moved_on(visit, run, "retry")
    elif step_id:
        [step] = (await read_step(visit.client, run.run_id, step_id, RunView.PARAMETERS)).steps
        form = CorrectionForm.showing(payloads.unwrap(step.parameters))
    else:
        form = await _form_of_inputs(visit)
    failed, _ = await read_steps(visit.client, run.run_id, _MAX_FAILED_STEPS_READ, states=[State.FAILED])
    # The inputs of a run of one skill are that skill's parameters.
    choices = [] if "/" in run.workflow else [x.id for x in failed.steps if can_be_corrected(x)]
    return await visit.render(
        "retry.html",
        status_for(problem),
        run=run,
        problem=problem,
        form=form,
        step_id=step_id,
        choices=list(dict.fromkeys([*choices[:_MAX_STEPS_TO_CORRECT], *filter(None, [step_id])])),
    )


async def _fork(visit: Visit) -> Response:
    run, problem = await run_to_command(visit), None
    if visit.is_post:
        form = CorrectionForm.posted(visit)
        try:
            corrections = form.read()
            if not visit.field("from"):
                raise ParameterInvalid("choose the step to start from")
            request = pb.ForkRunRequest(
                run_id=run.run_id,
                from_step=visit.field("from"),
                parameters=corrections.values,
                context=corrections.context,
                request_id=id_or_random(visit.request_id),
                view=RunView.BASIC.wire,
            )
            fork = (await visit.client.connection.call(lambda x: x.runs.ForkRun, request)).run
            notice = f"This is the new run, {_what_changed(corrections)}."
            return visit.redirect(url("runs", fork.run_id), notice)
        except CrewlineError as error:
            if answer := await after_refusal(visit, "fork", error):
                return answer
            form.refuse(problem := error)
    elif "fork" not in run.commands:
        return moved_on(visit, run, "fork")
    else:
        form = await _form_of_inputs(visit)
    plan, _ = await read_steps(visit.client, run.run_id, _MAX_STEPS_TO_FORK_FROM, parent_id="")
    failed = next((step.id for step in plan.steps if step.state is State.FAILED), "")
    chosen = visit.field("from") or visit.query("from") or failed
    return await visit.render(
        "fork.html",
        status_for(problem),
        run=run,
        problem=problem,
        form=form,
        chosen=chosen,
        choices=list(dict.fromkeys([*(step.id for step in plan.steps), *filter(None, [chosen])])),
    )


async def _form_of_inputs(visit: Visit) -> CorrectionForm:
    return CorrectionForm.showing(
        payloads.unwrap((await read_values(visit.client, visit.path("run_id"))).inputs)
    )


def _what_changed(corrections: Corrections) -> str:
    names = [name[:60] for name in corrections.names[:_MAX_NAMES_IN_A_NOTICE]]
    if others := len(corrections.names) - len(names):
        names.append(f"and {others} more")
    return f"with changes to {', '.join(names)}" if names else "with no changes"


ROUTES = [
    page("/runs/{run_id}/retry", _retry, ["GET", "POST"]),
    page("/runs/{run_id}/fork", _fork, ["GET", "POST"]),
]
