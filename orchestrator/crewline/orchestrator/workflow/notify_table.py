"""The `[notify]` table of crewline.toml: what to run when something starts to wait for a person."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from crewline.config.configuration import FILE_NAME, read_table
from crewline.evaluation import expressions
from crewline.evaluation.syntax import Reference
from crewline.protocol import validation
from crewline.protocol.errors import ConfigurationError, ExpressionFailed, Violation, suggest
from crewline.protocol.names import SKILL
from crewline.protocol.payloads import JsonObject

_DEFAULT_TEXT = (
    "${{ run.workflow }} is waiting for a person (${{ wait.kind }}): ${{ wait.message }}\n${{ link }}"
)
# What the expressions of `with` can read, and the fields of each.
_NAMES = {"link": (), "wait": ("kind", "message", "step"), "run": ("id", "workflow", "labels", "started_by")}


class Notify(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    skill: str = ""
    workflow: str = ""
    parameters: dict[str, JsonValue] = Field(default={"text": _DEFAULT_TEXT}, alias="with")

    @field_validator("skill")
    @classmethod
    def _names_a_skill(cls, skill: str) -> str:
        if not re.fullmatch(SKILL, skill):
            raise ValueError("write it as agent/skill, such as mail/send")
        return skill

    @model_validator(mode="after")
    def _runs_one_thing(self) -> Self:
        if bool(self.skill) == bool(self.workflow):
            raise ValueError("give one of `skill` and `workflow`")
        return self

    def fill_in(self, *, link: str, wait: Mapping[str, object], run: Mapping[str, object]) -> JsonObject:
        filled: JsonObject = expressions.evaluate(self.parameters, {"link": link, "wait": wait, "run": run})
        return filled

    def is_certain(self, violation: Violation) -> bool:
        """Whether a fault of the parameters as they are written remains once their expressions are filled in."""
        if violation.description == validation.REQUIRED or violation.description.startswith("unknown key"):
            return True
        open_fields = (validation.field_name(at) for at, _ in expressions.templates(self.parameters))
        return not any(field.startswith(violation.field) for field in open_fields)


def read_notify(project: Path) -> Notify | None:
    if not (table := read_table(project, "notify")):
        return None
    try:
        notify = Notify.model_validate(table)
        found = list(_expression_faults(notify))
    except ValidationError as error:
        problems = validation.problems(error, Notify)
        found = [Violation(validation.field_name(("notify", *at[:2])), problem) for at, problem in problems]
    if found:
        raise ConfigurationError.of(found, str(project / FILE_NAME))
    return notify


def _expression_faults(notify: Notify) -> Iterator[Violation]:
    for location, text in expressions.templates(notify.parameters, ("notify", "with")):
        try:
            faults = list(filter(None, map(_name_fault, expressions.references(text))))
        except ExpressionFailed as error:
            faults = [error.message]
        yield from (Violation(validation.field_name(location), fault) for fault in faults)


def _name_fault(reference: Reference) -> str:
    match reference:
        case (name, *_) if name not in _NAMES:
            return f"unknown name {name!r}{suggest(name, _NAMES) or '; use link, wait or run'}"
        case (name, field, *_) if field not in _NAMES[name]:
            return f"{name} has no {field!r}{suggest(field, _NAMES[name])}"
    return ""
