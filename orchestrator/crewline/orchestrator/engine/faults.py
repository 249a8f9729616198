"""Ending a run that the orchestrator itself cannot carry on with, so that no other run is affected.

Such a run has met a bug, has a change that cannot be stored, or has records that cannot be read.
"""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass

from crewline.orchestrator.engine import lifecycle, scope
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Event, Failure, Kind, Run
from crewline.orchestrator.store import Store
from crewline.orchestrator.store.journal import Write, not_stored
from crewline.orchestrator.store.runs import Unreadable
from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError, NotFound
from crewline.protocol.states import EventType, State

_log = logging.getLogger("crewline.engine")


def internal(error: Exception) -> Failure:
    return Failure.of(
        CrewlineError(f"the orchestrator failed with {type(error).__name__}; its log has the cause")
    )


def abandon(live: LiveRun, failure: Failure) -> None:
    """End a run that would otherwise stay open for ever: by undoing it, or at a second fault without."""
    if live.run.ending is None:
        live.end_as(State.FAILED, failure)
    elif not live.run.state.ended:
        _note_not_undone(live.run, failure)
        lifecycle.cancel_open(live, live.steps.values())
        live.move_run(State.FAILED)


async def load_or_fail(store: Store, run_id: str) -> LiveRun:
    """A claimed run as it is stored. One that cannot be read is ended, and Unreadable is raised."""
    try:
        stored = await store.runs.load(run_id)
        try:
            files = await store.files.load(stored.run.snapshot)
        except (NotFound, ValueError) as error:
            raise Unreadable("the file listing", run_id, error) from None
    except Unreadable as error:
        await _fail_in_store(store, run_id, Failure.of(error))
        raise
    live = LiveRun(stored.run, stored.plan, stored.steps, files, store.journal)
    for step, size in zip(stored.steps, stored.sizes, strict=True):
        live.size.record(step, size)
    return live


async def after_refusal(store: Store, refused: LiveRun, *, may_undo: bool) -> LiveRun | None:
    """Fail a run whose change was not stored. Returns the run, as it is stored, if it is still to be undone."""
    assert refused.refusal
    run_id, failure = refused.run.id, Failure.of(not_stored(refused.refusal))
    try:
        if not may_undo:
            await _fail_in_store(store, run_id, failure)
            return None
        live = await load_or_fail(store, run_id)
    except (NotFound, Unreadable):
        return None
    if live.run.state.ended:
        return None
    _log.error("the run %s fails: %s", run_id, failure.message)
    live.run.paused = False
    live.move_run(State.RUNNING)
    for step in refused.succeeded():
        known = live.steps.get(step.id)
        if known and not (known.answered or known.state is State.COMPLETED) and scope.undo_of(live, known):
            live.add_gaps(known, [f"{step.id} was not undone: {failure.message}"])
    # Another attempt would only bring the same change again.
    for step in live.steps.values():
        if step.under_way and step.kind is not Kind.UNDO:
            step.under_way = False
            live.touch(step)
    live.emit(EventType.LOG, None, failure.message, level="error")
    if live.run.ending in (None, State.COMPLETED):
        abandon(live, failure)
    return live


def _note_not_undone(run: Run, failure: Failure) -> None:
    run.error = run.error or failure
    run.gaps.append(f"steps may not have been undone: {failure.message}")


@dataclass
class _RunRow:
    """A change to a run that leaves its plan and its steps as they are stored."""

    run: Run
    events: list[Event]
    refusal: Exception | None = None

    def add_changes(self, write: Write) -> None:
        write.add(self.run, {}, {}, self.events, set(), approvals=0)

    def changes_refused(self, error: Exception) -> None:
        self.refusal = error


async def _fail_in_store(store: Store, run_id: str, failure: Failure) -> None:
    """The least that can be written: the run's state and, if the database takes it, the event that says so."""
    run = await store.runs.summary(run_id)
    if run.state.ended:
        return
    _log.error("the run %s fails: %s", run_id, failure.message)
    _note_not_undone(run, failure)
    run.state, run.ending, run.ended_at, run.paused = State.FAILED, State.FAILED, time.time(), False
    sequence, data = run.last_sequence + 1, payloads.dump({"state": run.state})
    event = Event(run_id, sequence, EventType.RUN_STATE, run.ended_at, "", run.state, data)
    for row in (_RunRow(run.model_copy(update={"last_sequence": sequence}), [event]), _RunRow(run, [])):
        await store.journal.wait(store.journal.note(run_id, row), hurry=True)
        if not row.refusal:
            break
    else:
        _log.error(
            "the run %s stays open, because the database refuses even its end: %s", run_id, row.refusal
        )
    store.tails.drop(run_id)
