"""What the core asks the runtime to do. Whatever others can see waits until the changes before it are durable."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure


@dataclass(frozen=True)
class Compute:
    """Call a function that changes nothing and may be slow, once these payloads are loaded."""

    work: Callable[[], Any]
    payloads: Sequence[Payload] = ()


@dataclass(frozen=True)
class MergeFiles:
    """Give the id of `onto` with these changes, each from one snapshot to another."""

    onto: str
    changes: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class SaveContext:
    """Write these keys to the run's session."""

    updates: Mapping[str, Payload]


Work = Compute | MergeFiles | SaveContext


@dataclass(frozen=True)
class StartJob:
    """Answered with `Done`."""

    step_id: str
    ticket: int
    work: Work


@dataclass(frozen=True)
class Dispatch:
    """Queue for the step's agent and reach it. The runtime then gives `AgentReached`, and in any case `Ended`."""

    step_id: str
    away_until: float | None = None
    """The agent was away. First wait for its return, but no longer than this."""


@dataclass(frozen=True)
class Stop:
    step_id: str


@dataclass(frozen=True)
class Reply:
    """Acknowledge an agent's request, or refuse it."""

    step_id: str
    request_id: str
    failure: Failure | None = None


@dataclass(frozen=True)
class AnswerCall:
    """Give an agent the result and the files of a nested call that has completed."""

    step_id: str
    request_id: str
    call_id: str


@dataclass(frozen=True)
class Count:
    """Add to a metric of the agent that has this skill."""

    skill: str
    metric: Literal["retries", "tokens", "retry", "roll_back", "failed"]
    """The last three are the verdicts of a recovery."""
    amount: int = 1


Effect = StartJob | Dispatch | Stop | Reply | AnswerCall | Count
