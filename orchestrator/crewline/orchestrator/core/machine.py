"""The one way into the core: a run, an input and the time give changes, events and effects."""

from __future__ import annotations

from crewline.orchestrator.core import (
    approvals,
    attempts,
    calls,
    children,
    commands,
    forks,
    inputs,
    lifecycle,
    logs,
    parent,
    places,
    reports,
    rerun,
    scheduler,
    signals,
    tokens,
    waiting,
    waits,
)
from crewline.orchestrator.core.effects import Effect
from crewline.orchestrator.core.open_attempt import OpenAttempt
from crewline.orchestrator.core.records import MAX_RUN_BYTES
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Phase, Step, planned_kind
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError
from crewline.protocol.states import EventType, State


def handle(run: RunState, given: inputs.Input, now: float) -> tuple[list[Effect], CrewlineError | None]:
    """Returns the effects to carry out, and the refusal if there is one. What to store is left in `run.changes`."""
    run.now, refusal = now, None
    try:
        if isinstance(given, inputs.FromAttempt):
            _from_attempt(run, given)
        elif isinstance(given, inputs.Command):
            _from_person(run, given)
        elif isinstance(given, inputs.FromRun):
            _from_run(run, given)
        else:
            _from_runtime(run, given)
    except CrewlineError as error:
        if not isinstance(given, inputs.Command | inputs.Request | inputs.Reported):
            raise
        refusal = error
    scheduler.settle(run)
    parent.report(run)
    effects, run.effects = run.effects, []
    return effects, refusal


def _from_person(run: RunState, command: inputs.Command) -> None:
    match command:
        case inputs.Pause():
            commands.pause(run)
        case inputs.Resume():
            commands.resume(run, command)
        case inputs.Cancel():
            commands.cancel(run, command.by)
        case inputs.Answer():
            approvals.answer(run, command)
        case inputs.AnswerValue():
            waiting.answer(run, command)
        case inputs.Signal():
            signals.receive(run, command)
        case inputs.Retry():
            rerun.check_not_an_ended_child(run)
            rerun.retry(run, command)
        case inputs.Undo():
            rerun.undo(run, command)
            parent.go_on_alone(run)


def _from_run(run: RunState, given: inputs.FromRun) -> None:
    match given:
        case inputs.FromParent():
            parent.obey(run, given)
        case inputs.FromChild():
            children.hear(run, given)
        case inputs.PlaceGranted():
            places.grant(run, given.start_at)


def _from_attempt(run: RunState, given: inputs.FromAttempt) -> None:
    step, attempt = run.steps[given.step_id], run.attempts[given.step_id]
    run.wake(step)
    if isinstance(given, inputs.Ended):
        return attempts.end(run, step, attempt, given)
    if isinstance(given, inputs.Logged):
        # Also from an attempt that has been stopped, whose last lines tell how it cleaned up.
        return logs.add(run, step, attempt, given)
    if attempt.stop:
        # It is fenced. What it has spent still counts.
        return tokens.settle(run, step, attempt, given) if isinstance(given, inputs.TokensSettled) else None
    return _from_working_attempt(run, step, attempt, given)


def _from_working_attempt(run: RunState, step: Step, attempt: OpenAttempt, given: inputs.FromAttempt) -> None:
    match given:
        case inputs.AgentReached():
            return attempts.start(run, step, attempt, given)
        case inputs.Reported():
            reports.report(run, step, attempt, given)
        case inputs.Checkpointed():
            reports.checkpoint(run, step, attempt, given)
        case inputs.Asked():
            approvals.ask_within(run, step, attempt, given)
        case inputs.TokensAsked():
            tokens.request(run, step, attempt, given)
        case inputs.TokensSettled():
            tokens.settle(run, step, attempt, given)
        case inputs.Called():
            calls.make(run, step, attempt, given)
        case inputs.Idle():
            attempt.idle_on = given.request_ids
        case inputs.CallAbandoned():
            calls.abandon(run, attempt, given.request_id)
    return reports.check_event_size(run, step)


def _from_runtime(run: RunState, given: inputs.Input) -> None:
    match given:
        case inputs.Done():
            _job_done(run, given)
        case inputs.Tick():
            run.wake_due()
        case inputs.Create():
            _create(run, given)
        case inputs.Load():
            _load(run)
        case inputs.Fault():
            _fail_for_fault(run, given)
        case inputs.Drain():
            run.draining = True
            run.wake_working()
            tokens.serve_waiting(run)
        case inputs.EnvironmentMissing() if not run.record.paused:
            run.emit(EventType.LOG, None, given.message, level="warning")
            commands.hold(run, "waiting for its environment")


def _job_done(run: RunState, done: inputs.Done) -> None:
    job = run.jobs.get(done.step_id)
    if job is None or job.ticket != done.ticket:
        return
    del run.jobs[done.step_id]
    if step := run.steps.get(done.step_id):
        run.wake(step)
    if done.failure:
        job.on_failure(done.failure)
    else:
        job.on_value(done.value)


def _create(run: RunState, given: inputs.Create) -> None:
    run.set_plan(run.plan)
    for name, node in run.plan.workflow.steps.items():
        kind = planned_kind(node)
        run.add(
            name, node.skill, kind=kind, needs=node.needs or (), action=node.action, workflow=node.workflow
        )
    run.emit(EventType.RUN_STATE, None, run.record.state, state=run.record.state)
    if given.warning:
        run.emit(EventType.LOG, None, given.warning, level="warning")
    if given.fork:
        forks.inherit(run, given.fork)
    scheduler.rebuild(run)


def _load(run: RunState) -> None:
    """Attempts that were open are lost. Each is made again under the same idempotency key, and uses no retry."""
    if run.record.state.ended:
        scheduler.rebuild(run)
        return
    for step in run.steps.values():
        if step.phase in (Phase.RUNNING, Phase.STOPPING):
            if isinstance(step.wait, waits.Approval):
                run.move(step, Phase.READY, step.wait, resuming=True, unfinished=False)
            elif step.error and step.error.code == "APPROVAL_REJECTED":
                lifecycle.fail(run, step, step.error)
            else:
                run.update(step, reply_lost=True)
                lifecycle.suspend(run, step, Phase.READY, waits.RESUME if run.record.paused else None)
    if run.size.total > MAX_RUN_BYTES:
        run.fail_for_limit(limits.RUN_SIZE.exceeded("the run"))
    scheduler.rebuild(run)


def _fail_for_fault(run: RunState, fault: inputs.Fault) -> None:
    """It comes in place of `Load`."""
    record, message = run.record, fault.failure.message
    if record.state.ended:
        return
    # Another attempt would only bring the same fault again.
    for step in run.steps.values():
        if step.unfinished and not run.is_undoing(step):
            run.update(step, unfinished=False)
    run.emit(EventType.LOG, None, message, level="error")
    if record.ending is State.COMPLETED:
        record.ending = None
    run.end_as(State.FAILED, fault.failure)
    record.paused = record.held_for_repair = False
    run.move_run(State.RUNNING)
    _load(run)
    for step in filter(None, map(run.steps.get, fault.succeeded)):
        if not step.succeeded_at and lifecycle.undo_of(run, step):
            lifecycle.note_not_undone(run, step, message)
