"""Decides what each step does next. Other modules only give a step its phase and its wait, and wake it."""

from __future__ import annotations

from itertools import chain

from crewline.orchestrator.core import (
    approvals,
    attempts,
    calls,
    ending,
    items,
    lifecycle,
    merging,
    places,
    preparing,
    recovery,
    rounds,
    signals,
    waiting,
    waits,
)
from crewline.orchestrator.core.state import PLACE, RUN, RunState
from crewline.orchestrator.core.step import BEFORE_AN_ATTEMPT, PLANNED, Kind, Phase, Step
from crewline.protocol.states import State


def rebuild(run: RunState) -> None:
    """Work the schedule out from the steps, and wake all that are open."""
    schedule, nodes = run.schedule, run.plan.workflow.steps
    unmet = {
        name: set(x.needs) for name, x in nodes.items() if not lifecycle.has_passed(run, run.steps[name])
    }
    schedule.unmet_needs = {name: len(needs & unmet.keys()) for name, needs in unmet.items()}
    schedule.dependents, schedule.open_items, schedule.undos = {}, {}, None
    for name, needs in unmet.items():
        for need in needs & unmet.keys():
            schedule.dependents.setdefault(need, []).append(name)
    schedule.open_approvals = {x.id for x in run.steps.values() if x.kind is Kind.APPROVAL and not x.ended}
    schedule.may_start = places.may_start(run)
    schedule.listeners, schedule.listening = {}, {}
    listening = (
        (x.wait.sequence, x.position, x, x.wait)
        for x in run.steps.values()
        if isinstance(x.wait, waits.Signal)
    )
    for _, _, step, wait in sorted(listening):
        signals.listen(run, step, wait)
    merging.find_context_writers(run)
    # Steps that have begun go first, so that they get back their turns.
    for step in sorted((x for x in run.steps.values() if not x.ended), key=lambda x: x.phase is Phase.NEW):
        run.wake(step)
    for name in unmet:
        if run.steps[name].phase is Phase.EXPANDED:
            items.open_items(run, run.steps[name])


def settle(run: RunState) -> None:
    """Do all that can be done without another input."""
    schedule, record = run.schedule, run.record
    if not schedule.may_start and places.may_start(run):
        rebuild(run)
    while not record.state.ended:
        units = set()
        while schedule.due:
            step = run.steps[schedule.due.popitem(last=False)[0]]
            _advance(run, step)
            units.add(run.unit_of(step).id)
        for unit_id in units:
            if _is_working(run, run.steps[unit_id]):
                schedule.working.add(unit_id)
            else:
                schedule.working.discard(unit_id)
        if not (_start_queued(run) or _conclude(run)):
            break
    schedule.is_waiting = not (schedule.working or record.state.ended or RUN in run.jobs)
    run.cancel_timer(PLACE)
    places.follow(run)


def _advance(run: RunState, step: Step) -> None:
    run.cancel_timer(step.id)
    if not isinstance(step.wait, waits.Signal):
        signals.stop_listening(run, step)
    if step.ended:
        _pass_on(run, step)
    elif step.id in run.attempts:
        attempts.review(run, step)
    elif step.id in run.jobs:
        if run.record.ending and step.phase is Phase.PREPARING and step.kind is not Kind.UNDO:
            del run.jobs[step.id]
    elif step.phase not in BEFORE_AN_ATTEMPT:
        _follow(run, step)
    elif isinstance(step.wait, waits.Approval):
        approvals.expire_if_due(run, step, step.wait)
    elif _may_go_on(run, step):
        if step.phase is not Phase.READY:
            preparing.prepare(run, step)
        elif step.action == "skill":
            attempts.dispatch(run, step)
        else:
            waiting.begin(run, step)


def _follow(run: RunState, step: Step) -> None:
    """For a step that has begun, and has no attempt or job."""
    if step.phase is Phase.MERGING:
        merging.merge_in_turn(run, step)
    elif step.phase is Phase.WAITING:
        waiting.follow(run, step)
        if step.kind is Kind.CALL and step.parent_id in run.attempts:
            run.wake(run.steps[step.parent_id])
    elif step.phase is not Phase.EXPANDED:
        recovery.follow(run, step)
    elif step.kind is Kind.REPEAT:
        rounds.follow(run, step)
    else:
        items.gather_if_done(run, step)


def _may_go_on(run: RunState, step: Step) -> bool:
    """For a step before an attempt. If it may not, it is woken again when that can have changed."""
    if waits.holds_back(step.wait) or not _has_its_turn(run, step) or attempts.is_ruled_out(run, step):
        return False
    if run.is_paused:
        if step.started_at and not isinstance(step.wait, waits.Timer | waits.Budget | waits.Resume):
            lifecycle.suspend(run, step, step.phase, waits.RESUME)
        return False
    unit, schedule = run.unit_of(step), run.schedule
    if len(schedule.working) > run.plan.workflow.concurrency and step.kind is not Kind.CALL:
        # A wait ends without a turn, so what follows it may have to queue for one.
        schedule.working.discard(unit.id)
    if unit.id not in schedule.working:
        schedule.queued[unit.id] = None
        if unit.started_at and len(schedule.working) >= run.plan.workflow.concurrency:
            schedule.queued.move_to_end(unit.id, last=False)
        return False
    if isinstance(step.wait, waits.Timer) and run.now < step.wait.until:
        run.wake_at(step.id, step.wait.until)
        return False
    return True


def _has_its_turn(run: RunState, step: Step) -> bool:
    schedule = run.schedule
    if step.kind in PLANNED:
        return schedule.may_start and not (schedule.open_approvals or schedule.unmet_needs[step.id])
    if step.kind is Kind.ITEM:
        return step.id in schedule.open_items.get(step.parent_id, ())
    if step.kind is Kind.UNDO:
        return bool(schedule.undos) and step.parent_id == (schedule.undos or [])[-1]
    return True


def _pass_on(run: RunState, step: Step) -> None:
    """Tell whatever waits for a step that it has ended."""
    schedule = run.schedule
    merging.leave_line(run, step)
    if step.kind is Kind.CALL:
        calls.answer(run, step)
    elif step.kind is Kind.APPROVAL:
        if step.phase is Phase.COMPLETED and step.id in schedule.open_approvals:
            rebuild(run)
    elif step.kind is Kind.ITEM and lifecycle.has_passed(run, step):
        items.note_passed(run, step)
    elif step.id in schedule.unmet_needs and lifecycle.has_passed(run, step):
        del schedule.unmet_needs[step.id]
        schedule.open_items.pop(step.id, None)
        run.record.progress = 100 * (1 - len(schedule.unmet_needs) / len(run.plan.workflow.steps))
        for name in schedule.dependents.pop(step.id, ()):
            if name in schedule.unmet_needs:
                schedule.unmet_needs[name] -= 1
                run.wake(run.steps[name])


def _acting_for(run: RunState, unit: Step) -> Step:
    """The step that does a unit's work: its recovery, its fallback, or itself."""
    return (
        run.steps[unit.wait.step_id] if isinstance(unit.wait, waits.Children) and unit.wait.step_id else unit
    )


def _is_working(run: RunState, unit: Step) -> bool:
    acting = _acting_for(run, unit)
    if (
        acting.id in run.attempts
        or acting.id in run.jobs
        or unit.id in run.jobs
        or unit.phase is Phase.MERGING
    ):
        return True
    if isinstance(wait := acting.wait, waits.Child):
        return wait.report.activity == "working" and not run.record.paused
    # The delay before a retry counts, and a sleep does not.
    return acting.phase is Phase.READY and isinstance(wait, waits.Timer) and run.has_timer(acting)


def _start_queued(run: RunState) -> bool:
    schedule, started = run.schedule, False
    while schedule.queued and len(schedule.working) < run.plan.workflow.concurrency:
        unit = run.steps[schedule.queued.popitem(last=False)[0]]
        schedule.working.add(unit.id)
        run.wake(_acting_for(run, unit))
        started = True
    return started


def _conclude(run: RunState) -> bool:
    """Once no step is at work, the run waits or goes towards its end. Returns whether a step was woken."""
    record, schedule = run.record, run.schedule
    if schedule.working or RUN in run.jobs:
        _show_waiting(run, needs_a_person=False)
    elif run.draining:
        return False
    elif record.held_for_repair and not record.paused:
        run.move_run(State.PAUSED, "held for repair")
    elif record.paused or (record.ending is None and schedule.unmet_needs) or _awaits_a_child(run):
        _show_waiting(run, needs_a_person=record.paused or bool(run.asking or run.paused_children))
    elif record.ending in (None, State.COMPLETED):
        _show_waiting(run, needs_a_person=False)
        (ending.save_context if record.ending else ending.evaluate_output)(run)
    elif not ending.undo_next(run):
        _show_waiting(run, needs_a_person=bool(run.asking or run.paused_children))
    elif RUN in run.jobs:
        _show_waiting(run, needs_a_person=False)
    return bool(schedule.due)


def _awaits_a_child(run: RunState) -> bool:
    """A run neither ends nor undoes anything while a child of it is open."""
    return bool(run.open_children) and (run.schedule.undos is None or not run.record.ending)


def _show_waiting(run: RunState, *, needs_a_person: bool) -> None:
    record = run.record
    if needs_a_person:
        for step_id in run.schedule.open_items:
            asking = (run.steps[x] for x in chain(run.asking, run.paused_children))
            if record.paused or any(run.unit_of(x).parent_id == step_id for x in asking):
                lifecycle.show_paused(run, run.steps[step_id], True)
        asked = (run.steps[step_id].wait for step_id in run.asking)
        is_approval = isinstance(next(asked, None), waits.Approval)
        run.move_run(State.PAUSED, "waiting for an approval" if is_approval else "waiting for a person")
    elif record.state is State.PAUSED and not (record.paused or record.held_for_repair):
        run.move_run(State.RUNNING)
