"""How the files and the context updates of a planned step or an item become the run's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from crewline.orchestrator.core import effects, lifecycle
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.protocol.errors import ContextConflict
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import EventType


def begin(run: RunState, step: Step, metadata: JsonObject, **fields: Any) -> None:
    """`metadata` goes into the event of the step's completion."""
    run.move(step, Phase.MERGING, unfinished=False, **fields)
    # An item's files merge with the other items', and not with the run's.
    if step.kind is Kind.ITEM or not changes_of([step]):
        _complete(run, step, metadata, run.record.snapshot)
    else:
        run.schedule.merging[step.id] = metadata


def merge_in_turn(run: RunState, step: Step) -> None:
    line, onto = run.schedule.merging, run.record.snapshot
    metadata = line.setdefault(step.id, {})
    if next(iter(line)) != step.id:
        return
    if onto == (step.base_snapshot or ""):
        _complete(run, step, metadata, step.snapshot or "")
    else:
        merge = effects.MergeFiles(onto, changes_of([step]))
        run.start_job(step.id, merge, partial(_complete, run, step, metadata), partial(_fail, run, step))


def leave_line(run: RunState, step: Step) -> None:
    line = run.schedule.merging
    if line.pop(step.id, None) is not None and line:
        run.wake(run.steps[next(iter(line))])


def changes_of(steps: Iterable[Step]) -> list[tuple[str, str]]:
    changed = (x for x in steps if x.snapshot is not None and x.snapshot != (x.base_snapshot or ""))
    return [(x.base_snapshot or "", x.snapshot or "") for x in changed]


def find_context_writers(run: RunState) -> None:
    completed = (step for step in run.succeeded() if step.phase is Phase.COMPLETED)
    run.context_writers = {key: step for step in completed for key in step.context_updates or ()}


def check_context(step: Step, writers: Mapping[str, Step]) -> None:
    """Refuse updates that would overwrite those of a step which completed after this one read the context."""

    def clashes(key: str, value: Payload) -> bool:
        other = writers.get(key)
        if other is None or other.succeeded_at <= step.context_read_at:
            return False
        # Two steps that each add one to a count that they have read give equal values, and one is lost.
        return key in step.context_keys or value.digest() != (other.context_updates or {})[key].digest()

    if keys := sorted(key for key, value in (step.context_updates or {}).items() if clashes(key, value)):
        raise ContextConflict(
            f"the context key {', '.join(keys[:5])} was also set by {writers[keys[0]].id}, which ran in parallel",
            details={"keys": keys[:100]},
            suggested_fix="Make one step need the other, have them set different keys, or return the values.",
        )


def _complete(run: RunState, step: Step, metadata: JsonObject, snapshot: str) -> None:
    try:
        check_context(step, run.context_writers)
    except ContextConflict as error:
        return _fail(run, step, Failure.of(error))
    run.record.snapshot = snapshot
    lifecycle.complete(run, step, **metadata)
    if keys := sorted(step.context_updates or ()):
        run.context_writers |= dict.fromkeys(keys, step)
        run.emit(EventType.CONTEXT_UPDATED, step, f"set {', '.join(keys)}", keys=keys)
    return None


def _fail(run: RunState, step: Step, failure: Failure) -> None:
    run.update(step, context_updates=None)
    lifecycle.fail(run, step, failure)
