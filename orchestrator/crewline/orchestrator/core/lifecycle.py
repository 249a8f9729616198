"""The turns in a step's life that every kind of step shares, each with its event."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from crewline.orchestrator.core import effects, waits
from crewline.orchestrator.core.open_attempt import StopReason
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.size import size_of
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import NOTHING_SAVED, PLANNED_OR_ITEM, UNDOABLE, Kind, Phase, Step
from crewline.orchestrator.workflow.definition import Call, agent_of
from crewline.protocol.errors import LimitExceeded
from crewline.protocol.messages import UNDO_CHECKPOINT
from crewline.protocol.states import EventType, State

UNDO_CHILD = Call.model_construct(skill="")
"""The undo of a child workflow, which is to have it undo its own steps."""

_NO_EFFECT = {"succeeded_at": 0, "undo": "", "result": None, "undo_parameters": None, "fell_back": False}


def definition(run: RunState, step: Step) -> Call | None:
    """What the workflow says of the step's skill, time-out and retries. It says nothing of a nested call."""
    match step.kind:
        case Kind.CALL | Kind.APPROVAL:
            return None
        case Kind.FALLBACK:
            return run.node(step).fallback
        case Kind.RECOVER:
            return run.node(step).recover
        case Kind.UNDO:
            owner = run.steps[step.parent_id]
            return undo_if_unfinished(owner) or undo_of(run, owner)
    return run.node(step)


def undo_of(run: RunState, step: Step) -> Call | None:
    """The undo of a planned step or an item, for whichever of its skill and its fallback has had the effect."""
    return None if step.skipped or step.inherited else undo_for_skill(run, _source_of_effect(run, step))


def undo_if_unfinished(step: Step) -> Call | None:
    """The undo that a skill has named for the work that it began, while its step has not succeeded."""
    if (name := _undo_checkpoint(step)) is None:
        return None
    return Call.model_construct(skill=f"{agent_of(step.skill)}/{name.removeprefix(UNDO_CHECKPOINT)}")


def undo_parameters(step: Step) -> Payload | None:
    """Those that are stored for the step's undo, in place of the workflow's expressions."""
    name = _undo_checkpoint(step)
    return step.saved.states[name] if name else step.undo_parameters


def _undo_checkpoint(step: Step) -> str | None:
    if step.succeeded_at:
        return None
    return next((name for name in step.saved.states if name.startswith(UNDO_CHECKPOINT)), None)


def undo_for_skill(run: RunState, step: Step) -> Call | None:
    if step.kind not in UNDOABLE:
        return UNDO_CHILD if step.kind is Kind.CALL and step.action == "workflow" else None
    node = run.node(step)
    undo = (node.fallback.undo if node.fallback and step.kind is Kind.FALLBACK else None) or node.undo
    return undo or (UNDO_CHILD if step.action == "workflow" else None)


def has_passed(run: RunState, step: Step) -> bool:
    """Whether the steps that need this one may start."""
    return step.phase is Phase.COMPLETED or (step.phase is Phase.FAILED and _is_tolerated(run, step))


def _is_tolerated(run: RunState, step: Step) -> bool:
    node = run.node(step)
    if step.kind is not Kind.ITEM:
        return node.optional
    # A round's failure is its step's.
    return node.repeat is None and (node.optional or node.keep_going)


def starting_snapshot(run: RunState, step: Step) -> str:
    """The files that a planned step or an item would start from now."""
    if not step.parent_id:
        return run.record.snapshot
    parent = run.steps[step.parent_id]
    if parent.kind is Kind.REPEAT and step.index:
        return snapshot_after(run, run.steps[f"{parent.id}[{step.index - 1}]"])
    return parent.base_snapshot or ""


def snapshot_after(run: RunState, item: Step) -> str:
    """The files that a round leaves. One that was skipped leaves those that it found."""
    while item.snapshot is None and item.index:
        item = run.steps[f"{item.parent_id}[{item.index - 1}]"]
    return (run.steps[item.parent_id].base_snapshot or "") if item.snapshot is None else item.snapshot


def snapshot_to_start_from(run: RunState, step: Step) -> str:
    """The files that a step of any kind would start from now."""
    if step.kind is Kind.UNDO:
        return step.base_snapshot or ""
    if step.kind is Kind.CALL:
        attempt = run.attempts.get(step.parent_id)
        called = attempt.calls.unanswered.get(step.id) if attempt and attempt.calls else None
        return called.snapshot if called else ""
    return starting_snapshot(run, run.unit_of(step))


def child(run: RunState, step: Step, kind: Kind, call: Call) -> Step:
    """The step's fallback or its undo, made if it has none with this skill for its current generation."""
    child_id = f"{step.id}:{kind}"
    found = run.steps.get(child_id) or run.add(child_id, call.skill, kind=kind, parent_id=step.id)
    if found.owner_generation not in (None, step.generation) or found.skill != call.skill:
        found = discard(run, found)
    if found.owner_generation is None:
        run.update(found, owner_generation=step.generation, skill=call.skill)
        run.update(found, action="workflow" if call is UNDO_CHILD else "skill")
    return found


def complete(run: RunState, step: Step, **data: Any) -> None:
    run.move(step, Phase.COMPLETED, error=None, progress=100, saved=NOTHING_SAVED)
    message = "skipped" if step.skipped else "completed"
    run.emit(EventType.SKILL_COMPLETED, step, message, attempt=step.attempts, skipped=step.skipped, **data)
    mark_succeeded(run, step)
    _trim_undo(run, step)


def mark_succeeded(run: RunState, step: Step) -> None:
    """Record that a step has had its effect, so that its undo is owed."""
    undo, name = undo_of(run, step), ""
    if undo and step.kind is not Kind.FALLBACK and not run.is_undoing(step):
        name = undo.skill or "workflow"
    run.update(step, succeeded_at=run.record.last_sequence, undo=name)


def fail(run: RunState, step: Step, failure: Failure, *, hold: bool = False) -> None:
    """End a step for good. What that means for a call, a recovery or a fallback is for its parent to decide.

    With `hold`, the run is held for repair.
    """
    for descendant in run.descendants(step):
        if not run.is_undoing(descendant) or run.is_undoing(step):
            cancel(run, descendant)
    run.move(step, Phase.FAILED)
    note_failure(run, step, failure)
    _trim_undo(run, step)
    cause = f"{failure.code}: {failure.message[:500]}"
    if step.kind is Kind.UNDO:
        run.add_gaps(step, [f"{step.parent_id} was not undone: {cause}"])
    elif hold:
        run.end_as(State.FAILED, failure, hold=True)
    elif step.kind is Kind.ITEM and (run.node(step).repeat or run.node(step).keep_going):
        run.wake(run.steps[step.parent_id])
    elif step.kind in PLANNED_OR_ITEM and run.node(step).optional:
        run.add_gaps(step, [f"the optional step {step.id} failed: {cause}"])
    elif step.kind in PLANNED_OR_ITEM or step.kind is Kind.APPROVAL:
        run.end_as(State.FAILED, failure)


def note_failure(run: RunState, step: Step, failure: Failure, then: str = "", **data: Any) -> None:
    """Record a failure. `then` says what comes next when it is not the step's end."""
    try:
        run.make_room(step, size_of(failure), "the error")
    except LimitExceeded as error:
        failure = Failure.of(error)
    run.update(step, error=failure)
    message = f"{failure.code}: {failure.message}" + (f" ({then})" if then else "")
    code = failure.code[:200]
    if failure.location:
        data["location"] = failure.location
    run.emit(EventType.SKILL_FAILED, step, message, attempt=step.attempts, code=code, final=not then, **data)


def suspend(run: RunState, step: Step, phase: Phase, wait: waits.Wait | None) -> None:
    """Move a step to a wait, and say so if that is the moment at which it comes to be PAUSED."""
    was_paused = step.state is State.PAUSED
    run.move(step, phase, wait)
    if step.state is State.PAUSED and not was_paused:
        run.emit(EventType.SKILL_PAUSED, step, "paused")


def show_paused(run: RunState, step: Step, paused: bool) -> None:
    """For a step that waits for its children, note whether those wait for a person."""
    if isinstance(step.wait, waits.Children) and step.wait.paused != paused:
        suspend(run, step, step.phase, replace(step.wait, paused=paused))


def show_above(run: RunState, step: Step) -> None:
    """Have the steps that wait for this one show whether it needs a person."""
    for above in run.ancestors(step):
        show_paused(run, above, waits.is_for_an_answer(step.wait))


def resume_above(run: RunState, step: Step) -> None:
    """This step can go on or has ended, so the skills that were suspended for it start again."""
    for above in run.ancestors(step):
        if above.phase is Phase.READY and isinstance(above.wait, waits.Children):
            run.move(above, Phase.READY)
        else:
            show_paused(run, above, False)


def stop(run: RunState, step: Step, reason: StopReason) -> None:
    """Have the step's open attempt end. Unless it is only suspended, its nested calls are cancelled with it."""
    attempt = run.attempts[step.id]
    if attempt.stop is StopReason.CANCEL or attempt.stop is reason:
        return
    if attempt.stop is None and attempt.ended is None:
        run.effects.append(effects.Stop(step.id))
    attempt.stop = reason
    if attempt.started:
        run.move(step, Phase.STOPPING, step.wait if reason is StopReason.SUSPEND else None)
    if reason is not StopReason.SUSPEND:
        cancel_calls(run, step)


def cancel(run: RunState, step: Step) -> None:
    """A step is CANCELLED only once its skill has cleaned up, or its child workflow has ended."""
    if step.id in run.attempts:
        stop(run, step, StopReason.CANCEL)
    elif isinstance(wait := step.wait, waits.Child):
        if wait.order.goal == "run" or wait.timed_out:
            order = wait.order.revised(goal="cancel")
            run.move(step, Phase.WAITING, replace(wait, order=order, timed_out=False))
    elif not step.ended:
        cancel_calls(run, step)
        end_cancelled(run, step)


def end_cancelled(run: RunState, step: Step) -> None:
    run.move(step, Phase.CANCELLED)
    run.emit(EventType.SKILL_CANCELLED, step, "cancelled")


def cancel_calls(run: RunState, step: Step) -> None:
    for call in run.children(step, Kind.CALL):
        cancel(run, call)


def reopen(run: RunState, step: Step, phase: Phase = Phase.NEW, **fields: Any) -> None:
    """Give an ended step a new round of attempts. It keeps its checkpoint and its finished calls."""
    counts = {"failures": 0, "hand_backs": 0, "recoveries": 0}
    cleared = dict.fromkeys(("ended_at", "queued_at", "error", "context_updates", "snapshot"))
    if not _owes_undo(run, step):
        run.update(step, **_NO_EFFECT)
    if step.saved.snapshot is None:
        cleared["base_snapshot"] = None
    run.move(step, phase, resuming=False, gaps=(), **(counts | cleared | fields))


def renew(run: RunState, step: Step) -> None:
    """Make a step other work: it gets a new idempotency key, and nothing that was saved or agreed to holds."""
    write_off(run, step)
    cleared = dict.fromkeys(("snapshot", "base_snapshot", "repaired_snapshot"))
    run.update(
        step, generation=step.generation + 1, inherited=False, saved=NOTHING_SAVED, approvals=(), **cleared
    )


def discard(run: RunState, step: Step) -> Step:
    """Give up a step's work. Returns its fresh record."""
    write_off(run, step)
    return run.replace(step)


def write_off(run: RunState, step: Step) -> None:
    """Forget the effect of a step that is about to be other work. If that still stands, it is a gap for good."""
    _add_lasting_gaps(run, step, gaps_for_a_lost_reply(run, step))
    if _owes_undo(run, step):
        key = _source_of_effect(run, step).idempotency_key(run.record.id)
        note_not_undone(run, step, f"the effect with the key {key} stands")
    run.update(step, **_NO_EFFECT)


def note_not_undone(run: RunState, step: Step, cause: str) -> None:
    """For an effect whose undo can never run."""
    _add_lasting_gaps(run, step, [f"{step.id} was not undone: {cause}"])


def gaps_for_a_lost_reply(run: RunState, step: Step) -> list[str]:
    """One if the step's skill may have had an effect that no undo will take back."""
    unit = run.unit_of(step)
    is_known = unit.succeeded_at and _source_of_effect(run, unit) is step
    if is_known or not (step.reply_lost and undo_for_skill(run, step)):
        return []
    return [f"{step.id} may have had its effect before its reply was lost, and was not undone"]


def is_undone(run: RunState, step: Step) -> bool:
    undo = run.steps.get(f"{step.id}:{Kind.UNDO}")
    return undo is not None and undo.phase is Phase.COMPLETED and undo.owner_generation == step.generation


def _add_lasting_gaps(run: RunState, step: Step, gaps: list[str]) -> None:
    run.update(step, lasting_gaps=(*step.lasting_gaps, *gaps), reply_lost=False)


def _source_of_effect(run: RunState, step: Step) -> Step:
    return run.steps.get(f"{step.id}:{Kind.FALLBACK}", step) if step.fell_back else step


def _owes_undo(run: RunState, step: Step) -> bool:
    if not (step.succeeded_at and step.kind is not Kind.FALLBACK and undo_of(run, step)):
        return False
    return not is_undone(run, step)


def _trim_undo(run: RunState, step: Step) -> None:
    """An undo is never refused for its size. Instead, in a full run it keeps no values once it has ended."""
    if step.kind is Kind.UNDO and run.size.is_nearly_full:
        run.update(step, parameters=None, result=None)
