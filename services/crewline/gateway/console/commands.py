"""Pause, resume, cancel and undo, and what the pages of all commands share."""

from __future__ import annotations

from starlette.responses import Response

from crewline.client import Run, RunView, State
from crewline.gateway import refusals
from crewline.gateway.console import captions, typed_values
from crewline.gateway.console.rendering import url
from crewline.gateway.console.run_reading import read_steps
from crewline.gateway.console.visit import Visit, page
from crewline.protocol.errors import (
    CrewlineError,
    IllegalTransition,
    ParameterInvalid,
    PermissionDenied,
    Unauthenticated,
)

_MAX_STEPS_READ = 500
_REFUSALS = {
    "pause": "cannot be paused",
    "resume": "has no pause to lift",
    "cancel": "cannot be cancelled",
    "retry": "cannot be retried",
    "undo": "owes no undo",
    "fork": "cannot be forked",
    "signal": "takes no signal",
}


async def run_to_command(visit: Visit) -> Run:
    """The orchestrator would refuse the command, but only after the person had filled in its form."""
    if not visit.may("run"):
        raise PermissionDenied(
            f"{visit.name} may look at runs, and not change them",
            suggested_fix="Ask for a token with the role 'run'.",
        )
    return await visit.client.get(visit.path("run_id"), view=RunView.BASIC)


def done(visit: Visit, run: Run, notice: str) -> Response:
    return visit.redirect(url("runs", run.run_id), notice)


def moved_on(visit: Visit, run: Run, command: str) -> Response:
    """For a command from a page that was out of date."""
    notice = f"Nothing was done: this run {_standing(run)}, and {_REFUSALS[command]}."
    return visit.redirect(url("runs", run.run_id), notice, "warning")


async def after_refusal(visit: Visit, command: str, error: CrewlineError) -> Response | None:
    """The answer if the run has moved on. Otherwise None, and the form is to be shown again."""
    if isinstance(error, Unauthenticated):
        raise error
    if isinstance(error, IllegalTransition):
        run = await visit.client.get(visit.path("run_id"), view=RunView.BASIC)
        if command not in run.commands:
            return moved_on(visit, run, command)
    return None


def status_for(problem: CrewlineError | None) -> int:
    return refusals.http_status(problem) if problem else 200


def _standing(run: Run) -> str:
    if run.state.ended:
        return "was cancelled" if run.state is State.CANCELLED else f"has {run.state.lower()}"
    if run.wait and run.wait.kind == "repair":
        return "is held for repair"
    if "resume" in run.commands:
        return "is paused"
    if "pause" not in run.commands:
        return "is ending"
    return "waits for an answer" if run.state is State.PAUSED else f"is {run.state.lower()}"


async def _pause(visit: Visit) -> Response:
    run = await run_to_command(visit)
    try:
        await visit.client.pause(run.run_id, request_id=visit.request_id, view=RunView.BASIC)
    except IllegalTransition as error:
        if answer := await after_refusal(visit, "pause", error):
            return answer
        raise
    return done(visit, run, "Paused. Nothing more starts until the run is resumed.")


async def _resume(visit: Visit) -> Response:
    run, problem = await run_to_command(visit), None
    # The orchestrator takes a resume of a run that is held for repair as a retry, which nobody has asked for here.
    if "resume" not in run.commands and (not visit.is_post or (run.wait and run.wait.kind == "repair")):
        return moved_on(visit, run, "resume")
    if visit.is_post:
        try:
            budget = _budget(visit.field("budget")) if "budget" in visit.form else None
            # An old form must not lower the budget that someone has given since.
            if budget is not None and visit.field("old_budget") != str(run.token_budget):
                notice = f"The budget has been changed to {run.token_budget:,} tokens. Nothing more was done."
                return visit.redirect(
                    url("runs", run.run_id), notice, "done" if budget == run.token_budget else "warning"
                )
            await visit.client.resume(
                run.run_id, token_budget=budget, request_id=visit.request_id, view=RunView.BASIC
            )
            return done(visit, run, f"Resumed, with a budget of {budget:,} tokens." if budget else "Resumed.")
        except CrewlineError as error:
            if answer := await after_refusal(visit, "resume", error):
                return answer
            problem = error
    suggested = max(2 * run.token_budget, run.token_budget_needed)
    typed = visit.field("budget") if "budget" in visit.form else suggested
    return await visit.render("resume.html", status_for(problem), run=run, problem=problem, budget=typed)


def _budget(typed: str) -> int:
    try:
        budget = typed_values.integer(typed)
    except ValueError as error:
        raise ParameterInvalid(f"the budget {error}") from None
    typed_values.check_budget(budget)
    return budget


async def _cancel(visit: Visit) -> Response:
    run, problem = await run_to_command(visit), None
    if visit.is_post:
        try:
            await visit.client.cancel(run.run_id, request_id=visit.request_id, view=RunView.BASIC)
            return done(visit, run, "The run has been told to stop, and to undo its finished steps.")
        except CrewlineError as error:
            if answer := await after_refusal(visit, "cancel", error):
                return answer
            problem = error
    elif "cancel" not in run.commands:
        return moved_on(visit, run, "cancel")
    states = (State.RUNNING, State.PAUSED, State.COMPLETED, State.FAILED)
    run, more = await read_steps(visit.client, run.run_id, _MAX_STEPS_READ, states=states)
    by_id = {step.id: step for step in run.steps}
    return await visit.render(
        "cancel.html",
        status_for(problem),
        run=run,
        problem=problem,
        stopped=[step for step in run.steps if not step.state.ended],
        undone=[step for step in run.steps if step.undo and captions.status_of(step, by_id) != "undone"],
        has_more=bool(more),
    )


async def _undo(visit: Visit) -> Response:
    run, problem = await run_to_command(visit), None
    if visit.is_post:
        try:
            await visit.client.undo(run.run_id, request_id=visit.request_id, view=RunView.BASIC)
            return done(visit, run, "The undos are being tried again.")
        except CrewlineError as error:
            if answer := await after_refusal(visit, "undo", error):
                return answer
            problem = error
    elif "undo" not in run.commands:
        return moved_on(visit, run, "undo")
    run, _ = await read_steps(visit.client, run.run_id, _MAX_STEPS_READ, states=[State.FAILED])
    errors = {step.parent_id: step.error for step in run.steps if step.kind == "undo"}
    return await visit.render("undo.html", status_for(problem), run=run, problem=problem, errors=errors)


ROUTES = [
    page("/runs/{run_id}/pause", _pause, ["POST"]),
    page("/runs/{run_id}/resume", _resume, ["GET", "POST"]),
    page("/runs/{run_id}/cancel", _cancel, ["GET", "POST"]),
    page("/runs/{run_id}/undo", _undo, ["GET", "POST"]),
]
