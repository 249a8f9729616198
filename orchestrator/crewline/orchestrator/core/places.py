"""A run's place under its workflow's `limit`. It starts once it has one, and keeps it until it ends."""

from __future__ import annotations

from functools import partial

from crewline.orchestrator.core import effects
from crewline.orchestrator.core.state import PLACE, RunState
from crewline.protocol.states import EventType, State


def may_start(run: RunState) -> bool:
    place = run.record.place
    return place is None or (place.status == "held" and run.now >= place.start_at)


def follow(run: RunState) -> None:
    record, place = run.record, run.record.place
    if place is None or PLACE in run.jobs:
        return
    if record.state.ended:
        if place.status != "left":
            run.start_job(PLACE, effects.UpdatePlace(wanted=False), partial(_left, run), partial(_left, run))
    elif record.ending is None and place.status == "new":
        work = effects.UpdatePlace(wanted=True)
        run.start_job(PLACE, work, partial(grant, run), partial(run.end_as, State.FAILED))
    elif record.ending is None and place.status == "held" and run.now < place.start_at:
        run.wake_at(PLACE, place.start_at)


def grant(run: RunState, start_at: float | None) -> None:
    """With no time to start at, the run is in line. The run that makes way for it then tells it."""
    place = run.record.place
    if place is None or run.record.state.ended or place.status == "held":
        return
    was_new = place.status == "new"
    place.status, place.start_at = ("waiting", 0) if start_at is None else ("held", start_at)
    run.changed()
    if was_new and not may_start(run):
        message = "waiting for its turn under the workflow's limit"
        run.emit(EventType.SKILL_WAITING, None, message, kind="limit", until=start_at)


def _left(run: RunState, _: object) -> None:
    # A retry may have reopened the run meanwhile, and then it asks for a place again.
    if run.record.place and run.record.state.ended:
        run.record.place.status = "left"
        run.changed()
