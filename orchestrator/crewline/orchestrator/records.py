"""What is stored of a run. These models are the stored format: a change to one needs a default or a migration."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter, model_validator

from crewline.orchestrator.workflow.definition import Workflow
from crewline.protocol import spellings
from crewline.protocol.errors import CrewlineError
from crewline.protocol.limits import MIB
from crewline.protocol.payloads import JsonObject
from crewline.protocol.spellings import Spellings
from crewline.protocol.states import Priority, State


class Failure(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)

    code: str
    message: str
    details: JsonObject = {}
    suggested_fix: str = ""
    retryable: bool = False
    recovery_possible: bool = False
    result: Any = None

    @classmethod
    def of(cls, error: CrewlineError) -> Self:
        return cls.model_validate(error)

    def to_error(self) -> CrewlineError:
        error = CrewlineError.from_code(self.code, self.message, self.details, self.suggested_fix)
        error.retryable, error.recovery_possible, error.result = (
            self.retryable,
            self.recovery_possible,
            self.result,
        )
        return error


class Plan(BaseModel):
    """All that a run was asked to do, so that editing a workflow file changes no run under way."""

    model_config = ConfigDict(frozen=True)

    workflow: Workflow
    single: bool = False
    """The workflow stands for one skill, and the inputs are its parameters."""
    inputs: JsonObject
    context: JsonObject
    as_typed: Spellings = []
    """Of the numbers in the inputs and in `for_each` lists, which expressions can write into text."""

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


class Kind(StrEnum):
    PLANNED = "planned"
    ITEM = "item"
    CALL = "call"
    FALLBACK = "fallback"
    RECOVER = "recover"
    UNDO = "undo"


@dataclass(slots=True, kw_only=True)
class Step:
    """No pydantic model, which would take four times the memory: a run may have 10,000 of these."""

    id: str
    position: int
    skill: str
    kind: Kind = Kind.PLANNED
    parent_id: str = ""
    needs: list[str] = field(default_factory=list)
    state: State = State.PENDING
    progress: float = 0
    started_at: float | None = None
    ended_at: float | None = None

    parameters: JsonObject | None = None
    """Fixed when first evaluated, so that every attempt and the approval are about the same values."""
    unset_fields: JsonObject | None = None
    """For a call, the parameters that only hold their defaults."""
    parameters_digest: str = ""
    corrections: JsonObject = field(default_factory=dict)
    """Parameters that a person gave when retrying."""
    generation: int = 0
    """Grows when the step becomes other work (undone, or given other parameters); part of the idempotency key."""
    context_keys: list[str] = field(default_factory=list)
    """The keys that its skill declares."""
    earlier_base: str | None = None
    """Set by a retry: the step is other work if it now starts from files that are not these."""
    owner_generation: int | None = None
    """For a fallback or an undo, the generation of the step that it belongs to."""
    item: Any = None
    item_as_typed: Spellings | None = None
    index: int = 0
    item_count: int | None = None
    """For a `for_each` step, once its list is known."""
    call_key: str = ""
    call_format: int = 0
    """0 for a call stored when the SDK wrote sets in any order and models in their output form; otherwise 1."""
    caller_attempt: int = 0

    attempts: int = 0
    failures: int = 0
    """The attempts that count against the retry policy. One cut short by the orchestrator's death does not."""
    losses: int = 0
    """How often its agent died or was blocked under it. Such a step is kept apart from others."""
    resuming: bool = False
    """The next dispatch goes on with the same attempt."""
    under_way: bool = False
    """An attempt has begun and has no outcome, so even a failing run finishes it."""
    answered: bool = False
    """Its skill has reported success, so its undo is owed even if the step does not complete."""
    undo_parameters: JsonObject | None = None
    """Evaluated in advance, from a result that the run had no room to keep."""
    recovering: str = ""
    """The id of the step that is dealing with its error."""
    recoveries: int = 0
    repaired_snapshot: str | None = None
    """Its starting files, as its recoveries have changed them."""
    exhausted: bool = False
    """The step's own skill has failed for good, and only its fallback is left."""
    queued_at: float | None = None
    retry_at: float = 0

    question: str = ""
    approved: list[str] = field(default_factory=list)
    rejection: str = ""
    answered_by: str = ""
    """The name of the token that approved or rejected its last question."""
    waiting: bool = False
    """Nothing can happen until a person answers this step, or a call of it."""

    checkpoint: Any = None
    named_checkpoints: JsonObject | None = None
    """None until the step saves a checkpoint, and in a step stored before checkpoints had names."""
    base_snapshot: str | None = None
    """The files that the step started from."""
    snapshot: str | None = None
    """Its files at its last checkpoint, or at its end."""
    failed_snapshot: str = ""
    """The files that its last attempt failed with, if that asked for them to be kept."""
    merged_calls: list[str] = field(default_factory=list)
    """The calls whose changes `snapshot` already holds."""
    finished_calls: list[str] = field(default_factory=list)
    """The calls that had returned by its last checkpoint. Their gaps and context updates are still owed."""
    saved_gaps: list[str] = field(default_factory=list)
    """Its skill's own gaps by its last checkpoint, which are owed in the same way."""
    saved_updates: JsonObject = field(default_factory=dict)
    """Likewise, its context updates."""

    result: Any = None
    error: Failure | None = None
    skipped: bool = False
    gaps: list[str] = field(default_factory=list)
    context_updates: JsonObject = field(default_factory=dict)
    tokens_used: int = 0
    completed_at_sequence: int = 0
    """Orders completions exactly, for undoing them in reverse."""

    def to_json(self) -> bytes:
        return _STEP.dump_json(self, exclude_defaults=True)

    @staticmethod
    def from_json(text: str) -> Step:
        step = _STEP.validate_json(text)
        # Before checkpoints had names, `crewline.model` kept its responses in the step's only checkpoint.
        if step.named_checkpoints is None and _is_model_journal(step.checkpoint):
            step.checkpoint, step.named_checkpoints = None, {"crewline.model": step.checkpoint}
        return step


_STEP = TypeAdapter(Step)


def _is_model_journal(state: Any) -> bool:
    match state:
        case {"model": str(), "responses": dict(responses), **others} if not others:
            return all("#" in label and isinstance(texts, list) for label, texts in responses.items())
    return False


def gaps_of(steps: Iterable[Step]) -> list[str]:
    """A call's gaps count only through its caller."""
    return list(dict.fromkeys(gap for step in steps if step.kind is not Kind.CALL for gap in step.gaps))


LARGEST_RUN = 900 * MIB
"""A `for_each` step's list of results is one row, and both databases refuse a row of 1 GB."""


class Run(BaseModel):
    id: str
    workflow: str
    request_id: str
    request_digest: str
    meaning_digest: str = ""
    """For a job with a workflow file: like `request_digest`, but the same however the file is worded."""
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
    error: Failure | None = None
    gaps: list[str] = []
    """Filled in at the end. Until then they are stored with their steps alone."""
    known_gaps: list[str] = []
    """Those that came with the job."""
    tokens_used: int = 0
    token_budget: int = 0
    token_budget_needed: int = 0
    """While it is paused for its budget, the least one that would grant what was asked for."""
    progress: float = 0
    started_at: float
    ended_at: float | None = None
    first_snapshot: str = ""
    snapshot: str = ""
    abandoned_snapshot: str = ""
    last_sequence: int = 0
    size_limit: int = LARGEST_RUN
    """The limit that held when it started. A run that was stored without one keeps what room there is."""
    event_bytes: int = 0
    """The size of its events since its start or its last retry."""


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
class StoredRun:
    run: Run
    steps: list[Step]
    result: Any = None
    omissions: list[str] = field(default_factory=list)
    """What is stored and is not here, and why."""
    size: int = 0
    """The length of its steps' records."""


@dataclass(frozen=True)
class Change:
    """What a client has asked of a run, in a form that can be passed to the replica that holds it."""

    run_id: str
    request: bytes
    caller: str
    """The name of the client's token."""
