"""A `for_each` step: making its items, and gathering what they did.

All items start from the same files, and their changes merge once, at the end. So no item depends on how far the
others have got, and the cost of one does not grow with their number.
"""

from __future__ import annotations

from collections import ChainMap
from typing import Any

from crewline.orchestrator.engine import lifecycle, scope
from crewline.orchestrator.engine.lifecycle import Success
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Kind, Step
from crewline.orchestrator.store.files import FileStore
from crewline.protocol import errors, limits, payloads, snapshots, spellings
from crewline.protocol.snapshots import Entry
from crewline.protocol.states import EventType, State


async def spread(live: LiveRun, step: Step) -> None:
    if step.item_count is None:
        values = await scope.evaluate(live, scope.node_of(live, step).for_each, step)
        if not isinstance(values, list):
            raise errors.ExpressionFailed(f"the `for_each` of {step.id} must give a list")
        new = sum(_item_id(step, index) not in live.steps for index in range(len(values)))
        limits.STEPS.check(len(live.steps) + new, f"the run, with the {len(values):,} items of {step.id},")
        live.make_room(step, values, "the items")
        set_items(live, step, values)
        step.item_count, step.parameters, step.base_snapshot = len(values), {}, live.run.snapshot
        live.move(step, State.RUNNING)
        live.emit(EventType.SKILL_STARTED, step, f"{len(values)} items", items=len(values))
    live.move(step, State.RUNNING)


def set_items(live: LiveRun, step: Step, values: list[Any]) -> None:
    """A retry may bring another list. Items that it changes or drops no longer count."""
    earlier = list(live.children.get(step.id, {}).values())
    for item in earlier:
        if item.index >= len(values):
            lifecycle.cancel_open(live, [live.replace(item)])
        elif not _holds(item, values[item.index]):
            _give(live.replace(item), values[item.index])
    for index in range(len(earlier), len(values)):
        item = live.add(_item_id(step, index), step.skill, kind=Kind.ITEM, parent_id=step.id, index=index)
        _give(item, values[index])
    if earlier:
        live.recount()


def _give(item: Step, value: Any) -> None:
    item.item, item.item_as_typed = value, list(spellings.find(value)) or None


def _holds(item: Step, value: Any) -> bool:
    is_equal = payloads.canonical(item.item) == payloads.canonical(value)
    return is_equal and dict(item.item_as_typed or ()) == dict(spellings.find(value))


def of(live: LiveRun, step: Step) -> list[Step]:
    return [live.steps[_item_id(step, index)] for index in range(step.item_count or 0)]


async def gather(live: LiveRun, step: Step, store: FileStore) -> Success:
    items, start = of(live, step), step.base_snapshot or ""
    results = [item.result if item.state is State.COMPLETED else None for item in items]
    writers = [x for x in items if x.state is State.COMPLETED and x.snapshot not in (None, x.base_snapshot)]
    if not writers:
        return Success(results)
    base = await store.load(start)
    changes: dict[str, Entry | None] = {}
    current = ChainMap[str, Entry | None](changes, dict(base))
    for item in writers:
        before = base if item.base_snapshot == start else await store.load(item.base_snapshot or "")
        changes.update(snapshots.fitting_changes(before, await store.load(item.snapshot or ""), current))
    files = snapshots.apply(base, changes)
    return Success(results, base=base, files=files, snapshot=await store.save(files))


def _item_id(step: Step, index: int) -> str:
    return f"{step.id}[{index}]"
