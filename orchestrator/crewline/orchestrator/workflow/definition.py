"""The workflow format. A checked workflow is a plan, and is stored with its run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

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
    timeout: Annotated[_Seconds, Field(gt=0)] | None = None
    """The deadline of each attempt of a skill, by default 300s. A wait or a workflow has none by default."""
    retry: Annotated[list[RetryRule], BeforeValidator(_as_list), Field(json_schema_extra=_or_one)] = []
    """One rule, or several of which the first that fits the error is used."""

    @property
    def attempt_seconds(self) -> float:
        return self.timeout or DEFAULT_TIMEOUT


class Fallback(Call):
    undo: Call | None = None
    """Takes the place of the step's own `undo` when the fallback gave the result."""


class Recover(Call):
    rounds: int = Field(default=3, ge=1, le=100)
    """The most times that the step's error is handed over."""


class Repeat(_Part):
    until: Annotated[Any, WithJsonSchema({"type": "string"})]
    """A condition that is checked after each round, in which the step's own name stands for that round."""
    max: int = Field(ge=1, le=10_000)
    """The most rounds. If the condition is still false then, the step fails with REPEAT_EXHAUSTED."""


Action = Literal["skill", "signal", "question", "sleep", "workflow", "approval"]


class Node(Call):
    skill: Annotated[str, _matching(SKILL, "written as agent/skill")] = ""
    """agent/skill"""
    workflow: _Name = ""
    """A workflow to run as a child, with `with` as its inputs. Its output is the step's result."""
    wait_for: str = ""
    """The name of a signal to wait for. Its value is the step's result."""
    ask: str = ""
    """A question that a person answers with a value, which is the step's result."""
    value_schema: JsonObject = Field(default={}, alias="schema")
    """The JSON Schema that the signal's value or the answer must fit."""
    sleep: Annotated[Any, WithJsonSchema({"type": ["string", "number"]})] = None
    """A length of time to wait."""
    sleep_until: str = ""
    """A time to wait until, with its zone, such as 2030-01-31T09:00:00+01:00."""
    needs: _Names = []
    """The steps that must end first."""
    condition: Annotated[Any, WithJsonSchema({"type": ["boolean", "string"]})] = Field(
        default=True, alias="if"
    )
    """The step is skipped unless this is true."""
    for_each: Annotated[Any, WithJsonSchema({"type": ["array", "string"]})] = None
    """Run once for each element of this list, as `item` and `index`. The result is the list of results."""
    approval: str = ""
    """A question that a person must agree to first. A step that is only this is a gate."""
    approval_timeout: Annotated[_Seconds, Field(gt=0)] | None = None
    """If nobody has answered by then, the step fails with WAIT_TIMEOUT. A gate may use `timeout` for this."""
    repeat: Repeat | None = None
    """Run in rounds, each of which sees the last one's result as `previous`."""
    keep_going: bool = False
    """With `for_each`, an item that fails becomes a gap and a null result, and is listed in `failures`."""
    optional: bool = False
    """Its failure becomes a gap, and the run goes on."""
    recover: Recover | None = None
    """Runs when the last attempt has failed. If its result has `action: retry`, the step runs again."""
    fallback: Fallback | None = None
    """Runs when the last attempt has failed; its result becomes the step's."""
    undo: Call | None = None
    """Runs if the step completed and the run then fails or is cancelled."""

    @property
    def action(self) -> Action:
        """What the step, or each of its items or rounds, does."""
        if self.skill:
            return "skill"
        if self.sleep is not None or self.sleep_until:
            return "sleep"
        return (
            "workflow"
            if self.workflow
            else "signal"
            if self.wait_for
            else "question"
            if self.ask
            else "approval"
        )

    def written(self) -> list[Any]:
        """The values, with their expressions, that say what its action is about."""
        return [self.parameters, self.wait_for, self.ask, self.sleep, self.sleep_until]

    def calls(self) -> Iterator[tuple[Location, Call]]:
        """Its calls of skills."""
        if self.skill:
            yield (), self
        if self.recover:
            yield ("recover",), self.recover
        if self.fallback:
            yield ("fallback",), self.fallback
            if self.fallback.undo:
                yield ("fallback", "undo"), self.fallback.undo
        if self.undo:
            yield ("undo",), self.undo


def _check_rate(text: str) -> str:
    durations.rate(text)
    return text


class Limit(_Part):
    key: str = ""
    """Runs of this workflow with the same key share the limit. With none, all its runs do."""
    runs: int | None = Field(default=None, ge=1)
    """The most of them that are open at once. A run keeps its place until it ends."""
    rate: Annotated[str, AfterValidator(_check_rate)] = ""
    """The most of them that start within a length of time, such as 100/1m."""


class Schedule(_Part):
    cron: str
    """When to start a run: minute, hour, day of the month, month and day of the week."""
    timezone: str = "UTC"
    """The zone of those times, such as Europe/Berlin."""
    parameters: JsonObject = Field(default={}, alias="with")
    """The run's inputs."""
    overlap: bool = False
    """Start a run even while the last one is open."""


class Workflow(_Part):
    """A Crewline workflow."""

    name: str
    description: str = ""
    """What it is for. `crewline ask` reads it."""
    examples: list[str] = []
    """Sentences that ask for it, with {input} where a value stands, for `crewline ask`."""
    inputs: dict[_Name, JsonObject] = {}
    """A JSON Schema for each input. One without a `default` is required."""
    labels: dict[_Name, str] = {}
    """Texts by which its runs can be found. They may read `inputs` and `context`."""
    limit: Limit | None = None
    """Holds a run back until it may start."""
    schedule: Schedule | None = None
    """Starts runs by the clock, for a workflow that can be started by name."""
    on_failure: Literal["undo", "pause"] = "undo"
    """With `pause`, a failure holds the run for a person to retry or cancel, and nothing is undone until then."""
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

    def evaluated(self) -> list[Any]:
        """The values whose expressions decide what a run does and gives."""
        values = [self.output, *(call.parameters for _, call in self.calls())]
        for node in self.steps.values():
            values += [
                node.written(),
                node.condition,
                node.for_each,
                node.approval,
                node.repeat and node.repeat.until,
            ]
        return values

    def child_steps(self) -> dict[str, Node]:
        """Its steps that run a workflow."""
        return {name: node for name, node in self.steps.items() if node.workflow}


def agent_of(skill: str) -> str:
    return skill.partition("/")[0]
