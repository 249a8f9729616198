"""A `repeat` step. Its rounds are items that run one after another, each from the last one's result and files."""

from __future__ import annotations

from functools import partial

from crewline.evaluation import expressions
from crewline.orchestrator.core import items, lifecycle, merging, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.scope import Scope
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.protocol import errors
from crewline.protocol.states import EventType


def begin(run: RunState, step: Step) -> None:
    run.move(
        step, Phase.EXPANDED, waits.Children("children"), item_count=0, base_snapshot=run.record.snapshot
    )
    run.emit(EventType.SKILL_STARTED, step, "repeating")
    _add_round(run, step, None)


def follow(run: RunState, step: Step) -> None:
    repeat, last = run.node(step).repeat, items.last_of(run, step)
    assert repeat
    if last.phase is Phase.FAILED and last.error:
        lifecycle.fail(run, step, last.error)
    elif last.phase is Phase.COMPLETED:
        work = Scope(run, repeat.until, last).compute(partial(expressions.holds, repeat.until))
        run.start_job(step.id, work, partial(_go_on, run, step, last), partial(lifecycle.fail, run, step))


def _go_on(run: RunState, step: Step, last: Step, is_done: bool) -> None:
    repeat = run.node(step).repeat
    assert repeat
    if is_done:
        # An earlier try of the run may have needed more rounds.
        for old in run.children(step, Kind.ITEM)[last.index + 1 :]:
            lifecycle.cancel(run, lifecycle.discard(run, old))
        items.merge_files(run, step, lambda x: merging.begin(run, step, {}, result=last.result, snapshot=x))
    elif last.index + 1 < step.earlier_rounds + repeat.max:
        _add_round(run, step, last.result)
    else:
        error = errors.RepeatExhausted(
            f"the `until` of {step.id} was still false after {last.index + 1:,} rounds"
        )
        lifecycle.fail(run, step, Failure.of(error))


def _add_round(run: RunState, step: Step, previous: Payload | None) -> None:
    index = step.item_count or 0
    try:
        items.set_item(run, step, index, items.Item(previous or Payload.of(None), None))
    except errors.LimitExceeded as error:
        lifecycle.fail(run, step, Failure.of(error))
        return
    run.update(step, item_count=index + 1)
    last = items.last_of(run, step)
    run.schedule.open_items[step.id] = {last.id}
    run.wake(last)
