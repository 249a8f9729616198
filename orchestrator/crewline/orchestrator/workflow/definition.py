"""The workflow format. A checked workflow is a plan, and is stored with its run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from crewline.config import durations
from crewline.config.yamlfile import Location
from crewline.protocol.names import NAME, NAME_RULE, SKILL
from crewline.protocol.payloads import JsonObject

DEFAULT_TIMEOUT = 300.0


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} must be {rule}")
        return text

    return AfterValidator(check)


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _or_one(schema: JsonObject) -> None:
    schema["anyOf"] = [{"type": schema.pop("type"), "items": schema["items"]}, schema.pop("items")]


_Seconds = Annotated[
    float,
    BeforeValidator(durations.seconds),
    WithJsonSchema({"type": ["string", "number"], "pattern": f"^{durations.PATTERN}$", "minimum": 0}),
]
_Name = Annotated[str, _matching(NAME, NAME_RULE)]
_Names = Annotated[list[str], BeforeValidator(_as_list), Field(json_schema_extra=_or_one)]


class _Part(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, serialize_by_alias=True, use_attribute_docstrings=True
    )


class RetryRule(_Part):
    on: _Names = []
    """The error codes that this rule is for. With none, it is for every error marked retryable."""
    attempts: int = Field(default=5, ge=1, le=10_000)
    """In all, the first included."""
    delay: _Seconds = 0.5
    """Before the second attempt."""
    backoff: float = Field(default=2, ge=1, le=100)
    """What each delay is multiplied by for the next."""
    max_delay: _Seconds = 60
    """Where the delay stops growing."""


class Call(_Part):
    skill: Annotated[str, _matching(SKILL, "written as agent/skill")]
    """agent/skill"""
    parameters: Annotated[Any, WithJsonSchema({"type": ["object", "string"]})] = Field(
        default={}, alias="with"
    )
    """The skill's parameters. Text may hold ${{ expressions }}."""
    timeout: Annotated[_Seconds, Field(gt=0)] = DEFAULT_TIMEOUT
    """The deadline of each attempt."""
    retry: Annotated[list[RetryRule], BeforeValidator(_as_list), Field(json_schema_extra=_or_one)] = []
    """One rule, or several of which the first that fits the error is used."""


class Fallback(Call):
    undo: Call | None = None
    """Takes the place of the step's own `undo` when the fallback gave the result."""


class Recover(Call):
    rounds: int = Field(default=3, ge=1, le=100)
    """The most times that the step's error is handed over."""


class Node(Call):
    needs: _Names = []
    """The steps that must end first."""
    condition: Annotated[Any, WithJsonSchema({"type": ["boolean", "string"]})] = Field(
        default=True, alias="if"
    )
    """The step is skipped unless this is true."""
    for_each: Annotated[Any, WithJsonSchema({"type": ["array", "string"]})] = None
    """Run once for each element of this list, as `item` and `index`. The result is the list of results."""
    approval: str = ""
    """A question that a person must agree to first."""
    optional: bool = False
    """Its failure becomes a gap, and the run goes on."""
    recover: Recover | None = None
    """Runs when the last attempt has failed. If its result has `action: retry`, the step runs again."""
    fallback: Fallback | None = None
    """Runs when the last attempt has failed; its result becomes the step's."""
    undo: Call | None = None
    """Runs if the step completed and the run then fails or is cancelled."""

    def calls(self) -> Iterator[tuple[Location, Call]]:
        yield (), self
        if self.recover:
            yield ("recover",), self.recover
        if self.fallback:
            yield ("fallback",), self.fallback
            if self.fallback.undo:
                yield ("fallback", "undo"), self.fallback.undo
        if self.undo:
            yield ("undo",), self.undo


class Workflow(_Part):
    """A Crewline workflow."""

    name: str
    description: str = ""
    """What it is for. `crewline ask` reads it."""
    examples: list[str] = []
    """Sentences that ask for it, with {input} where a value stands, for `crewline ask`."""
    inputs: dict[_Name, JsonObject] = {}
    """A JSON Schema for each input. One without a `default` is required."""
    preview: Call | None = None
    """A skill with no effect, whose result is shown with the plan."""
    concurrency: int = Field(default=32, ge=1)
    """The most steps that run at once."""
    steps: dict[_Name, Node] = Field(min_length=1)
    output: Any = None
    """The run's result."""
    summary: Any = None
    """What to show a person when the run has ended, in any state. It can read the results of failed steps too."""

    def input_schema(self) -> JsonObject:
        required = [name for name, schema in self.inputs.items() if "default" not in schema]
        return {
            "type": "object",
            "properties": self.inputs,
            "required": required,
            "additionalProperties": False,
        }

    def calls(self) -> Iterator[tuple[Location, Call]]:
        if self.preview:
            yield ("preview",), self.preview
        for name, node in self.steps.items():
            for location, call in node.calls():
                yield ("steps", name, *location), call

    def agents(self) -> set[str]:
        return {agent_of(call.skill) for _, call in self.calls()}


def agent_of(skill: str) -> str:
    return skill.partition("/")[0]
