"""What the client returns."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from crewline.client._job import Job
from crewline.protocol import payloads, status
from crewline.protocol.errors import CrewlineError
from crewline.protocol.states import QUESTION_WAITS, Priority, State
from crewline.v1 import orchestrator_pb2, run_pb2


@dataclass(frozen=True)
class Wait:
    """What keeps a step or a run from going on."""

    kind: str
    """approval, answer, signal, timer, children, budget, agent, resume, limit or repair. Expect other kinds."""
    message: str
    id: str
    """For a question, names this one asking of it: the `approval_id` of `approve`, or `answer`'s `question_id`."""
    key: str
    """For an approval, a name that stays the same however the question is worded. For a signal, its name."""
    until: datetime | None
    """When a timer is due, or when any other wait runs out."""
    schema: dict[str, Any] | None
    """The JSON Schema that a signal's value or an answer must fit."""

    @property
    def is_question(self) -> bool:
        """Whether a person has been asked for an approval or an answer."""
        return self.kind in QUESTION_WAITS

    @classmethod
    def from_message(cls, message: run_pb2.Wait) -> Self:
        until = message.until.ToDatetime(UTC) if message.HasField("until") else None
        return cls(
            message.kind, message.message, message.id, message.key, until, payloads.unwrap(message.schema)
        )


@dataclass(frozen=True)
class Step:
    id: str
    agent: str
    skill: str
    state: State
    attempts: int
    result: Any
    error: CrewlineError | None
    parent_id: str
    needs: list[str]
    progress: float
    start_time: datetime | None
    end_time: datetime | None
    seconds: float | None
    approval: str
    """The question that it waits on, if any."""
    answered_by: str
    """The name of the token that approved or rejected its last question."""
    skipped: bool
    tokens_used: int
    kind: str
    """skill, sleep, signal, question, approval, workflow, for_each, repeat, item, call, recover, fallback or undo."""
    parameters: dict[str, Any] | None
    """With secrets masked. None until they are known, and while its agent has not said which are secret."""
    wait: Wait | None
    child_run_id: str
    """For a step that runs a workflow, that run."""
    start_snapshot_id: str
    """If it changed files, those that it started with. Empty when there were none."""
    snapshot_id: str
    """If it changed files, those that it ended with. It changed none if this is `start_snapshot_id`."""
    undo: str
    """Once it has had its effect, what undoes that: "agent/skill", or "workflow" for a child's own undos."""

    @classmethod
    def from_message(cls, message: run_pb2.Step) -> Self:
        return cls(
            id=message.id,
            agent=message.agent,
            skill=message.skill,
            attempts=message.attempts,
            parent_id=message.parent_id,
            needs=list(message.needs),
            approval=message.approval,
            answered_by=message.answered_by,
            skipped=message.skipped,
            kind=message.kind,
            parameters=payloads.unwrap(message.parameters),
            child_run_id=message.child_run_id,
            start_snapshot_id=message.start_snapshot_id,
            snapshot_id=message.snapshot_id,
            undo=message.undo,
            **_shared(message),
        )


@dataclass(frozen=True)
class Run:
    run_id: str
    state: State
    result: Any
    error: CrewlineError | None
    gaps: list[str]
    tokens_used: int
    steps: list[Step]
    workflow: str
    progress: float
    start_time: datetime | None
    end_time: datetime | None
    seconds: float | None
    priority: Priority
    session_id: str
    snapshot_id: str
    abandoned_snapshot_id: str
    """After a failure or a cancel, the files as they were before the rollback."""
    last_sequence: int
    token_budget: int
    token_budget_needed: int
    """While it is paused for its budget, the least one with which it can go on."""
    inputs: dict[str, Any] | None
    """The workflow's inputs, or a single skill's parameters, with secrets masked."""
    started_by: str
    """The name of the token that started it."""
    trace_id: str
    summary: Any
    """What the workflow's `summary` gave when the run ended."""
    step_count: int
    """How many steps it has, whichever of them are in `steps`."""
    owed_undos: list[str]
    """In a failed or cancelled run, the steps whose undo has not succeeded."""
    labels: dict[str, str]
    parent_run_id: str
    """For a child workflow, the run that started it."""
    forked_from: str
    wait: Wait | None
    """What the run as a whole waits for: `limit` before its start, or `repair` after a failure that it holds."""
    commands: list[str]
    """Those of pause, resume, cancel, retry, undo, fork and signal that fit where it stands."""

    def step(self, step_id: str) -> Step:
        return {step.id: step for step in self.steps}[step_id]

    @classmethod
    def from_message(cls, message: run_pb2.Run) -> Self:
        return cls(
            run_id=message.run_id,
            gaps=list(message.gaps),
            steps=[Step.from_message(step) for step in message.steps],
            workflow=message.workflow,
            priority=Priority.from_wire(message.priority),
            session_id=message.session_id,
            snapshot_id=message.snapshot_id,
            abandoned_snapshot_id=message.abandoned_snapshot_id,
            last_sequence=message.last_sequence,
            token_budget=message.token_budget,
            token_budget_needed=message.token_budget_needed,
            inputs=payloads.unwrap(message.inputs),
            started_by=message.started_by,
            trace_id=message.trace_id,
            summary=payloads.unwrap(message.summary),
            step_count=message.step_count,
            owed_undos=list(message.owed_undos),
            labels=dict(sorted(message.labels.items())),
            parent_run_id=message.parent_run_id,
            forked_from=message.forked_from,
            commands=list(message.commands),
            **_shared(message),
        )


def _shared(message: run_pb2.Run | run_pb2.Step) -> dict[str, Any]:
    return {
        "state": State.from_wire(message.state),
        "result": payloads.unwrap(message.result),
        "error": status.from_message(message.error) if message.HasField("error") else None,
        "wait": Wait.from_message(message.wait) if message.HasField("wait") else None,
        "progress": message.progress,
        "tokens_used": message.tokens_used,
        "start_time": message.start_time.ToDatetime(UTC) if message.HasField("start_time") else None,
        "end_time": message.end_time.ToDatetime(UTC) if message.HasField("end_time") else None,
        "seconds": message.duration.ToMicroseconds() / 1e6 if message.HasField("duration") else None,
    }


@dataclass(frozen=True)
class OpenWait:
    """One thing that a person must act on."""

    run: Run
    """Without its steps or result."""
    step_id: str
    """The step that asks; empty for a budget or a repair."""
    wait: Wait
    since: datetime

    @classmethod
    def from_message(cls, message: orchestrator_pb2.OpenWait) -> Self:
        run, wait = Run.from_message(message.run), Wait.from_message(message.wait)
        return cls(run, message.step_id, wait, message.since.ToDatetime(UTC))


@dataclass(frozen=True)
class Event:
    sequence: int
    type: str
    run_id: str
    step_id: str
    time: datetime
    message: str
    data: dict[str, Any]

    @classmethod
    def from_message(cls, event: run_pb2.Event) -> Self:
        time, data = event.time.ToDatetime(UTC), payloads.unwrap(event.data)
        return cls(event.sequence, event.type, event.run_id, event.step_id, time, event.message, data)


@dataclass(frozen=True)
class PlannedStep:
    id: str
    skill: str
    needs: list[str]
    description: str
    approval: str
    kind: str
    """As in `Step`."""
    workflow: str
    """For a step that runs a workflow, its name."""

    @classmethod
    def from_message(cls, message: orchestrator_pb2.PlannedStep) -> Self:
        return cls(
            id=message.id,
            skill=message.skill,
            needs=list(message.needs),
            description=message.description,
            approval=message.approval,
            kind=message.kind,
            workflow=message.workflow,
        )


@dataclass(frozen=True)
class Plan:
    workflow: str
    steps: list[PlannedStep]
    parameters: dict[str, Any]
    preview: Any

    @classmethod
    def from_message(cls, message: orchestrator_pb2.PlanRunResponse) -> Self:
        steps = [PlannedStep.from_message(step) for step in message.steps]
        return cls(
            message.workflow, steps, payloads.unwrap(message.parameters), payloads.unwrap(message.preview)
        )


@dataclass(frozen=True)
class SkillInfo:
    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    context_keys: list[str]


@dataclass(frozen=True)
class AgentInfo:
    name: str
    description: str
    address: str
    skills: list[SkillInfo]
    error: str
    health: str
    """serving, down, or idle if it has no process and starts on demand."""
    active_attempts: int
    """Like `health` and `queued_attempts`, this is what the replica that answered sees."""
    queued_attempts: int
    concurrency: int

    @classmethod
    def from_message(cls, message: orchestrator_pb2.AgentInfo) -> Self:
        read = payloads.unwrap
        skills = [
            SkillInfo(
                x.name, x.description, read(x.input_schema), read(x.output_schema), list(x.context_keys)
            )
            for x in message.skills
        ]
        return cls(
            name=message.name,
            description=message.description,
            address=message.address,
            skills=skills,
            error=message.error,
            health=message.health,
            active_attempts=message.active_attempts,
            queued_attempts=message.queued_attempts,
            concurrency=message.concurrency,
        )


@dataclass(frozen=True)
class WorkflowInfo:
    name: str
    description: str
    input_schema: dict[str, Any] | None
    error: str
    steps: list[PlannedStep]
    """Without descriptions, and only when the workflow was asked for by name."""

    @classmethod
    def from_message(cls, message: orchestrator_pb2.WorkflowInfo) -> Self:
        schema, steps = payloads.unwrap(message.input_schema), map(PlannedStep.from_message, message.steps)
        return cls(message.name, message.description, schema, message.error, list(steps))


@dataclass(frozen=True)
class Candidate:
    job: Job
    description: str
    unused_words: list[str]


@dataclass(frozen=True)
class Match:
    candidates: list[Candidate]
    certain: bool
    drafting_skill: str
    """With a model, the skill that drafts a workflow for any sentence."""

    @classmethod
    def from_message(cls, message: orchestrator_pb2.MatchRequestResponse) -> Self:
        candidates = [
            Candidate(
                Job(x.job.skill or x.job.workflow, text_parameters=dict(x.job.text_parameters)),
                x.description,
                list(x.unused_words),
            )
            for x in message.candidates
        ]
        return cls(candidates, message.certain, message.drafting_skill)


@dataclass(frozen=True)
class Upload:
    snapshot_id: str
    left_out: list[str]
    """Links that leave the folder, and special files."""
    paths: list[str]
    """The files that were sent."""


@dataclass(frozen=True)
class Pruned:
    runs: int
    files: int
    bytes: int
