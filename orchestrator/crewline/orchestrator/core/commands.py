"""What a person can do to an open run. Each command checks first, so a refusal leaves the run as it was."""

from __future__ import annotations

from crewline.orchestrator.core import approvals, inputs, lifecycle, places, scheduler, tokens, waits
from crewline.orchestrator.core.records import Failure, Run
from crewline.orchestrator.core.state import RunState
from crewline.protocol.errors import IllegalTransition, WaitTimeout
from crewline.protocol.states import EventType, State


def that_fit(record: Run) -> list[str]:
    """The commands to offer a person. Each still makes its own checks, some of which need the run's steps."""
    if record.state.ended:
        has_failed = record.state is not State.COMPLETED or record.has_failed_items
        fit = {"retry": has_failed and not record.parent, "undo": bool(record.owed_undos), "fork": True}
    else:
        fit = {
            "pause": not (record.paused or record.ending or record.held_for_repair),
            "resume": record.paused,
            "cancel": record.ending is not State.COMPLETED,
            "retry": record.held_for_repair,
            "signal": record.held_for_repair or not record.ending,
        }
    return [name for name, fits in fit.items() if fits]


def pause(run: RunState) -> None:
    record = run.record
    # A run that waits for an approval can be paused too, so that the answer does not set it going.
    if record.paused or record.state.ended:
        record.state.check_change(State.PAUSED, f"the run {record.id}")
    if record.held_for_repair:
        raise IllegalTransition(f"the run {record.id} is held for repair; retry it, or cancel it")
    if record.ending:
        raise IllegalTransition(
            f"the run {record.id} is already ending as {record.ending}, and cannot be paused"
        )
    hold(run, "paused on request")


def hold(run: RunState, reason: str) -> None:
    run.record.paused = True
    run.changed()
    run.move_run(State.PAUSED, reason)
    run.wake_working()
    tokens.serve_waiting(run)


def resume(run: RunState, given: inputs.Resume) -> None:
    record = run.record
    if not record.paused:
        raise IllegalTransition(
            f"the run {record.id} is {record.state}, with no pause to lift", suggested_fix=next_action(run)
        )
    if record.parent and given.token_budget is not None:
        raise IllegalTransition(
            f"the run {record.id} has the budget of its parent, the run {record.parent_run_id}"
        )
    budget = record.token_budget if given.token_budget is None else given.token_budget
    least = record.token_budget_needed - record.token_budget_spare
    if budget < least and not record.ending:
        raise IllegalTransition(
            f"the run {record.id} needs a budget of at least {least:,} tokens, not {budget:,}",
            suggested_fix=f"Give it more: crewline runs resume {record.id} --token-budget N",
        )
    record.token_budget = budget
    lift_pause(run, "resumed")
    change_environment(run, given.environment)


def next_action(run: RunState) -> str:
    """What the run waits for from a person, for the refusal of another command."""
    for step_id in (*run.asking, *run.paused_children):
        wait = run.steps[step_id].wait
        asked = wait.report.question if isinstance(wait, waits.Child) else wait
        if asked:
            verb, option = ("answer", " --value JSON") if asked.kind == "answer" else ("approve", "")
            return f"It waits for an answer: crewline runs {verb} {run.record.id} '{step_id}'{option}"
        if isinstance(wait, waits.Child):
            return f"It waits for its child, which is paused: crewline runs show {wait.run_id}"
    return ""


def cancel(run: RunState, by: str) -> None:
    record = run.record
    state = State.COMPLETED if record.ending is State.COMPLETED else record.state
    state.check_change(State.CANCELLED, f"the run {record.id}")
    # An undo's question would otherwise keep the run from ending.
    for step_id in [x for x in run.asking if run.is_undoing(run.steps[x])]:
        if step_id in run.asking:
            approvals.answer(run, inputs.Answer(step_id, False, by, "the run was cancelled"))
    # So would an undo's wait for a signal. It fails as a rejected question does, so its undo stays owed.
    for step in [run.steps[x] for x in run.schedule.listening]:
        if run.is_undoing(step) and isinstance(step.wait, waits.Signal):
            problem = f"the run was cancelled while {step.id} waited for the signal {step.wait.shown_name}"
            lifecycle.fail(run, step, Failure.of(WaitTimeout(problem)))
    record.held_for_repair = False
    if record.state is State.PAUSED:
        lift_pause(run, "cancelling")
    run.end_as(State.CANCELLED)


def lift_pause(run: RunState, message: str) -> None:
    run.record.paused, run.record.token_budget_needed, run.record.token_budget_spare = False, 0, 0
    run.move_run(State.RUNNING if places.may_start(run) else State.PENDING, message)
    scheduler.rebuild(run)
    for step_id in run.schedule.open_items:
        lifecycle.show_paused(run, run.steps[step_id], False)


def change_environment(run: RunState, change: inputs.EnvironmentChange | None) -> None:
    if change:
        run.record.environment = change.id
        for note in change.notes:
            run.emit(EventType.LOG, None, note, level="warning")
