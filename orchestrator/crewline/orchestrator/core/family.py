"""What a parent run and its child tell each other.

Each message is a whole state, with a number that only grows. So it can be sent again or arrive after a later one,
and a crash loses nothing.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel

from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import State


@dataclass(frozen=True, slots=True)
class Order:
    """What the parent wants of its child."""

    number: int
    """It grows with each try of the parent's step. A higher one has a child that has ended try again."""
    goal: Literal["run", "cancel", "undo"] = "run"
    paused: bool = False
    granted: int = 0
    """All the tokens that the parent has given it."""
    refused: int = 0
    """A total of tokens that the parent cannot give."""
    fitted: int = 0
    """A total of tokens that was wanted, for which the parent gave what it had left."""
    revision: int = 0
    """How often it has changed since it got its number."""

    def revised(self, **fields: Any) -> Order:
        return (
            self if replace(self, **fields) == self else replace(self, revision=self.revision + 1, **fields)
        )


@dataclass(frozen=True, slots=True)
class OpenQuestion:
    """The first question that a child, or a child of its own, is asking."""

    kind: Literal["approval", "answer"]
    id: str
    question: str
    key: str = ""
    schema: JsonObject | None = None
    until: float | None = None


@dataclass(frozen=True, slots=True)
class Report:
    """Where the child stands."""

    number: int = 0
    """Of the last order that it has taken up."""
    ended_as: State | None = None
    activity: Literal["working", "waiting", "paused"] = "working"
    """It is `paused` only if a person must act on the child itself."""
    question: OpenQuestion | None = None
    granted: int = 0
    returned: int = 0
    """All the tokens that it has given back."""
    wanted: int = 0
    """What `granted` must be for it to go on."""
    spare: int = 0
    """How many of those it can do without."""
    demand: int = 0
    """What all its steps that use a model ask for at once."""
    used: int = 0
    has_reservations: bool = False
    context_keys: tuple[str, ...] = ()
    """Once it has ended, the keys of the context that it read."""
    approved: str = ""
    """Once it has ended, the last question that a person approved in it."""


class ParentLink(BaseModel):
    """What a child keeps of its parent."""

    step_id: str
    depth: int
    order: Order
    returned: int = 0
    told: Report
    """The last report that the parent is known to have."""
    reports_sent: int = 0
    is_telling: bool = False
    """The parent may or may not have a later report than `told`."""
    owes_report: bool = False
    """Its parent has yet to learn that it no longer needs a person, or needs one for something else."""


@dataclass(frozen=True, slots=True)
class Account:
    """What a parent's step keeps of its child, through all the step's tries."""

    run_id: str
    first_snapshot: str = ""
    """The files that the child started from, against which its changes are found."""
    granted: int = 0
    charged: int = 0
    """The child's share of the parent's `tokens_used`."""
    exists: bool = False
    """The child's run is known to be stored, so a client that is shown its id can read it."""
