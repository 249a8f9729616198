"""Reopening an ended run: which of its work is kept, which goes on, and which is done anew."""

from __future__ import annotations

from collections.abc import Collection
from graphlib import TopologicalSorter

from crewline.orchestrator.core import (
    commands,
    corrections,
    ending,
    inputs,
    items,
    lifecycle,
    merging,
    scheduler,
)
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import PLANNED, PLANNED_OR_ITEM, Kind, Phase, Step
from crewline.protocol.errors import ContextConflict, FileConflict, IllegalTransition
from crewline.protocol.states import State


def kept_changes(run: RunState, corrected: Collection[str]) -> list[tuple[str, str]]:
    """The changes to files that a retry keeps, in order. It refuses what `retry` does."""
    redone = _redone(run, corrected)
    completed = (x for x in run.succeeded() if x.kind in PLANNED and x.phase is Phase.COMPLETED)
    return merging.changes_of(step for step in completed if step.id not in redone)


def check_not_an_ended_child(run: RunState) -> None:
    """The parent has taken such a child's outcome, and would neither use nor undo what the child did afterwards."""
    record = run.record
    if record.parent and record.state.ended:
        raise IllegalTransition(
            f"the run {record.id} is a child workflow that has ended, and is retried only through its parent",
            suggested_fix=f"Retry or fork the run {record.parent_run_id}, or fork this one.",
        )


def retry(run: RunState, given: inputs.Retry) -> None:
    record, redone, taken_back = run.record, _redone(run, given.corrections.keys()), undone(run)
    changes = corrections.Changed(run, given)
    stale = _stale_open_steps(run, changes, redone)
    if record.state is State.COMPLETED:
        for step in run.steps.values():
            if step.phase is Phase.COMPLETED:
                run.update(step, inherited=True)
    record.snapshot, record.ending, record.error, record.held_for_repair = given.snapshot, None, None, False
    for step in stale:
        for part in (*run.descendants(step), step):
            lifecycle.cancel(run, part)
    for step in list(run.steps.values()):
        if step.kind not in PLANNED_OR_ITEM:
            _clear(run, step, redone)
        elif step.ended and not _is_dropped(run, step):
            step = _retry_step(
                run, step, changes.context, is_undone=step.id in taken_back, is_redone=step.id in redone
            )
        override_context(run, step, given.context)
        if step.id in given.corrections:
            kept = {key: x for key, x in (step.corrections or {}).items() if key not in given.removed}
            removed = tuple(dict.fromkeys([*step.removed, *given.removed]))
            run.update(step, corrections=kept | given.corrections[step.id], removed=removed)
    run.set_plan(given.plan)
    run.changed().documents["result"] = "null"
    if record.place and record.state.ended:
        record.place.status = "new"
    changes.record_and_ask_again()
    _reopen_run(run, "retried", given.environment)


def steps_to_run(run: RunState, corrected: Collection[str]) -> set[str]:
    """The planned steps whose results a retry does not keep."""
    redone, names = _redone(run, corrected), run.plan.workflow.steps
    return {x for x in names if x in redone or not lifecycle.has_passed(run, run.steps[x])}


def override_context(run: RunState, step: Step, context: Collection[str]) -> None:
    """What a person has just said wins over what a kept step set."""
    if step.context_updates and not step.context_updates.keys().isdisjoint(context):
        run.update(
            step, context_updates={key: x for key, x in step.context_updates.items() if key not in context}
        )


def take_back(run: RunState) -> None:
    """Have a child that has ended undo all that still stands."""
    record = run.record
    if record.state is State.COMPLETED:
        record.ending = State.CANCELLED
        _reopen_run(run, "undone by its parent", None)
    elif record.owed_undos:
        undo(run, inputs.Undo())


def _retry_step(
    run: RunState, step: Step, changed_keys: set[str], *, is_undone: bool, is_redone: bool
) -> Step:
    if step.kind is Kind.REPEAT and (is_redone or _is_exhausted(run, step)):
        # Its rounds are kept unless they were undone, so with no more of them it would fail again at once.
        run.update(step, earlier_rounds=0 if is_redone else step.item_count or 0)
    # An item that failed keeps its idempotency key, like any other step that failed.
    is_failed_item = step.kind is Kind.ITEM and step.phase is Phase.FAILED
    if is_undone or (is_redone and lifecycle.has_passed(run, step) and not is_failed_item):
        return lifecycle.discard(run, step)
    if (is_redone and is_failed_item) or not any(
        lifecycle.has_passed(run, x) for x in (step, *run.ancestors(step))
    ):
        _reopen(run, step, changed_keys, needs_redone=is_redone)
    return step


def _is_dropped(run: RunState, step: Step) -> bool:
    """Whether it is an item that the list of its step, which is still open, no longer has."""
    if step.kind is not Kind.ITEM or step.phase is not Phase.CANCELLED:
        return False
    parent = run.steps[step.parent_id]
    return parent.phase is Phase.EXPANDED and step.index >= (parent.item_count or 0)


def _is_exhausted(run: RunState, loop: Step) -> bool:
    repeat = run.node(loop).repeat
    if not (repeat and loop.phase is Phase.FAILED and loop.item_count == loop.earlier_rounds + repeat.max):
        return False
    return items.last_of(run, loop).phase is Phase.COMPLETED


def _stale_open_steps(run: RunState, changes: corrections.Changed, redone: set[str]) -> list[Step]:
    """In a run that is held for repair, the open steps that began with values which the retry changes."""
    begun = (x for x in run.steps.values() if x.kind in PLANNED_OR_ITEM and not x.ended)
    stale = [x for x in begun if x.phase is not Phase.NEW and (x.id in redone or changes.reaches(x))]
    for step in stale:
        if child := next((x for x in (step, *run.descendants(step)) if x.id in run.open_children), None):
            raise IllegalTransition(
                f"the workflow of {child.id} is still running with the values that this would change",
                suggested_fix="Cancel its run or let it end, and then retry.",
            )
    return stale


def undo(run: RunState, given: inputs.Undo) -> None:
    record = run.record
    failed = [x for x in run.steps.values() if x.kind is Kind.UNDO and x.phase is Phase.FAILED]
    if not (record.state in (State.FAILED, State.CANCELLED) and failed):
        raise IllegalTransition(f"the run {record.id} is {record.state}, and owes no undo")
    for step in failed:
        lifecycle.reopen(run, step, parameters=None, base_snapshot=step.base_snapshot)
        for call in run.descendants(step):
            _wait_again(run, call)
    record.snapshot = record.abandoned_snapshot
    _reopen_run(run, "undoing what is owed", given.environment)


def _reopen_run(run: RunState, message: str, environment: inputs.EnvironmentChange | None) -> None:
    record = run.record
    record.gaps, record.owed_undos, record.abandoned_snapshot = [], [], ""
    record.event_bytes = record.log_bytes = 0
    if run.plan.workflow.summary is not None:
        run.changed().documents["summary"] = "null"
    run.move_run(State.PENDING, message)
    commands.change_environment(run, environment)
    scheduler.rebuild(run)
    record.progress = 100 * (1 - len(run.schedule.unmet_needs) / len(run.plan.workflow.steps))


def _redone(run: RunState, corrected: Collection[str]) -> set[str]:
    """The steps whose earlier work no longer counts."""
    record, failed_items = run.record, ending.failed_items(run)
    is_held = (
        record.held_for_repair and record.state is State.PAUSED and not (run.attempts or run.schedule.merging)
    )
    if not (is_held or (record.state.ended and (record.state is not State.COMPLETED or failed_items))):
        raise IllegalTransition(
            f"the run {record.id} is {record.state}; only a failed or cancelled run can be retried",
            suggested_fix=commands.next_action(run),
        )
    steps = [run.steps[step_id] for step_id in corrected]
    mended = {
        x.id for x in (*steps, *failed_items) if x.phase is Phase.FAILED and lifecycle.has_passed(run, x)
    }
    redone = with_dependents(run, undone(run) | mended)
    for step in steps:
        if step.phase is Phase.COMPLETED and step.id not in redone:
            raise IllegalTransition(f"the step {step.id} has completed and will not run again")
    return redone


def with_dependents(run: RunState, step_ids: set[str]) -> set[str]:
    redone, nodes = set(step_ids), run.plan.workflow.steps
    for name in TopologicalSorter({name: node.needs for name, node in nodes.items()}).static_order():
        own = {step.id for step in run.children(run.steps[name], Kind.ITEM)}
        if redone.intersection(nodes[name].needs):
            redone |= {name, *own}
        elif own & redone:
            redone.add(name)
    return redone


def undone(run: RunState) -> set[str]:
    """The planned steps and items that have been undone, in whole or in a child workflow that their skill ran."""
    found = [step for step in run.steps.values() if lifecycle.is_undone(run, step)]
    current = (
        x for x in found if x.kind is not Kind.CALL or (x.action == "workflow" and _is_current(run, x))
    )
    return {run.unit_of(step).id for step in current}


def _is_current(run: RunState, call: Step) -> bool:
    """Whether a call belongs to its caller's present generation, and so on up."""
    calls = (x for x in (call, *run.ancestors(call)) if x.kind is Kind.CALL)
    return all(x.call_key.startswith(f"{run.steps[x.parent_id].generation}:") for x in calls)


def _wait_again(run: RunState, call: Step) -> None:
    """A skill that a person tries again makes anew each of its waits that had failed."""
    has_failed = call.kind is Kind.CALL and call.action != "skill" and call.phase is Phase.FAILED
    if has_failed and not lifecycle.has_passed(run, run.unit_of(call)):
        run.update(call, caller_attempt=-1)


def _clear(run: RunState, step: Step, redone: set[str]) -> None:
    if step.kind is Kind.CALL:
        _wait_again(run, step)
        if step.action == "skill" and lifecycle.is_undone(run, step):
            # Only this call's unfinished work was taken back, so its caller keeps its key and its other calls.
            lifecycle.renew(run, step)
    elif step.kind is Kind.UNDO and step.phase is Phase.FAILED:
        # Its step still stands, so the undo is owed again should the run fail again.
        run.move(step, Phase.CANCELLED)
    elif step.kind is Kind.APPROVAL and step.phase is not Phase.COMPLETED and step.parent_id not in redone:
        lifecycle.reopen(run, step)
    if step.kind in (Kind.UNDO, Kind.FALLBACK) and step.gaps:
        run.update(step, gaps=())


def _reopen(run: RunState, step: Step, changed_keys: set[str], *, needs_redone: bool) -> None:
    # While its inputs stay the same, a step keeps its idempotency key: it may have had its effect before failing.
    code = step.error.code if step.error else ""
    clashed = (
        set(map(str, step.error.details.get("keys") or ()))
        if step.error and code == ContextConflict.code
        else set()
    )
    if any((changed_keys | clashed).intersection(x.context_keys) for x in (step, *run.descendants(step))):
        lifecycle.renew(run, step)
    elif (needs_redone or code == FileConflict.code) and step.base_snapshot is not None:
        run.update(step, previous_base=step.base_snapshot)
    lifecycle.reopen(run, step, parameters=None, item_count=None, context_read_at=run.record.last_sequence)
