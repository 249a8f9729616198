"""All that can happen to a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from crewline.orchestrator.core import family, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure, Plan
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.workflow.definition import Action
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import EventType

# From the runtime.


@dataclass(frozen=True)
class Create:
    """The first input of a new run."""

    warning: str = ""
    fork: Fork | None = None


@dataclass(frozen=True)
class Load:
    """The first input of a run that was read from the store. Whatever was under way there has been lost."""


@dataclass(frozen=True)
class Tick:
    """Time has passed."""


@dataclass(frozen=True)
class Done:
    """The answer to a job."""

    step_id: str
    ticket: int
    value: Any = None
    failure: Failure | None = None


@dataclass(frozen=True)
class Drain:
    """This replica is shutting down, so no more attempts start here."""


@dataclass(frozen=True)
class Fault:
    """The orchestrator could not go on with the run, and has read it from the store again."""

    failure: Failure
    succeeded: Sequence[str]
    """The steps whose skills had succeeded, as far as was known before."""


@dataclass(frozen=True)
class EnvironmentMissing:
    message: str


# From a person. A command that is refused raises its error and changes nothing.


@dataclass(frozen=True)
class EnvironmentChange:
    id: str
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Pause:
    pass


@dataclass(frozen=True)
class Resume:
    token_budget: int | None = None
    environment: EnvironmentChange | None = None


@dataclass(frozen=True)
class Cancel:
    by: str


@dataclass(frozen=True)
class Answer:
    step_id: str
    approved: bool
    by: str
    comment: str = ""
    question: str = ""
    approval_id: str = ""


@dataclass(frozen=True)
class Retry:
    plan: Plan
    snapshot: str
    """The run's first files, with the changes that `rerun.kept_changes` lists."""
    by: str = ""
    context: JsonObject = field(default_factory=dict)
    corrections: Mapping[str, JsonObject] = field(default_factory=dict)
    """Parameters, by the id of their step."""
    shown: JsonObject = field(default_factory=dict)
    """The corrected inputs or parameters, with secrets masked."""
    environment: EnvironmentChange | None = None
    removed: Sequence[str] = ()
    """The parameters to leave out of the corrected step."""


@dataclass(frozen=True)
class Fork:
    kept: Sequence[Step]
    approvals: Mapping[str, Sequence[waits.Approval]]
    """Those that each kept step, or any step below it, was given."""
    corrections: Retry


@dataclass(frozen=True)
class Signal:
    name: str
    value: str
    """JSON text."""
    by: str


@dataclass(frozen=True)
class AnswerValue:
    step_id: str
    value: Payload
    by: str
    question_id: str = ""


@dataclass(frozen=True)
class Undo:
    environment: EnvironmentChange | None = None


Command = Pause | Resume | Cancel | Answer | AnswerValue | Signal | Retry | Undo

# From another run. Each is safe to repeat.


@dataclass(frozen=True)
class FromParent:
    kind: Literal["parent"]
    order: family.Order
    snapshot: str = ""
    """As in `Retry`, if the order is for one."""


@dataclass(frozen=True)
class FromChild:
    kind: Literal["child"]
    run_id: str
    step_id: str
    sequence: int
    report: family.Report


@dataclass(frozen=True)
class PlaceGranted:
    kind: Literal["place"]
    start_at: float


FromRun = FromParent | FromChild | PlaceGranted

# From an attempt. One that breaks a rule raises an error, with which the runtime ends the attempt.


@dataclass(frozen=True)
class FromAttempt:
    step_id: str


@dataclass(frozen=True)
class AgentReached(FromAttempt):
    """The agent has a slot for the step, and has described its skill."""

    context_keys: Sequence[str] = ()


@dataclass(frozen=True)
class Reported(FromAttempt):
    """Progress or a tool's use."""

    type: EventType
    message: str
    data: JsonObject = field(default_factory=dict)
    percent: float | None = None


@dataclass(frozen=True)
class Logged(FromAttempt):
    lines: Sequence[tuple[str, JsonObject]]
    """The message and the data of each line's event."""


@dataclass(frozen=True)
class Request(FromAttempt):
    """The agent waits for a `Reply` or an `AnswerCall` with this id."""

    request_id: str


@dataclass(frozen=True)
class Checkpointed(Request):
    name: str
    state: Payload
    may_skip_work: bool = True
    snapshot: str | None = None
    merged_calls: Sequence[str] = ()
    finished_calls: Sequence[str] = ()
    gaps: Sequence[str] = ()
    context_updates: Mapping[str, Payload] = field(default_factory=dict)
    keep_running: bool = False


@dataclass(frozen=True)
class Asked(Request):
    question: str
    key: str = ""
    once: bool = False
    timeout: float | None = None


@dataclass(frozen=True)
class TokensAsked(Request):
    tokens: int
    reservation: bool = False
    spare: int = 0
    """How many of them it can do without."""
    keep_running: bool = False
    """The attempt is not to be suspended until this reservation is settled."""


@dataclass(frozen=True)
class TokensSettled(Request):
    """`request_id` is that of the reservation."""

    input_tokens: int
    output_tokens: int
    model: str = ""


@dataclass(frozen=True)
class Called(Request):
    skill: str
    parameters: Payload
    digest: str
    """The SHA-256 of the parameters in their canonical form."""
    snapshot: str = ""
    """The caller's files."""
    key: str = ""
    unset_fields: JsonObject | None = None
    former_parameters: JsonObject | None = None
    action: Action = "skill"
    """With any other, this is a wait. Its `digest` is then of its subject alone."""
    workflow: str = ""
    timeout: float | None = None
    sends_idle: bool = False


@dataclass(frozen=True)
class Idle(FromAttempt):
    """The skill can do nothing until one of these requests is answered."""

    request_ids: frozenset[str]


@dataclass(frozen=True)
class CallAbandoned(Request):
    """`request_id` is that of the call."""


@dataclass(frozen=True)
class Succeeded:
    result: Payload
    snapshot: str = ""
    finished_calls: Sequence[str] = ()
    gaps: Sequence[str] = ()
    context_updates: Mapping[str, Payload] = field(default_factory=dict)
    metadata: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class Failed:
    failure: Failure
    sent: bool = True
    """The request may have reached the agent."""
    lost: bool = False
    """The agent died or was blocked under it."""
    blameless: bool = False
    """That may have been another attempt's fault."""
    kept_snapshot: str = ""
    outdated: bool = False
    """The skill has gone, or has changed its schema, since the plan was checked."""
    start_over: bool = False
    """The skill asks that its next attempt start with nothing saved."""


@dataclass(frozen=True)
class AgentAway:
    """The agent could not be reached or started, so nothing was sent."""

    failure: Failure


@dataclass(frozen=True)
class Unapproved:
    """The operator demands an approval for the skill, and the step has none. Nothing was sent."""

    question: str


@dataclass(frozen=True)
class Stopped:
    pass


@dataclass(frozen=True)
class ChildEnd:
    """The answer to `CollectChild`."""

    success: Succeeded
    error: Failure | None = None
    owed_undos: Sequence[str] = ()


Outcome = Succeeded | Failed | AgentAway | Unapproved | Stopped


@dataclass(frozen=True)
class Ended(FromAttempt):
    """The last input for each `Dispatch`."""

    outcome: Outcome
    late_result: Payload | None = None
    """What the skill returned after it had been told to stop."""
    cleaned_up: bool = True
    """False if the skill was still at work when the time for cleaning up ran out."""
    gaps: Sequence[str] = ()
    """What a skill that failed says that it left running."""
    stated_tokens: int = 0
    """What the skill's response says that it used, whatever became of the response."""


Input = Create | Load | Tick | Done | Drain | Fault | EnvironmentMissing | Command | FromRun | FromAttempt
