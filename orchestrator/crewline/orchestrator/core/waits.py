"""What a step can wait for. It has at most one wait, which is stored with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from crewline.orchestrator.core import family
from crewline.protocol.payloads import JsonObject

_NO_REPORT = family.Report()


@dataclass(frozen=True, slots=True)
class Approval:
    """A person's answer. Once they have agreed, the step keeps this as the record of it."""

    kind: Literal["approval"]
    id: str
    """Names this one asking: the sequence number of its event."""
    question: str
    key: str = ""
    values: str = ""
    """For a workflow's own question, the digest of the parameters or items that it allows."""
    once: bool = False
    """The answer covers every time that the skill asks this."""
    spent: bool = False
    """The skill has used the answer and then saved a checkpoint, so it may never come back to this asking."""
    until: float | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """A value from a person."""

    kind: Literal["answer"]
    id: str
    question: str
    key: str = ""
    schema: JsonObject | None = None
    until: float | None = None


@dataclass(frozen=True, slots=True)
class Signal:
    kind: Literal["signal"]
    name: str
    sequence: int
    """Of its event. Steps get signals in the order in which they began to wait."""
    schema: JsonObject | None = None
    until: float | None = None
    masked_name: str = ""
    """Set if its name holds a secret."""

    @property
    def shown_name(self) -> str:
        return self.masked_name or self.name


@dataclass(frozen=True, slots=True)
class Child:
    """The end of a child workflow's run."""

    kind: Literal["child"]
    run_id: str
    order: family.Order
    told: family.Order | None = None
    """The last order that the child is known to have."""
    report: family.Report = _NO_REPORT
    sequence: int = 0
    """How many reports the child had sent with that one."""
    until: float | None = None
    timed_out: bool = False


@dataclass(frozen=True, slots=True)
class Timer:
    kind: Literal["timer"]
    until: float


@dataclass(frozen=True, slots=True)
class Agent:
    """A free slot at the step's agent or, with `until`, that agent's return."""

    kind: Literal["agent"]
    until: float | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Children:
    """Its items, its nested calls, or the one step named here."""

    kind: Literal["children"]
    step_id: str = ""
    paused: bool = False
    """They cannot go on until a person acts."""


@dataclass(frozen=True, slots=True)
class Budget:
    kind: Literal["budget"]
    tokens: int


@dataclass(frozen=True, slots=True)
class Resume:
    """The end of the run's pause."""

    kind: Literal["resume"]


Wait = Annotated[
    Approval | Question | Signal | Child | Timer | Agent | Children | Budget | Resume,
    Field(discriminator="kind"),
]

SLOT = Agent("agent")
RESUME = Resume("resume")


def is_for_an_answer(wait: Wait | None) -> bool:
    """Whether a person must act for this step or for one below it."""
    if isinstance(wait, Child):
        return wait.report.activity == "paused" or wait.report.question is not None
    return isinstance(wait, Approval | Question) or (isinstance(wait, Children) and wait.paused)


def holds_back(wait: Wait | None) -> bool:
    """Whether a step with this wait gets no attempt until something wakes it."""
    return isinstance(wait, Approval | Question | Signal | Child | Children)


def end_of(wait: Wait | None) -> float | None:
    """When the wait is over or runs out, if it ever does."""
    return wait.until if isinstance(wait, Approval | Question | Signal | Child | Timer) else None
