"""The turns in a step's life, each with its event."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from crewline.orchestrator.engine import scope
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Failure, Kind, Step
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError, ExpressionFailed, LimitExceeded
from crewline.protocol.masking import mask
from crewline.protocol.payloads import JsonObject
from crewline.protocol.snapshots import Files
from crewline.protocol.states import EventType, State


@dataclass(frozen=True)
class Success:
    result: Any
    gaps: list[str] = field(default_factory=list)
    context_updates: JsonObject = field(default_factory=dict)
    base: Files = field(default_factory=dict)
    files: Files = field(default_factory=dict)
    """What the step made of `base`."""
    snapshot: str | None = None
    metadata: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class Held:
    """The step stopped for a pause or an approval, and will go on later."""

    calls: tuple[Step, ...] = ()
    """The nested calls that it stopped for."""


Outcome = Success | Failure | Held


async def note_answer(live: LiveRun, step: Step, result: Any) -> None:
    """A skill has succeeded. Its step may yet be cancelled, fail to merge or find no room, but the effect stands."""
    step = live.steps[step.parent_id] if step.kind is Kind.FALLBACK else step
    can_be_undone = step.kind in (Kind.PLANNED, Kind.ITEM)
    try:
        if step.kind is not Kind.UNDO:
            live.make_room(step, result, "the result")
    except LimitExceeded:
        if can_be_undone:
            await _prepare_undo(live, step, result)
        raise
    if can_be_undone:
        _set_answer(live, step, result, None)


async def _prepare_undo(live: LiveRun, step: Step, result: Any) -> None:
    """Of a result that the run has no room for, keep only what the step's undo reads."""
    if (undo := scope.undo_of(live, step)) is None:
        return
    try:
        parameters = await scope.evaluate(live, undo.parameters, replace(step, answered=True, result=result))
        if not isinstance(parameters, dict):
            raise ExpressionFailed(f"the `with` of the undo of {step.id} must give a mapping")
        if not live.size.reserve(step, parameters, for_undo=True):
            raise limits.RUN_SIZE.exceeded("the run, with the parameters of its undo,")
    except CrewlineError as error:
        live.add_gaps(step, [f"{step.id} was not undone: {error.code}: {error.message[:500]}"])
    else:
        _set_answer(live, step, None, parameters)


def _set_answer(live: LiveRun, step: Step, result: Any, undo_parameters: JsonObject | None) -> None:
    step.answered, step.completed_at_sequence = True, live.run.last_sequence
    step.result, step.undo_parameters = result, undo_parameters
    live.touch(step)


def complete(live: LiveRun, step: Step, success: Success) -> None:
    step.result, step.error, step.progress = success.result, None, 100
    step.checkpoint = step.named_checkpoints = None
    step.saved_gaps, step.saved_updates = [], {}
    step.context_updates, step.snapshot = success.context_updates, success.snapshot
    live.add_gaps(step, success.gaps)
    live.move(step, State.COMPLETED)
    message = "skipped" if step.skipped else "completed"
    live.emit(
        EventType.SKILL_COMPLETED,
        step,
        message,
        attempt=step.attempts,
        skipped=step.skipped,
        **success.metadata,
    )
    step.completed_at_sequence = live.run.last_sequence
    _trim_undo(live, step)


def fail(live: LiveRun, step: Step, failure: Failure) -> None:
    cancel_open(live, live.descendants(step))
    live.move(step, State.FAILED)
    note_failure(live, step, failure)
    if step.error and not step.answered:
        step.result = step.error.result
    _trim_undo(live, step)


def _trim_undo(live: LiveRun, step: Step) -> None:
    """An undo is never refused for room. Instead, in a full run it keeps no values once it has ended."""
    if step.kind is Kind.UNDO and live.size.is_nearly_full:
        step.parameters = step.result = None


def note_failure(live: LiveRun, step: Step, failure: Failure, then: str = "", **data: Any) -> None:
    """Record a failure. `then` says what comes next when it is not the step's end."""
    try:
        # A failed step holds its error's result twice.
        live.make_room(step, (failure, failure.result), "the error")
    except LimitExceeded as error:
        failure = Failure.of(error)
    step.error = failure
    live.touch(step)
    message = f"{failure.code}: {failure.message}" + (f" ({then})" if then else "")
    live.emit(
        EventType.SKILL_FAILED,
        step,
        message,
        attempt=step.attempts,
        code=failure.code[:200],
        final=not then,
        **data,
    )


def ask(live: LiveRun, step: Step, question: str) -> bool:
    """Whether a person has agreed to this question. If not, the step now waits for them."""
    question = mask(question)
    if question in step.approved:
        return True
    live.make_room(step, question, "the question")
    step.question, step.waiting = question, True
    live.move(step, State.PAUSED)
    live.emit(EventType.APPROVAL_REQUESTED, step, question)
    live.touch(step)
    return False


def hold(live: LiveRun, step: Step) -> None:
    """Show that a step which has started is going no further for now."""
    if step.started_at and step.state is not State.PAUSED:
        live.move(step, State.PAUSED)
        live.emit(EventType.SKILL_PAUSED, step, "paused")


def cancel_open(live: LiveRun, steps: Iterable[Step]) -> None:
    for step in steps:
        if not step.state.ended:
            live.move(step, State.CANCELLED)
            live.emit(EventType.SKILL_CANCELLED, step, "cancelled")


def reopen(live: LiveRun, step: Step) -> None:
    """Give a failed or cancelled step a new round of attempts. It keeps its checkpoint and its finished calls."""
    live.move(step, State.PENDING)
    step.failures, step.retry_at, step.queued_at = 0, 0, None
    step.exhausted = step.resuming = step.answered = False
    step.recovering, step.recoveries = "", 0
    step.rejection, step.result, step.error, step.gaps = "", None, None, []
    step.undo_parameters = None
    if step.snapshot is None:
        step.base_snapshot = None


def renew(step: Step) -> None:
    """Make a step other work: it gets a new idempotency key, and nothing that was saved or agreed to holds."""
    step.generation += 1
    step.checkpoint = step.named_checkpoints = None
    step.saved_gaps, step.saved_updates = [], {}
    step.snapshot = step.base_snapshot = step.repaired_snapshot = None
    step.approved, step.finished_calls, step.merged_calls = [], [], []
