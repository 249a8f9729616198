"""What a test learns of its run."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from crewline.orchestrator.core.payload import value_of
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.step import Step, gaps_of
from crewline.orchestrator.testing.agents import Call
from crewline.orchestrator.testing.runs import MemoryActor, MemoryRuns
from crewline.protocol.errors import CrewlineError
from crewline.protocol.states import EventType, State


@dataclass(frozen=True)
class Event:
    type: str
    step_id: str
    message: str
    data: dict[str, Any]
    workflow: str


@dataclass(frozen=True)
class StepOutcome:
    state: State
    parameters: Any
    result: Any
    error: CrewlineError | None
    attempts: int
    skipped: bool
    child: WorkflowOutcome | None = field(repr=False)
    """The run of its child workflow."""


@dataclass(frozen=True)
class WorkflowOutcome:
    """How a run ended. Its calls, undos and events include those of its child workflows, in the order of all."""

    state: State
    """PAUSED for a failure that is held for repair."""
    error: CrewlineError | None
    gaps: list[str]
    steps: dict[str, StepOutcome] = field(repr=False)
    calls: list[tuple[str, dict[str, Any]]] = field(repr=False)
    """The skill and the parameters of each attempt. One that goes on after a wait is not counted again."""
    undos: list[tuple[str, dict[str, Any]]] = field(repr=False)
    """Those of the calls that undid a step."""
    events: list[Event] = field(repr=False)
    files: dict[str, bytes] = field(repr=False)
    context_updates: dict[str, Any] = field(repr=False)
    labels: dict[str, str] = field(repr=False)
    summary: Any = field(repr=False)
    tokens_used: int = field(repr=False)
    elapsed: timedelta
    """How long the run took by its own clock, with the skipped time."""
    skipped_time: timedelta = field(repr=False)
    """For the test as a whole."""
    _result: Any = field(repr=False)

    @property
    def result(self) -> Any:
        """The workflow's output. A run that has failed has none, and this raises its error."""
        if self.error:
            raise self.error
        return self._result

    @property
    def approvals(self) -> list[str]:
        """Each question that a person would have had to approve."""
        return [event.message for event in self.events if event.type == EventType.APPROVAL_REQUESTED]

    @property
    def logs(self) -> list[str]:
        return [event.message for event in self.events if event.type == EventType.LOG]


def outcome_of(runs: MemoryRuns, calls: Iterable[Call]) -> WorkflowOutcome:
    def run_and_parents(run_id: str) -> Iterator[str]:
        while run_id:
            yield run_id
            run_id = runs.actors[run_id].run.record.parent_run_id

    calls_of, events_of = defaultdict[str, list[Call]](list), defaultdict[str, list[Event]](list)
    for call in calls:
        for run_id in run_and_parents(call.run_id):
            calls_of[run_id].append(call)
    for x in runs.events:
        event = Event(
            x.type, x.step_id, x.message, json.loads(x.data), runs.actors[x.run_id].run.record.workflow
        )
        for run_id in run_and_parents(x.run_id):
            events_of[run_id].append(event)
    outcomes: dict[str, WorkflowOutcome] = {}
    # A child starts after its parent.
    for run_id, actor in reversed(runs.actors.items()):
        steps = {x.id: _step_outcome(x, outcomes) for x in actor.run.steps.values()}
        outcomes[run_id] = _run_outcome(runs, actor, steps, calls_of[run_id], events_of[run_id])
    return outcomes[runs.root.run.record.id]


def _error(failure: Failure | None) -> CrewlineError | None:
    """If the test raises it, its report shows where the skill failed."""
    error = failure.to_error() if failure else None
    if error and error.traceback:
        error.add_note(error.traceback)
    return error


def _step_outcome(step: Step, outcomes: dict[str, WorkflowOutcome]) -> StepOutcome:
    return StepOutcome(
        state=step.state,
        parameters=value_of(step.parameters),
        result=value_of(step.result),
        error=_error(step.error),
        attempts=step.attempts,
        skipped=step.skipped,
        child=outcomes.get(step.child.run_id) if step.child else None,
    )


def _run_outcome(
    runs: MemoryRuns,
    actor: MemoryActor,
    steps: dict[str, StepOutcome],
    calls: list[Call],
    events: list[Event],
) -> WorkflowOutcome:
    run, record = actor.run, actor.run.record
    error = _error(record.error)
    if error is None and not record.state.ended:
        # A child is held for repair.
        error = next(
            (x.child.error for x in steps.values() if x.child and x.child.state is State.PAUSED), None
        )
    is_rolled_back = record.state in (State.FAILED, State.CANCELLED)
    return WorkflowOutcome(
        state=record.state,
        error=error,
        gaps=record.gaps if record.state.ended else gaps_of(run.steps.values()),
        steps=steps,
        calls=[(x.skill, x.parameters) for x in calls],
        undos=[(x.skill, x.parameters) for x in calls if x.is_undo],
        events=events,
        files=runs.files.contents(record.snapshot),
        context_updates={} if is_rolled_back else {key: x.value for key, x in run.context_updates().items()},
        labels=record.labels,
        summary=json.loads(actor.documents.get("summary", "null")),
        tokens_used=record.tokens_used,
        elapsed=timedelta(seconds=(record.ended_at or runs.clock.now()) - record.started_at),
        skipped_time=timedelta(seconds=runs.clock.skipped),
        _result=json.loads(actor.documents.get("result", "null")),
    )
