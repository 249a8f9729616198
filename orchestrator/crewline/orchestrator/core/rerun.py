"""Reopening an ended run: which of its work is kept, which goes on, and which is done anew."""

from __future__ import annotations

from collections.abc import Collection
from graphlib import TopologicalSorter

from crewline.orchestrator.core import commands, corrections, inputs, lifecycle, merging, scheduler
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import PLANNED, PLANNED_OR_ITEM, Kind, Phase, Step
from crewline.protocol.errors import ContextConflict, FileConflict, IllegalTransition
from crewline.protocol.states import State


def kept_changes(run: RunState, corrected: Collection[str]) -> list[tuple[str, str]]:
    """The changes to files that a retry keeps, in order. It refuses what `retry` does."""
    redone = _redone(run, corrected)
    completed = (x for x in run.succeeded() if x.kind in PLANNED and x.phase is Phase.COMPLETED)
    return merging.changes_of(step for step in completed if step.id not in redone)


def retry(run: RunState, given: inputs.Retry) -> None:
    record, redone, undone = run.record, _redone(run, given.corrections.keys()), _undone(run)
    changes = corrections.Changed(run, given)
    record.snapshot, record.ending, record.error = given.snapshot, None, None
    for step in list(run.steps.values()):
        if step.kind not in PLANNED_OR_ITEM:
            _clear(run, step, redone)
        elif step.id in undone or (step.id in redone and lifecycle.has_passed(run, step)):
            step = lifecycle.discard(run, step)
        elif not any(lifecycle.has_passed(run, x) for x in (step, *run.ancestors(step))):
            _reopen(run, step, changes.context, needs_redone=step.id in redone)
        elif step.context_updates and step.context_updates.keys() & given.context:
            # What the person has just said wins over what a kept step set.
            kept = {key: x for key, x in step.context_updates.items() if key not in given.context}
            run.update(step, context_updates=kept)
        if step.id in given.corrections:
            run.update(step, corrections=(step.corrections or {}) | given.corrections[step.id])
    run.set_plan(given.plan)
    run.changed().documents["result"] = "null"
    changes.record_and_ask_again()
    _reopen_run(run, "retried", given.environment)


def undo(run: RunState, given: inputs.Undo) -> None:
    record = run.record
    failed = [x for x in run.steps.values() if x.kind is Kind.UNDO and x.phase is Phase.FAILED]
    if not (record.state in (State.FAILED, State.CANCELLED) and failed):
        raise IllegalTransition(f"the run {record.id} is {record.state}, and owes no undo")
    for step in failed:
        lifecycle.reopen(run, step, parameters=None, base_snapshot=step.base_snapshot)
    record.snapshot = record.abandoned_snapshot
    _reopen_run(run, "undoing what is owed", given.environment)


def _reopen_run(run: RunState, message: str, environment: inputs.EnvironmentChange | None) -> None:
    record = run.record
    record.gaps, record.owed_undos, record.abandoned_snapshot, record.event_bytes = [], [], "", 0
    if run.plan.workflow.summary is not None:
        run.changed().documents["summary"] = "null"
    run.move_run(State.PENDING, message)
    commands.change_environment(run, environment)
    scheduler.rebuild(run)
    record.progress = 100 * (1 - len(run.schedule.unmet_needs) / len(run.plan.workflow.steps))


def _redone(run: RunState, corrected: Collection[str]) -> set[str]:
    """The steps whose earlier work no longer counts."""
    record = run.record
    if record.state not in (State.FAILED, State.CANCELLED):
        raise IllegalTransition(
            f"the run {record.id} is {record.state}; only a failed or cancelled run can be retried"
        )
    steps, nodes = [run.steps[step_id] for step_id in corrected], run.plan.workflow.steps
    redone = _undone(run) | {x.id for x in steps if x.phase is Phase.FAILED and run.node(x).optional}
    for name in TopologicalSorter({name: node.needs for name, node in nodes.items()}).static_order():
        items = {step.id for step in run.children(run.steps[name], Kind.ITEM)}
        if redone.intersection(nodes[name].needs):
            redone |= {name, *items}
        elif items & redone:
            redone.add(name)
    for step in steps:
        if step.phase is Phase.COMPLETED and step.id not in redone:
            raise IllegalTransition(f"the step {step.id} has completed and will not run again")
    return redone


def _undone(run: RunState) -> set[str]:
    return {step.id for step in run.steps.values() if lifecycle.is_undone(run, step)}


def _clear(run: RunState, step: Step, redone: set[str]) -> None:
    if step.kind is Kind.UNDO and step.phase is Phase.FAILED:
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
