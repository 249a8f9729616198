"""Ending a run that can be neither read nor undone, so that it does not stay open for ever."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass

from crewline.orchestrator.core.records import Event, Failure, Run
from crewline.orchestrator.store import Store, tables
from crewline.orchestrator.store.journal import Write
from crewline.protocol import payloads
from crewline.protocol.states import EventType, State

_log = logging.getLogger("crewline.engine")


@dataclass
class _RunRow:
    """A change to a run that leaves its plan and its steps as they are stored, in whatever format."""

    run: Run
    events: list[Event]
    format: int
    refusal: Exception | None = None

    def add_changes(self, write: Write) -> None:
        write.add_run(self.run, self.events, approvals=0, needs_waking=False)
        write.rows[tables.runs][0]["format"] = self.format
        waits = tables.open_waits
        write.deletions.append(lambda x: x.execute(waits.delete().where(waits.c.run_id == self.run.id)))

    def changes_refused(self, error: Exception) -> None:
        self.refusal = error


async def fail_in_store(store: Store, run_id: str, failure: Failure) -> None:
    """The least that can be written: the run's state and, if the database takes it, the event that says so."""
    run, run_format = await store.runs.record(run_id), await store.runs.format(run_id)
    if run.state.ended:
        return
    _log.error("the run %s fails: %s", run_id, failure.message)
    run.error = run.error or failure
    run.gaps.append(f"steps may not have been undone: {failure.message}")
    run.state, run.ending, run.ended_at, run.paused = State.FAILED, State.FAILED, time.time(), False
    sequence, data = run.last_sequence + 1, payloads.dump({"state": run.state})
    event = Event(run_id, sequence, EventType.RUN_STATE, run.ended_at, "", run.state, data)
    with_event = _RunRow(run.model_copy(update={"last_sequence": sequence}), [event], run_format)
    for row in (with_event, _RunRow(run, [], run_format)):
        await store.journal.wait(store.journal.note(run_id, row), hurry=True)
        if not row.refusal:
            break
    else:
        _log.error(
            "the run %s stays open, because the database refuses even its end: %s", run_id, row.refusal
        )
    store.event_cache.drop(run_id)
