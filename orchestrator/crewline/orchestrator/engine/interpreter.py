"""Takes a run from wherever its records say it is, to its end or to where it must wait for a person."""

from __future__ import annotations

from crewline.orchestrator.engine import lifecycle, scope
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.engine.steps import Steps
from crewline.orchestrator.engine.walk import Walk, finish_attempts
from crewline.orchestrator.records import LARGEST_RUN, Failure, Kind
from crewline.orchestrator.store.sessions import SessionStore
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError
from crewline.protocol.states import EventType, State


async def advance(live: LiveRun, steps: Steps, sessions: SessionStore) -> None:
    """Call this again whenever `live.signal` has been resolved since the call before."""
    run = live.run
    if run.paused:
        _hold_broken_off(live)
    if run.state.ended or live.is_paused:
        return
    if live.size.total > LARGEST_RUN:
        live.fail_for_limit(limits.RUN_SIZE.exceeded("the run"))
    if run.ending is None:
        signal = live.signal
        finished = await Walk(live, steps).run()
        if live.is_paused:
            return
        if finished and run.ending is None:
            await _set_output(live)
        elif run.ending is None and not signal.done():
            live.move_run(State.PAUSED, "waiting for an approval")
    if run.ending is State.COMPLETED:
        await _write_context_back(live, sessions)
        _drop_context(live)
        live.move_run(State.COMPLETED)
    elif run.ending:
        await finish_attempts(live, steps)
        if not live.is_paused:
            await _wind_up(live, steps)


def _hold_broken_off(live: LiveRun) -> None:
    """Hold the attempts that were under way when the last orchestrator died."""
    for step in [step for step in live.steps.values() if step.state is State.RUNNING]:
        lifecycle.hold(live, step)


async def _set_output(live: LiveRun) -> None:
    try:
        output = await scope.evaluate(live, live.plan.workflow.output)
        if live.is_paused:
            return
        live.save_result(output)
    except CrewlineError as error:
        live.end_as(State.FAILED, Failure.of(error))
    else:
        live.end_as(State.COMPLETED)


async def _write_context_back(live: LiveRun, sessions: SessionStore) -> None:
    run = live.run
    if not (run.session_id and live.context_updates):
        return
    # The session must never hold the context of a run that a crash could still make fail.
    await live.flush()
    try:
        await sessions.write_back(run, live.context_updates)
    except CrewlineError as error:
        gap = f"the run's context was not saved: {error.message}"
        run.gaps.append(gap)
        live.emit(EventType.CONTEXT_INVALIDATED, None, gap, keys=sorted(live.context_updates))


def _drop_context(live: LiveRun) -> None:
    """A completed run never reads its context again. Its copy would outlast the session, and repeat it in full."""
    if not live.run.session_id:
        return
    if live.plan.context:
        live.save_plan(live.plan.model_copy(update={"context": {}}))
    for step in live.steps.values():
        if step.context_updates:
            step.context_updates = {}
            live.touch(step)


async def _wind_up(live: LiveRun, steps: Steps) -> None:
    run = live.run
    undoing = {
        x.id
        for undo in live.steps.values()
        if undo.kind is Kind.UNDO
        for x in (undo, *live.descendants(undo))
    }
    lifecycle.cancel_open(live, [step for step in reversed(live.steps.values()) if step.id not in undoing])
    for step in reversed(live.succeeded()):
        signal = live.signal
        undo = await steps.undo(step)
        if undo and not undo.state.ended:
            if not (live.draining or signal.done()):
                live.move_run(State.PAUSED, "waiting for an approval")
            return
    failed = (x for x in live.steps.values() if x.kind is Kind.PLANNED and x.error == run.error)
    kept = (x.failed_snapshot for x in failed if x.state is State.FAILED and x.failed_snapshot)
    run.abandoned_snapshot, run.snapshot = next(kept, run.snapshot), run.first_snapshot
    if keys := sorted(live.context_updates):
        live.emit(EventType.CONTEXT_INVALIDATED, None, f"rolled back {', '.join(keys)}", keys=keys)
    live.save_result(run.error.result if run.error and live.plan.single else None)
    assert run.ending
    live.move_run(run.ending)
