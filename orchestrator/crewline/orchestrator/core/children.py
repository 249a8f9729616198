"""The parent's side of a child workflow: a step that keeps its child's orders current, and takes its outcome."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from functools import partial

from crewline.orchestrator.core import effects, family, inputs, lifecycle, outcomes, tokens, waits
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.protocol import errors, limits
from crewline.protocol.states import EventType, State

_IN_THE_CHILD = "child"
"""In place of a digest of values, so that an approval in the child covers no question of its step's own."""


def begin(run: RunState, step: Step) -> None:
    """All tries of one generation of a step have the same child, which keeps its finished steps between them."""
    owner = _owner(run, step)
    if step is owner:
        if step.child and _has_outdated_context(run, step):
            approvals = step.approvals
            lifecycle.renew(run, step)
            run.update(step, approvals=approvals)
        child_id = hashlib.sha256(step.idempotency_key(run.record.id).encode()).hexdigest()[:16]
        if step.child is None or step.child.run_id != child_id:
            # The files that a recovery has repaired are changes to those that the step had then.
            is_repaired = step.saved.snapshot is not None
            base = step.base_snapshot if is_repaired else lifecycle.snapshot_to_start_from(run, step)
            run.update(step, child=family.Account(child_id, base or ""))
        assert step.child
        run.update(step, base_snapshot=step.child.first_snapshot, context_read_at=run.record.last_sequence)
    assert owner.child
    doing = "running" if step is owner else "undoing"
    message = f"{doing} the workflow {owner.workflow} as the run {owner.child.run_id}"
    run.emit(EventType.SKILL_STARTED, step, message, attempt=step.attempts + 1, run_id=owner.child.run_id)
    order = family.Order(run.record.last_sequence, "run" if step is owner else "undo")
    call = lifecycle.definition(run, step) if step is owner else None
    timeout = call.timeout if call else step.timeout
    wait = waits.Child("child", owner.child.run_id, order, until=timeout and run.now + timeout)
    run.move(step, Phase.WAITING, wait, attempts=step.attempts + 1)


def follow(run: RunState, step: Step, wait: waits.Child) -> None:
    record = run.record
    if wait.report.ended_as:
        work = effects.CollectChild(wait.run_id)
        run.start_job(step.id, work, partial(_conclude, run, step), partial(lifecycle.fail, run, step))
        return
    if wait.order.goal == "run":
        if record.ending and not (record.held_for_repair or run.is_undoing(step)):
            lifecycle.cancel(run, step)
        elif wait.until and not run.is_paused and run.now >= wait.until:
            _change(run, step, order=wait.order.revised(goal="cancel"), timed_out=True)
        elif wait.until and not run.is_paused:
            run.wake_at(step.id, wait.until)
    _give_tokens(run, step)
    _send_order(run, step)


def hear(run: RunState, given: inputs.FromChild) -> None:
    step, report = _step_of(run, given), given.report
    wait = step.wait if step else None
    if not (step and isinstance(wait, waits.Child)):
        return
    if report.number != wait.order.number or given.sequence < wait.sequence:
        return
    if report.question and report.question != wait.report.question:
        asked = report.question
        kind = EventType.APPROVAL_REQUESTED if asked.kind == "approval" else EventType.QUESTION_ASKED
        run.emit(kind, step, asked.question, id=asked.id, key=asked.key, run_id=wait.run_id)
    _note_that_it_exists(run, step)
    _change(run, step, report=report, sequence=given.sequence)
    _charge(run, step, 0)
    lifecycle.show_above(run, step)
    tokens.serve_waiting(run)


def _has_outdated_context(run: RunState, step: Step) -> bool:
    """A child keeps the context that it started with, so it cannot go on if a key that it read has been set since."""
    writers = (run.context_writers.get(key) for key in step.context_keys)
    return any(writer and writer.succeeded_at > step.context_read_at for writer in writers)


def _note_that_it_exists(run: RunState, step: Step) -> None:
    if step.child and not step.child.exists:
        run.update(step, child=replace(step.child, exists=True))


def _step_of(run: RunState, given: inputs.FromChild) -> Step | None:
    for step_id in (given.step_id, f"{given.step_id}:{Kind.UNDO}"):
        step = run.steps.get(step_id)
        if step and isinstance(step.wait, waits.Child) and step.wait.run_id == given.run_id:
            return step
    return None


def _owner(run: RunState, step: Step) -> Step:
    """The step that started the child: this one, or the one that this undoes."""
    return run.steps[step.parent_id] if step.kind is Kind.UNDO else step


def _wait_of(step: Step) -> waits.Child:
    assert isinstance(step.wait, waits.Child)
    return step.wait


def _change(run: RunState, step: Step, **fields: object) -> None:
    run.move(step, Phase.WAITING, replace(_wait_of(step), **fields))  # type: ignore[arg-type]


def _give_tokens(run: RunState, step: Step) -> None:
    wait, account = _wait_of(step), _owner(run, step).child
    assert account
    run.hungry_children.pop(step.id, None)
    wanted, spare = wait.report.wanted, wait.report.spare
    needed = wanted - account.granted
    is_served = needed <= (spare if wait.order.fitted == wanted else 0)
    if is_served or wait.order.refused >= wanted or run.is_paused:
        return
    match tokens.decide(run, step, needed, spare):
        case "grant":
            _charge(run, step, granted := tokens.fit(run, needed))
            if granted < needed:
                _change(run, step, order=_wait_of(step).order.revised(fitted=wanted))
        case "wait":
            run.hungry_children[step.id] = needed, spare
        case "refuse":
            _change(run, step, order=wait.order.revised(refused=wanted))


def _charge(run: RunState, step: Step, granted: int) -> None:
    """The parent counts as used all that its child holds, and all that the child has used unasked."""
    owner, report = _owner(run, step), _wait_of(step).report
    assert owner.child
    granted += owner.child.granted
    charged = max(granted - report.returned, report.used)
    tokens.charge(run, owner, charged - owner.child.charged)
    run.update(owner, child=replace(owner.child, granted=granted, charged=charged))
    if (order := _wait_of(step).order).granted != granted:
        _change(run, step, order=order.revised(granted=granted))


def _send_order(run: RunState, step: Step) -> None:
    wait, account = _wait_of(step), _owner(run, step).child
    assert account
    order = wait.order.revised(paused=run.record.paused, granted=account.granted)
    if order != wait.order:
        _change(run, step, order=order)
    if order == wait.told or step.id in run.jobs:
        return
    start = None
    if wait.told is None and step.kind is not Kind.UNDO:
        assert step.parameters
        depth = run.record.parent.depth + 1 if run.record.parent else 1
        if depth > limits.WORKFLOW_NESTING.value:
            lifecycle.fail(run, step, Failure.of(limits.WORKFLOW_NESTING.exceeded(step.id)))
            return
        caller = run.steps[step.parent_id].skill if step.kind is Kind.CALL else ""
        start = effects.ChildStart(
            step.id,
            depth,
            step.workflow,
            step.parameters,
            run.context_updates(),
            step.own_snapshot,
            caller,
        )

    def note_told(_: object) -> None:
        _note_that_it_exists(run, step)
        _change(run, step, told=order)

    run.start_job(
        step.id, effects.OrderChild(wait.run_id, order, start), note_told, partial(_fail, run, step)
    )


def _fail(run: RunState, step: Step, failure: Failure) -> None:
    if _wait_of(step).order.goal == "cancel" and not _wait_of(step).timed_out:
        lifecycle.end_cancelled(run, step)
    else:
        outcomes.fail_with(run, step, failure.to_error())


def _conclude(run: RunState, step: Step, end: inputs.ChildEnd) -> None:
    wait, success = _wait_of(step), end.success
    state, name = wait.report.ended_as, f"the workflow {_owner(run, step).workflow} (run {wait.run_id})"
    if step.kind is not Kind.UNDO:
        _note_what_it_rests_on(run, step, wait.report)
    if step.kind is Kind.UNDO:
        if end.owed_undos:
            problem = f"{name} still owes the undo of {', '.join(end.owed_undos[:10])}"
            lifecycle.fail(run, step, Failure.of(errors.SkillExecutionFailed(problem)))
        else:
            run.add_gaps(step, end.success.gaps)
            lifecycle.complete(run, step)
    elif wait.order.goal == "cancel" and not wait.timed_out:
        _note_leftovers(run, step, end, completed=state is State.COMPLETED)
        lifecycle.end_cancelled(run, step)
    elif state is State.COMPLETED:
        outcomes.succeeded(run, step, success, {"run_id": wait.run_id})
    else:
        _note_leftovers(run, step, end, completed=False)
        if wait.timed_out:
            outcomes.fail_with(run, step, errors.WaitTimeout(f"{name} did not end in time"))
        elif state is State.FAILED and end.error:
            # The child has had its retries.
            details = end.error.details | {"run_id": wait.run_id}
            failure = end.error.model_copy(update={"retryable": False, "details": details})
            outcomes.fail_with(run, step, failure.to_error())
        else:
            outcomes.fail_with(run, step, errors.ChildCancelled(f"{name} was cancelled"))


def _note_what_it_rests_on(run: RunState, step: Step, report: family.Report) -> None:
    """Conflicts and corrections treat the context and the approvals of a child as those of its step."""
    run.update(step, context_keys=report.context_keys)
    if report.approved and report.ended_as is State.COMPLETED:
        answer = waits.Approval("approval", "", report.approved, values=_IN_THE_CHILD)
        run.update(step, approvals=(*step.approvals, answer))


def _note_leftovers(run: RunState, step: Step, end: inputs.ChildEnd, *, completed: bool) -> None:
    """A child that completed all the same, or that could not undo all its steps, is owed an undo by its parent."""
    if completed or end.owed_undos:
        outcomes.note_effect(run, step, end.success.result)
    if not completed:
        run.add_gaps(run.unit_of(step), end.success.gaps)
