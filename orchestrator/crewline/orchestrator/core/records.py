"""What is stored of a run, beside its steps. A change to these models needs a default or a new format."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from crewline.orchestrator.core.family import ParentLink
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.workflow.definition import Workflow
from crewline.orchestrator.workflow.schemas import Schema
from crewline.protocol import spellings
from crewline.protocol.errors import CrewlineError
from crewline.protocol.limits import MIB
from crewline.protocol.payloads import JsonObject
from crewline.protocol.spellings import Spellings
from crewline.protocol.states import Priority, State


class Failure(BaseModel):
    """An error as a value that can be stored."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    code: str
    message: str
    details: JsonObject = {}
    suggested_fix: str = ""
    retryable: bool = False
    recovery_possible: bool = False
    result: Any = None
    after_success: bool = False
    traceback: str = ""
    location: str = ""

    @classmethod
    def of(cls, error: CrewlineError) -> Self:
        return cls.model_validate(error)

    def to_error(self) -> CrewlineError:
        error = CrewlineError.from_code(self.code, self.message, self.details, self.suggested_fix)
        error.retryable, error.recovery_possible = self.retryable, self.recovery_possible
        error.result, error.traceback, error.location = self.result, self.traceback, self.location
        return error


class Unreadable(CrewlineError):
    """A stored part of a run does not fit its record."""

    def __init__(self, part: str, run_id: str, error: Exception) -> None:
        cause = str(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        super().__init__(
            f"{part} of the run {run_id} cannot be read from the database: {cause[:500]}",
            suggested_fix="Start the job again as a new run, or restore the database from a backup.",
        )


class Plan(BaseModel):
    """All that a run was asked to do, so that editing a workflow file changes no run under way."""

    model_config = ConfigDict(frozen=True)

    workflow: Workflow
    single: bool = False
    """The workflow stands for one skill, and the inputs are its parameters."""
    inputs: JsonObject
    context: JsonObject
    secrets: list[str] = []
    """What to mask in questions, worked out when the inputs were given."""
    retry_secrets: list[str] = []
    """Those that retries have replaced or corrected, and that the inputs no longer show."""
    children: dict[str, Plan] = {}
    """The workflows that its steps run, directly or through others, by name. These plans have no inputs."""
    schemas: dict[str, str] = {}
    """A digest of each skill's input schema, as it was when the plan was checked."""
    session_keys: list[str] | None = None
    """The keys of the context that came from the session. None stands for all."""
    as_typed: Spellings = []
    """Of the numbers in the inputs and in `for_each` lists, which expressions can write into text."""

    def as_stored(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def with_inputs(self, inputs: JsonObject) -> Plan:
        as_typed = [] if self.single else list(spellings.find(self._readable(inputs)))
        return self.model_copy(update={"inputs": inputs, "as_typed": as_typed})

    @model_validator(mode="after")
    def _restore_spellings(self) -> Self:
        if self.as_typed:
            spellings.restore(self._readable(self.inputs), self.as_typed)
        return self

    def _readable(self, inputs: JsonObject) -> JsonObject:
        return {"inputs": inputs, "for_each": {name: x.for_each for name, x in self.workflow.steps.items()}}


MAX_RUN_BYTES = 900 * MIB
"""A `for_each` step's list of results is one row, and both databases refuse a row of 1 GB."""


class Place(BaseModel):
    """A run's place under its workflow's `limit`."""

    key: str
    status: Literal["new", "waiting", "held", "left"] = "new"
    start_at: float = 0
    """When the rate lets it start."""


class Run(BaseModel):
    """The record of a run as a whole. It is written with every change, so it holds nothing that grows."""

    id: str
    workflow: str
    request_id: str
    request_digest: str
    meaning_digest: str = ""
    """For a job with a workflow file: like `request_digest`, but the same however the file is worded."""
    labels: dict[str, str] = {}
    parent_run_id: str = ""
    parent: ParentLink | None = None
    place: Place | None = None
    forked_from: str = ""
    started_by: str = ""
    """The name of the token that started it."""
    priority: Priority = Priority.MEDIUM
    session_id: str = ""
    session_version: str = ""
    environment: str = ""
    """On a local stack, the id of the variables that its skills get."""
    trace_context: dict[str, str] = {}
    state: State = State.PENDING
    paused: bool = False
    """By PauseRun, for its token budget or for its environment, as against waiting for an approval."""
    ending: State | None = None
    """The state that it will end in, once running steps have stopped and finished ones are undone."""
    held_for_repair: bool = False
    """It has failed, and undoes nothing until a person retries or cancels it."""
    error: Failure | None = None
    gaps: list[str] = []
    """Filled in at the end. Until then they are stored with their steps alone."""
    owed_undos: list[str] = []
    """Filled in at the end: the steps whose undo failed."""
    has_failed_items: bool = False
    """Filled in at the end: `keep_going` has let items fail, which a retry would run again."""
    known_gaps: list[str] = []
    """Those that came with the job."""
    tokens_used: int = 0
    token_budget: int = 0
    token_budget_needed: int = 0
    """While it is paused for its budget, one that would grant in full what was asked for."""
    token_budget_spare: int = 0
    """How much lower than that it may be, for the first request to be granted in part."""
    progress: float = 0
    step_count: int = 0
    started_at: float
    ended_at: float | None = None
    first_snapshot: str = ""
    snapshot: str = ""
    abandoned_snapshot: str = ""
    last_sequence: int = 0
    size_limit: int = MAX_RUN_BYTES
    """The limit that held when it started. A run that was stored without one may grow as far as can be stored."""
    event_bytes: int = 0
    """The size of its events since its start or its last retry."""
    log_bytes: int = 0
    """How much of that is its skills' log lines."""


@dataclass(frozen=True)
class Event:
    run_id: str
    sequence: int
    type: str
    time: float
    step_id: str
    message: str
    data: str
    """JSON text."""


@dataclass(frozen=True)
class KeptSignal:
    """A signal that no step has read yet."""

    sequence: int
    name: str
    time: float
    value: str
    """JSON text."""

    def checked(self, schema: Schema) -> Payload:
        value = json.loads(self.value)
        schema.check(value, f"bad value for the signal {self.name}")
        return Payload.of(value)
