"""What a person can do to a run. Each change checks first, so a refusal leaves the run as it was."""

from __future__ import annotations

from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Step
from crewline.protocol.errors import IllegalTransition, NotFound, suggest
from crewline.protocol.states import EventType, State


def pause(live: LiveRun) -> None:
    run = live.run
    # A run that waits for an approval can be paused too, so that the answer does not set it going.
    if run.paused or run.state.ended:
        run.state.check_change(State.PAUSED, f"the run {run.id}")
    if run.ending:
        raise IllegalTransition(f"the run {run.id} is already ending as {run.ending}, and cannot be paused")
    run.paused = True
    live.move_run(State.PAUSED, "paused on request")


def resume(live: LiveRun, token_budget: int | None = None) -> None:
    run = live.run
    if not run.paused:
        asking = [step.id for step in live.steps.values() if step.question]
        fix = f"It waits for an answer: crewline runs approve {run.id} '{asking[0]}'" if asking else ""
        raise IllegalTransition(f"the run {run.id} is {run.state}, with no pause to lift", suggested_fix=fix)
    budget = run.token_budget if token_budget is None else token_budget
    if budget < run.token_budget_needed and not run.ending:
        raise IllegalTransition(
            f"the run {run.id} needs a budget of at least {run.token_budget_needed:,} tokens, not {budget:,}",
            suggested_fix=f"Give it more: crewline runs resume {run.id} --token-budget N",
        )
    run.paused, run.token_budget, run.token_budget_needed = False, budget, 0
    live.move_run(State.RUNNING, "resumed")


def cancel(live: LiveRun, by: str) -> None:
    run = live.run
    (State.COMPLETED if run.ending is State.COMPLETED else run.state).check_change(
        State.CANCELLED, f"the run {run.id}"
    )
    run.paused, run.token_budget_needed = False, 0
    if run.ending:
        # All that a run which is already ending can wait for is a question from an undo.
        for step in [step for step in live.steps.values() if step.question]:
            answer(live, step.id, approved=False, comment="the run was cancelled", by=by)
    if run.state is State.PAUSED:
        live.move_run(State.RUNNING, "cancelling")
    live.end_as(State.CANCELLED)


def answer(live: LiveRun, step_id: str, *, approved: bool, comment: str, by: str, question: str = "") -> None:
    step = find_step(live, step_id)
    if not step.question:
        asking = [other.id for other in live.steps.values() if other.question]
        fix = f"These steps are: {', '.join(asking[:10])}" if asking else ""
        raise IllegalTransition(
            f"the step {step.id} is {step.state}, and is not asking anything", suggested_fix=fix
        )
    if question not in ("", step.question):
        raise IllegalTransition(f"the step {step.id} is now asking something else: {step.question}")
    reason = f" ({comment})" if comment else ""
    verdict = f"{'approved' if approved else 'rejected'} by {by}: {step.question}{reason}"
    if approved:
        step.approved.append(step.question)
    else:
        step.rejection = verdict
    step.question, step.answered_by = "", by
    for waiting in (step, *live.ancestors(step)):
        waiting.waiting = bool(waiting.question)
        live.touch(waiting)
    live.emit(EventType.APPROVAL_RESOLVED, step, verdict, approved=approved, by=by)
    if live.run.state is State.PAUSED and not live.run.paused:
        live.move_run(State.RUNNING)


def find_step(live: LiveRun, step_id: str) -> Step:
    if step_id not in live.steps:
        raise NotFound(f"the run has no step {step_id!r}{suggest(step_id, live.steps)}")
    return live.steps[step_id]
