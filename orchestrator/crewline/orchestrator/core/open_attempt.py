"""What the core remembers of an attempt while it is open. None of it is stored: a crash ends the attempt."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto

from crewline.orchestrator.core import inputs


class StopReason(Enum):
    SUSPEND = auto()
    """The step must wait, and goes on later with the same attempt number."""
    CANCEL = auto()
    REJECT = auto()
    """A person has refused the step's question."""


@dataclass(slots=True)
class OpenCalls:
    """The nested calls that an attempt has made."""

    names: Counter[str]
    """How many of the step's calls, in all its attempts, have each skill name."""
    former: dict[str, str]
    """The ids of the calls with a former key that this attempt has not made yet, by that key."""
    repeats: Counter[str] = field(default_factory=Counter)
    unanswered: dict[str, inputs.Called] = field(default_factory=dict)
    """By the id of the call's step."""
    abandoned: dict[str, inputs.Called | None] = field(default_factory=dict)
    """The calls that are being cancelled, each with the request that has made it again meanwhile."""
    made_waits: dict[str, None] = field(default_factory=dict)
    grace_until: float | None = None


@dataclass(slots=True)
class OpenAttempt:
    started: bool = False
    """It has left its agent's queue."""
    may_have_run: bool = False
    """An earlier attempt has no known outcome."""
    deadline: float = math.inf
    must_wait: bool = False
    """A request of the skill's cannot be answered now, so it is suspended once no nested call is at work."""
    idle_on: frozenset[str] | None = None
    """The requests for which the skill last said that it waits. None unless its agent has promised to say so."""
    stop: StopReason | None = None
    ended: inputs.Ended | None = None
    """Kept here while its nested calls clean up."""
    calls: OpenCalls | None = None
    used_approvals: set[str] = field(default_factory=set)
    replaying: bool | None = None
    """Whether its first checkpoint repeats the step's first or last one, which shows that it skips no earlier work."""
    partials: int | None = None
    """The index of its next partial result, once it has sent one."""
    drops_logs: bool = False
    """The run has logged all that it may, and a line of this attempt says so."""
    tokens: int = 0
    tokens_needed: int = 0
    token_demand: int = 0
    """The most that it has wanted at once for the requests of a model."""
    reservations: dict[str, int] = field(default_factory=dict)
    keep_running_for: set[str] = field(default_factory=set)
    """The reservations whose responses are under way. Suspending the attempt would have them paid for twice."""
