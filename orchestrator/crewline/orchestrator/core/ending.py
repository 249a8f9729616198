"""The end of a run that has no step at work: its output and its session, or else its undos."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from crewline.evaluation import expressions
from crewline.orchestrator.core import effects, items, lifecycle, signals, waits
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.scope import Scope
from crewline.orchestrator.core.state import RUN, RunState
from crewline.orchestrator.core.step import PLANNED, UNDOABLE, Kind, Phase, Step, gaps_of
from crewline.protocol import payloads
from crewline.protocol.states import EventType, State


def evaluate_output(run: RunState) -> None:
    def keep(text: str) -> None:
        if not run.is_paused:
            run.changed().documents["result"] = text
            run.end_as(State.COMPLETED)

    output = run.plan.workflow.output
    work = Scope(run, output).compute(partial(_as_json, output, "the run's output"))
    run.start_job(RUN, work, keep, partial(run.end_as, State.FAILED))


def save_context(run: RunState) -> None:
    """The end of a run that completes."""

    def note_not_saved(failure: Failure) -> None:
        gap = f"the run's context was not saved: {failure.message}"
        keys = failure.details.get("keys") or sorted(run.context_writers)
        _summarize(run, gap, keys)

    def keep_for_parent(text: str) -> None:
        run.changed().documents["context"] = text
        _summarize(run)

    updates = run.context_updates()
    if run.record.parent and updates:
        work = effects.Compute(
            lambda: payloads.dump({key: x.value for key, x in updates.items()}), [*updates.values()]
        )
        run.start_job(RUN, work, keep_for_parent, note_not_saved)
    elif run.record.session_id and updates:
        run.start_job(RUN, effects.SaveContext(updates), lambda _: _summarize(run), note_not_saved)
    else:
        _summarize(run)


def undo_next(run: RunState) -> bool:
    """Go on with a run that fails or is cancelled. Returns False if an undo is waiting."""
    schedule = run.schedule
    if schedule.undos is None:
        _cancel_the_rest(run)
        done = (
            x for x in run.steps.values() if x.succeeded_at and (x.kind in UNDOABLE or x.kind is Kind.CALL)
        )
        undoable = (x for x in done if x.kind is not Kind.FALLBACK and not run.is_undoing(x))
        schedule.undos = [step.id for step in sorted(undoable, key=lambda step: step.succeeded_at)]
        # Unfinished work is the newest, and may still be going on, so it is undone first.
        begun = (x for x in run.steps.values() if lifecycle.undo_if_unfinished(x))
        schedule.undos += [x.id for x in begun if not run.is_undoing(x)]
    while schedule.undos:
        undo = _undo_of(run, run.steps[schedule.undos[-1]])
        if undo and not undo.ended:
            if waits.holds_back(undo.wait) or undo.phase is Phase.WAITING:
                return False
            run.wake(undo)
            return True
        if run.open_children:
            # The undo has given up on a workflow that it ran, which is still being cancelled.
            return False
        schedule.undos.pop()
    _summarize(run)
    return True


def failed_items(run: RunState) -> list[Step]:
    """Those that `keep_going` has let pass, and that a retry runs again."""
    nodes = (run.steps[name] for name, node in run.plan.workflow.steps.items() if node.keep_going)
    return [x for step in nodes for x in run.children(step, Kind.ITEM) if x.phase is Phase.FAILED]


def _cancel_the_rest(run: RunState) -> None:
    for step_id in list(run.schedule.open_items):
        step = run.steps[step_id]
        failure = next((x.error for x in items.of(run, step) if x.phase is Phase.FAILED), None)
        if failure and not (step.ended or run.node(step).optional or run.node(step).keep_going):
            lifecycle.fail(run, step, failure)
    for step in reversed(run.steps.values()):
        if not (step.ended or run.is_undoing(step)):
            lifecycle.cancel(run, step)


def _undo_of(run: RunState, step: Step) -> Step | None:
    if (call := lifecycle.undo_if_unfinished(step) or lifecycle.undo_of(run, step)) is None:
        return None
    undo = lifecycle.child(run, step, Kind.UNDO, call)
    if undo.phase is Phase.CANCELLED:
        lifecycle.reopen(run, undo, parameters=None)
    if undo.base_snapshot is None and not undo.ended:
        # An item's files reach the run only when all items have passed.
        own = step.snapshot if step.kind is Kind.ITEM else None
        run.update(undo, base_snapshot=own or lifecycle.starting_snapshot(run, run.unit_of(step)))
    return undo


def _summarize(run: RunState, gap: str = "", keys: list[str] | None = None) -> None:
    """`gap` and `keys` tell what could not be saved to the session."""

    def finish(summary: str | None) -> None:
        if gap:
            run.record.gaps.append(gap)
            run.emit(EventType.CONTEXT_INVALIDATED, None, gap, keys=keys)
        if summary:
            run.changed().documents["summary"] = summary
        _finish(run)

    def finish_without(failure: Failure) -> None:
        # A summary is written for a run that has its results, so in any other its failure is no news.
        if run.record.ending is State.COMPLETED:
            run.emit(EventType.LOG, None, f"the run has no summary: {failure.message}", level="warning")
        finish(None)

    if (written := run.plan.workflow.summary) is None:
        finish(None)
    else:
        work = Scope(run, written).at_the_end(run).compute(partial(_as_json, written, "the summary"))
        run.start_job(RUN, work, finish, finish_without)


def _finish(run: RunState) -> None:
    record = run.record
    assert record.ending
    record.has_failed_items = bool(failed_items(run))
    if record.ending is State.COMPLETED:
        _drop_context(run)
    else:
        _roll_back(run)
    record.gaps = [*record.known_gaps, *gaps_of(run.steps.values()), *record.gaps]
    if record.ending is State.COMPLETED:
        record.gaps += signals.unread(run)
    run.move_run(record.ending)


def _drop_context(run: RunState) -> None:
    """A completed run never reads its context again. Its copy would outlast the session, and repeat it in full."""
    if not run.record.session_id or failed_items(run):
        return
    keys = run.plan.session_keys
    own = {} if keys is None else {key: x for key, x in run.plan.context.items() if key not in keys}
    # The job's own keys stay, for a fork. Those that a step has set are in the session now.
    own = {key: value for key, value in own.items() if key not in run.context_writers}
    if run.plan.context != own:
        run.set_plan(run.plan.model_copy(update={"context": own}))
    for step in run.steps.values():
        if step.context_updates:
            run.update(step, context_updates=None)
    run.context_writers = {}


def _roll_back(run: RunState) -> None:
    record, steps = run.record, run.steps.values()
    failed = (x for x in steps if x.kind in PLANNED and x.phase is Phase.FAILED and x.error == record.error)
    kept = next((x.failed_snapshot for x in failed if x.failed_snapshot), record.snapshot)
    record.abandoned_snapshot, record.snapshot = kept, record.first_snapshot
    record.owed_undos = [x.parent_id for x in steps if x.kind is Kind.UNDO and x.phase is Phase.FAILED]
    record.gaps += [gap for step in steps for gap in lifecycle.gaps_for_a_lost_reply(run, step)]
    if keys := sorted(run.context_writers):
        run.emit(EventType.CONTEXT_INVALIDATED, None, f"rolled back {', '.join(keys)}", keys=keys)
    found = record.error.result if record.error and run.plan.single else None
    run.changed().documents["result"] = payloads.dump(found)


def _as_json(written: Any, name: str, scope: Mapping[str, Any]) -> str:
    return payloads.encode(expressions.evaluate(written, scope), name).json
