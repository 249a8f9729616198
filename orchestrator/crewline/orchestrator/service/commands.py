"""The commands that change a run. They are plain data, so that one replica can pass them to another."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter


class Pause(BaseModel):
    kind: Literal["pause"] = "pause"


class Resume(BaseModel):
    kind: Literal["resume"] = "resume"
    token_budget: int | None = None
    this_environment: bool = False


class Cancel(BaseModel):
    kind: Literal["cancel"] = "cancel"


class Answer(BaseModel):
    kind: Literal["answer"] = "answer"
    step_id: str
    approved: bool
    comment: str = ""
    question: str = ""
    approval_id: str = ""


class Retry(BaseModel):
    kind: Literal["retry"] = "retry"
    parameters: str = "{}"
    """As JSON text, in which numbers keep their spelling."""
    text_parameters: dict[str, str] = {}
    context: str = "{}"
    step_id: str = ""
    remove: list[str] = []
    this_environment: bool = False


class Undo(BaseModel):
    kind: Literal["undo"] = "undo"
    this_environment: bool = False


class Signal(BaseModel):
    kind: Literal["signal"] = "signal"
    name: str
    value: str
    """As JSON text."""


class AnswerValue(BaseModel):
    kind: Literal["value"] = "value"
    step_id: str
    value: str
    """As JSON text."""
    question_id: str = ""


Command = Pause | Resume | Cancel | Answer | AnswerValue | Signal | Retry | Undo

_COMMAND = TypeAdapter[Command](Annotated[Command, Field(discriminator="kind")])


def parse(text: str) -> Command:
    return _COMMAND.validate_json(text)
