"""A `for_each` step: making its items, and gathering what they did.

All items start from the same files, and their changes merge once, at the end. So no item depends on how far the
others have got, and the cost of one does not grow with their number.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from crewline.evaluation import computing
from crewline.orchestrator.core import effects, lifecycle, merging, waits
from crewline.orchestrator.core.payload import Payload, value_of
from crewline.orchestrator.core.records import MAX_RUN_BYTES
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.protocol import errors, limits, spellings
from crewline.protocol.states import EventType

_MAX_SHOWN_FAILURES = 5


@dataclass(frozen=True, slots=True)
class Item:
    value: Payload
    as_typed: spellings.Spellings | None


def listed(values: Any, step_id: str) -> list[Item]:
    if not isinstance(values, list):
        raise errors.ExpressionFailed(f"the `for_each` of {step_id} must give a list")
    limits.STEPS.check(len(values), f"the run, with the {len(values):,} items of {step_id},")
    return [Item(Payload.of(value), list(spellings.find(value)) or None) for value in values]


def of(run: RunState, step: Step) -> list[Step]:
    return [run.steps[_item_id(step, index)] for index in range(step.item_count or 0)]


def expand(run: RunState, step: Step, items: list[Item]) -> None:
    new = sum(_item_id(step, index) not in run.steps for index in range(len(items)))
    limits.STEPS.check(len(run.steps) + new, f"the run, with the {len(items):,} items of {step.id},")
    run.make_room(step, sum(item.value.size for item in items), "the items")
    set_items(run, step, items)
    wait = waits.Children("children")
    run.move(step, Phase.EXPANDED, wait, item_count=len(items), base_snapshot=run.record.snapshot)
    run.emit(EventType.SKILL_STARTED, step, f"{len(items)} items", items=len(items))
    open_items(run, step)


def open_items(run: RunState, step: Step) -> None:
    left = [item for item in of(run, step) if not lifecycle.has_passed(run, item)]
    run.schedule.open_items[step.id] = {item.id for item in left}
    for item in left:
        run.wake(item)


def set_items(run: RunState, step: Step, items: list[Item]) -> None:
    """A retry may bring another list. Items that it changes or drops no longer count."""
    earlier = run.children(step, Kind.ITEM)
    for old in earlier[len(items) :]:
        lifecycle.cancel(run, lifecycle.discard(run, old))
    for index, new in enumerate(items):
        set_item(run, step, index, new)
    if earlier:
        merging.find_context_writers(run)


def set_item(run: RunState, step: Step, index: int, new: Item) -> None:
    item_id, value = _item_id(step, index), {"item": new.value, "item_as_typed": new.as_typed}
    if (old := run.steps.get(item_id)) is None:
        like = {"action": step.action, "workflow": step.workflow}
        run.add(item_id, step.skill, kind=Kind.ITEM, parent_id=step.id, index=index, **like, **value)
    elif not _holds(old, new):
        run.update(lifecycle.discard(run, old), **value)
    elif old.phase is Phase.CANCELLED:
        lifecycle.reopen(run, old)


def last_of(run: RunState, step: Step) -> Step:
    return run.steps[_item_id(step, (step.item_count or 0) - 1)]


def note_passed(run: RunState, item: Step) -> None:
    step, left = run.steps[item.parent_id], run.schedule.open_items.get(item.parent_id, set())
    if item.id in left:
        left.remove(item.id)
        if step.kind is Kind.FOR_EACH:
            run.update(step, progress=100 * (1 - len(left) / (step.item_count or 1)))
        run.wake(step)


def gather_if_done(run: RunState, step: Step) -> None:
    """Once every item has passed, merge their files, and then list their results."""
    if run.schedule.open_items[step.id] or run.size.total > MAX_RUN_BYTES:
        # A run that is too large to gather has been failed as it was read.
        return
    items = of(run, step)
    results = [item.result if item.phase is Phase.COMPLETED else None for item in items]
    fail = partial(lifecycle.fail, run, step)

    def list_results(snapshot: str) -> None:
        work = effects.Compute(partial(_as_one, results), list(filter(None, results)))
        run.start_job(step.id, work, partial(finish, snapshot), fail)

    def finish(snapshot: str, result: Payload) -> None:
        if run.node(step).keep_going and (failed := [x for x in items if x.phase is Phase.FAILED]):
            run.add_gaps(step, [_describe_failures(step, failed)])
        merging.begin(run, step, {}, result=result, snapshot=snapshot)

    merge_files(run, step, list_results)


def merge_files(run: RunState, step: Step, then: Callable[[str], None]) -> None:
    """Apply each item's or round's own changes, since one that a retry has kept started from older files."""
    start = step.base_snapshot or ""
    if changes := merging.changes_of(item for item in of(run, step) if item.phase is Phase.COMPLETED):
        run.start_job(step.id, effects.MergeFiles(start, changes), then, partial(lifecycle.fail, run, step))
    else:
        then(start)


def _describe_failures(step: Step, failed: list[Step]) -> str:
    shown = [
        f"{x.id}: {x.error.code}: {x.error.message[:200]}" for x in failed[:_MAX_SHOWN_FAILURES] if x.error
    ]
    more = f"; and {len(failed) - len(shown):,} more" if len(failed) > len(shown) else ""
    return f"{len(failed):,} of the {step.item_count:,} items of {step.id} failed: {'; '.join(shown)}{more}"


def _as_one(results: list[Payload | None]) -> Payload:
    if sum(result.size for result in results if result) > limits.MIB:
        computing.expect_slow()
    return Payload.of(list(map(value_of, results)))


def _holds(step: Step, item: Item) -> bool:
    is_equal = (step.item or Payload.of(None)).digest() == item.value.digest()
    return is_equal and dict(step.item_as_typed or ()) == dict(item.as_typed or ())


def _item_id(step: Step, index: int) -> str:
    return f"{step.id}[{index}]"
