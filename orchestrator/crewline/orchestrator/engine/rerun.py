"""Retrying a run by hand: which of its work is kept, which goes on, and which is done anew."""

from __future__ import annotations

from graphlib import TopologicalSorter

from crewline.orchestrator.engine import lifecycle, scope
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Kind, Plan, Step
from crewline.orchestrator.store.files import FileStore
from crewline.protocol import snapshots
from crewline.protocol.errors import FileConflict, IllegalTransition
from crewline.protocol.payloads import JsonObject
from crewline.protocol.snapshots import Files
from crewline.protocol.states import EventType, State


async def retry(
    live: LiveRun, plan: Plan, context: JsonObject, corrections: dict[str, JsonObject], store: FileStore
) -> None:
    """Reopen a failed or cancelled run with this plan, and with corrected context and parameters of steps."""
    run = live.run
    if run.state not in (State.FAILED, State.CANCELLED):
        raise IllegalTransition(
            f"the run {run.id} is {run.state}; only a failed or cancelled run can be retried"
        )
    undone = _undone(live)
    mended = {step_id for step_id in corrections if _is_tolerated(live, live.steps[step_id])}
    redone = _with_dependents(live, undone | mended)
    for step_id in corrections:
        if live.steps[step_id].state is State.COMPLETED and step_id not in redone:
            raise IllegalTransition(f"the step {step_id} has completed and will not run again")
    files = await _files_kept(live, redone, store)
    snapshot = await store.save(files)

    live.files, run.snapshot, run.abandoned_snapshot = files, snapshot, ""
    before = live.context
    changed = {key for key, value in context.items() if key not in before or before[key] != value}
    for step in list(live.steps.values()):
        if step.kind not in (Kind.PLANNED, Kind.ITEM):
            _clear(live, step)
        elif step.id in undone or (step.id in redone and _has_counted(live, step)):
            step = live.replace(step)
        elif not _has_counted(live, step):
            _reopen(live, step, changed, needs_redone=step.id in redone)
        elif step.context_updates.keys() & context:
            # What the person has just said wins over what a kept step set.
            step.context_updates = {key: x for key, x in step.context_updates.items() if key not in context}
            live.touch(step)
        step.corrections = step.corrections | corrections.get(step.id, {})
    if keys := sorted(changed):
        live.emit(EventType.CONTEXT_UPDATED, None, f"corrected {', '.join(keys)}", keys=keys)
    run.ending, run.error, run.gaps, run.event_bytes = None, None, [], 0
    live.recount()
    live.save_plan(plan)
    live.save_result(None)
    live.move_run(State.PENDING, "retried")


def _undone(live: LiveRun) -> set[str]:
    undos = [step for step in live.steps.values() if step.kind is Kind.UNDO and step.state is State.COMPLETED]
    return {
        undo.parent_id for undo in undos if undo.owner_generation == live.steps[undo.parent_id].generation
    }


def _is_tolerated(live: LiveRun, step: Step) -> bool:
    return step.state is State.FAILED and scope.node_of(live, step).optional


def _has_counted(live: LiveRun, step: Step) -> bool:
    """Whether later steps may have been built on the way that this one ended."""
    return step.state is State.COMPLETED or _is_tolerated(live, step)


def _with_dependents(live: LiveRun, step_ids: set[str]) -> set[str]:
    redone, nodes = set(step_ids), live.plan.workflow.steps
    for name in TopologicalSorter({name: node.needs for name, node in nodes.items()}).static_order():
        items = {step.id for step in live.children.get(name, {}).values() if step.kind is Kind.ITEM}
        if redone.intersection(nodes[name].needs):
            redone |= {name, *items}
        elif items & redone:
            redone.add(name)
    return redone


async def _files_kept(live: LiveRun, redone: set[str], store: FileStore) -> Files:
    files = await store.load(live.run.first_snapshot)
    for step in live.completed():
        if (
            step.kind is Kind.PLANNED
            and step.id not in redone
            and step.snapshot not in (None, step.base_snapshot)
        ):
            base, changed = await store.load(step.base_snapshot or ""), await store.load(step.snapshot or "")
            files = snapshots.apply(files, snapshots.diff(base, changed))
    return files


def _clear(live: LiveRun, step: Step) -> None:
    if step.kind is Kind.UNDO and step.state is State.FAILED:
        # Its step still stands, so the undo is owed again should the run fail again.
        live.move(step, State.PENDING)
        live.move(step, State.CANCELLED)
    if step.kind in (Kind.UNDO, Kind.FALLBACK) and step.gaps:
        step.gaps = []
        live.touch(step)


def _reopen(live: LiveRun, step: Step, changed_keys: set[str], *, needs_redone: bool) -> None:
    # While its inputs stay the same, a step keeps its idempotency key: it may have had its effect before failing.
    if any(changed_keys.intersection(x.context_keys) for x in (step, *live.descendants(step))):
        lifecycle.renew(step)
    elif needs_redone or (step.error and step.error.code == FileConflict.code):
        step.earlier_base = step.earlier_base if step.base_snapshot is None else step.base_snapshot
    lifecycle.reopen(live, step)
    step.parameters = step.item_count = None
    # The question of a `for_each` step is about a list that may now be another.
    if step.kind is Kind.PLANNED and scope.node_of(live, step).for_each is not None:
        step.approved = []
