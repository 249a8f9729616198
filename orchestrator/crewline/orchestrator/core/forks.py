"""A new run that begins with another's finished steps. Their effects are the other's, so it never undoes them."""

from __future__ import annotations

from crewline.orchestrator.core import corrections, inputs, lifecycle, merging, rerun
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import PLANNED, PLANNED_OR_ITEM, Kind, Phase, Step
from crewline.protocol.errors import IllegalTransition, NotFound, suggest

_COPIED = (
    *("item", "item_as_typed", "item_count", "parameters", "result", "skipped", "gaps", "context_updates"),
    *("base_snapshot", "snapshot", "answered_by", "started_at"),
)


def kept_steps(original: RunState, from_step: str) -> list[Step]:
    """The steps and items that a fork keeps, in the order of their completion."""
    record, nodes = original.record, original.plan.workflow.steps
    if not record.state.ended:
        raise IllegalTransition(
            f"the run {record.id} is {record.state}; only a run that has ended can be forked"
        )
    if from_step not in nodes:
        raise NotFound(f"the workflow has no step {from_step!r}{suggest(from_step, nodes)}")
    unfinished = {name for name in nodes if not lifecycle.has_passed(original, original.steps[name])}
    redone = rerun.with_dependents(original, {from_step, *unfinished, *rerun.undone(original)})
    steps = (x for x in original.steps.values() if x.kind in PLANNED_OR_ITEM)
    kept = [x for x in steps if (x.parent_id or x.id) not in redone and x.phase is not Phase.CANCELLED]
    return sorted(kept, key=lambda step: step.succeeded_at)


def kept_changes(kept: list[Step]) -> list[tuple[str, str]]:
    return merging.changes_of(x for x in kept if x.kind in PLANNED and x.phase is Phase.COMPLETED)


def inherit(run: RunState, fork: inputs.Fork) -> None:
    """`run` is new, and has the original's plan."""
    for old in sorted(fork.kept, key=lambda step: step.position):
        if old.kind is Kind.ITEM:
            run.add(
                old.id, old.skill, kind=old.kind, parent_id=old.parent_id, index=old.index, action=old.action
            )
    for old in fork.kept:
        step = run.steps[old.id]
        run.update(step, **{name: getattr(old, name) for name in _COPIED}, inherited=True)
        run.update(step, approvals=tuple(fork.approvals.get(old.id, ())))
        if old.phase is Phase.COMPLETED:
            lifecycle.complete(run, step, inherited=True)
        else:
            run.move(step, Phase.FAILED, error=old.error)
    merging.find_context_writers(run)
    changes = corrections.Changed(run, fork.corrections)
    for step in run.steps.values():
        rerun.override_context(run, step, fork.corrections.context)
    run.set_plan(fork.corrections.plan)
    changes.record_and_ask_again()
