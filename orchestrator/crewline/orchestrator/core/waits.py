"""What a step can wait for. It has at most one wait, which is stored with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field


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


Wait = Annotated[Approval | Timer | Agent | Children | Budget | Resume, Field(discriminator="kind")]

SLOT = Agent("agent")
RESUME = Resume("resume")


def is_for_an_answer(wait: Wait | None) -> bool:
    """Whether a person must answer this step or one below it."""
    return isinstance(wait, Approval) or (isinstance(wait, Children) and wait.paused)
