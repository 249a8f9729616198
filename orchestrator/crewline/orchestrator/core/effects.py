"""What the core asks the runtime to do. Whatever others can see waits until the changes before it are durable."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from crewline.orchestrator.core import family, inputs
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


@dataclass(frozen=True)
class Tell:
    """Give another run an input, and answer once that is durable."""

    run_id: str
    message: inputs.FromRun


@dataclass(frozen=True)
class ChildStart:
    step_id: str
    depth: int
    workflow: str
    inputs: Payload
    context_updates: Mapping[str, Payload]
    snapshot: str
    caller: str = ""
    """The skill that runs it, if the plan does not."""


@dataclass(frozen=True)
class OrderChild:
    """Start the child if there is a `start` and no such run yet. Then give it the order."""

    run_id: str
    order: family.Order
    start: ChildStart | None


@dataclass(frozen=True)
class CollectChild:
    """Give the `ChildEnd` of a run that has ended."""

    run_id: str


@dataclass(frozen=True)
class UpdatePlace:
    """Join or leave the line for the run's limit, and tell the runs that may then start. Gives this run's start."""

    wanted: bool


Work = Compute | MergeFiles | SaveContext | Tell | OrderChild | CollectChild | UpdatePlace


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
    tokens: int = 0
    """How many were granted."""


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
