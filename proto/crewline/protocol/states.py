"""The states of runs and steps, and the one table of changes between them."""

from __future__ import annotations

from enum import StrEnum
from typing import Self

from crewline.protocol.errors import IllegalTransition, ParameterInvalid, Violation
from crewline.v1 import run_pb2, values_pb2


class State(StrEnum):
    """The state of a run or of a step."""

    PENDING = "PENDING"
    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"

    @property
    def ended(self) -> bool:
        return self in _ENDED

    @property
    def wire(self) -> run_pb2.State.ValueType:
        return run_pb2.State.Value(f"STATE_{self}")

    @classmethod
    def from_wire(cls, number: run_pb2.State.ValueType) -> Self:
        return cls(run_pb2.State.Name(number).removeprefix("STATE_"))

    def check_change(self, to: State, subject: str) -> None:
        if to not in TRANSITIONS[self]:
            raise IllegalTransition(f"{subject} is {self}, and cannot become {to}")


_ENDED = frozenset({State.COMPLETED, State.FAILED, State.CANCELLED})

TRANSITIONS: dict[State, frozenset[State]] = {
    State.PENDING: _ENDED | {State.RUNNING, State.PAUSED},
    State.RUNNING: _ENDED | {State.PENDING, State.PAUSED},
    State.PAUSED: frozenset({State.PENDING, State.RUNNING, State.FAILED, State.CANCELLED}),
    State.COMPLETED: frozenset({State.PENDING}),
    State.FAILED: frozenset({State.PENDING}),
    State.CANCELLED: frozenset({State.PENDING}),
}


class Priority(StrEnum):
    """A run's priority. The members are in the order in which they are served."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    @property
    def wire(self) -> values_pb2.Priority.ValueType:
        return values_pb2.Priority.Value(f"PRIORITY_{self.name}")

    @classmethod
    def from_wire(cls, number: values_pb2.Priority.ValueType) -> Priority:
        if number not in values_pb2.Priority.values():
            raise ParameterInvalid.of([Violation("priority", "not one of the priorities")])
        return cls[values_pb2.Priority.Name(number).removeprefix("PRIORITY_")] if number else cls.MEDIUM


class RunView(StrEnum):
    """How much of a run a reply holds."""

    FULL = "full"
    STEPS = "steps"
    """The steps come without their parameters and results."""
    PARAMETERS = "parameters"
    """The steps come with their parameters, and without their results."""
    BASIC = "basic"
    """The run as a list shows it."""

    @property
    def wire(self) -> run_pb2.RunView.ValueType:
        return run_pb2.RunView.Value(f"RUN_VIEW_{self.name}")

    @classmethod
    def from_wire(cls, number: run_pb2.RunView.ValueType) -> RunView:
        if number not in run_pb2.RunView.values():
            raise ParameterInvalid.of([Violation("view", "not one of the views")])
        return cls[run_pb2.RunView.Name(number).removeprefix("RUN_VIEW_")] if number else cls.FULL


class EventType(StrEnum):
    """The kinds of event that a run emits."""

    RUN_STATE = "run_state"
    SKILL_STARTED = "skill_started"
    SKILL_PROGRESS = "skill_progress"
    SKILL_COMPLETED = "skill_completed"
    SKILL_FAILED = "skill_failed"
    SKILL_PAUSED = "skill_paused"
    SKILL_CANCELLED = "skill_cancelled"
    APPROVAL_REQUESTED = "approval_requested"
    APPROVAL_RESOLVED = "approval_resolved"
    CONTEXT_UPDATED = "context_updated"
    CONTEXT_INVALIDATED = "context_invalidated"
    TOOL_CALLED = "tool_called"
    TOOL_COMPLETED = "tool_completed"
    TOOL_FAILED = "tool_failed"
    TOKENS_USED = "tokens_used"
    SKILL_WAITING = "skill_waiting"
    RUN_CORRECTED = "run_corrected"
    SIGNAL_RECEIVED = "signal_received"
    QUESTION_ASKED = "question_asked"
    QUESTION_ANSWERED = "question_answered"
    TEXT_WRITTEN = "text_written"
    TEXT_DISCARDED = "text_discarded"
    LOG = "log"


QUESTION_WAITS = ("approval", "answer")
"""The kinds of wait in which a step has asked a person something."""
