"""A run as an A2A task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from a2a.types import a2a_pb2 as a2a
from google.protobuf.timestamp_pb2 import Timestamp

from crewline.gateway.a2a import artifacts, runs, values
from crewline.gateway.a2a.calls import Call
from crewline.gateway.event_kinds import STATUS_EVENTS
from crewline.protocol import payloads
from crewline.protocol.states import QUESTION_WAITS, State
from crewline.v1 import run_pb2

# A2A has no paused state. Every pause needs a person, which is nearest to input-required.
STATES = {
    State.PENDING: a2a.TASK_STATE_SUBMITTED,
    State.RUNNING: a2a.TASK_STATE_WORKING,
    State.PAUSED: a2a.TASK_STATE_INPUT_REQUIRED,
    State.COMPLETED: a2a.TASK_STATE_COMPLETED,
    State.FAILED: a2a.TASK_STATE_FAILED,
    State.CANCELLED: a2a.TASK_STATE_CANCELED,
}

_MAX_QUESTIONS_SHOWN = 20


async def task_of(
    call: Call, run: run_pb2.Run, *, with_artifacts: bool = True, time: Timestamp | None = None
) -> a2a.Task:
    return a2a.Task(
        id=run.run_id,
        context_id=runs.context_id(run),
        status=status_of(call, run, time or await status_time(call, run)),
        artifacts=await artifacts.artifacts_of(call, run) if with_artifacts else (),
        metadata={"skill": run.workflow, "console": call.link(run.run_id)},
    )


async def status_time(call: Call, run: run_pb2.Run) -> Timestamp:
    if runs.state_of(run).ended:
        return run.end_time
    event = await last_status_event(call, run)
    return event.time if event else run.start_time


async def last_status_event(call: Call, run: run_pb2.Run) -> run_pb2.Event | None:
    if not run.last_sequence:
        return None
    async with runs.read_back(call, run.run_id, STATUS_EVENTS, run.last_sequence) as events:
        return await anext(events, None)


def questions_of(run: run_pb2.Run) -> list[run_pb2.Step]:
    """The steps that wait for an approval or an answer."""
    return [step for step in run.steps if step.wait.kind in QUESTION_WAITS]


def status_of(call: Call, run: run_pb2.Run, time: Timestamp) -> a2a.TaskStatus:
    status = a2a.TaskStatus(state=STATES[runs.state_of(run)], timestamp=time)
    if told := _explain(call, run):
        text, facts = told
        parts = [a2a.Part(text=text), *([values.part_of(payloads.dump(facts))] if facts else [])]
        status.message.CopyFrom(agent_message(run, f"status-{time.ToMicroseconds()}", parts))
    return status


def agent_message(run: run_pb2.Run, key: str, parts: Sequence[a2a.Part]) -> a2a.Message:
    """`key` tells it from the task's other messages, and is the same on every gateway."""
    return a2a.Message(
        message_id=f"{run.run_id}-{key}",
        task_id=run.run_id,
        context_id=runs.context_id(run),
        role=a2a.ROLE_AGENT,
        parts=parts,
    )


def _explain(call: Call, run: run_pb2.Run) -> tuple[str, Mapping[str, Any]] | None:
    """What a person should be told about the run as it stands, and the same for a program."""
    state, link = runs.state_of(run), call.link(run.run_id)
    if state is State.FAILED:
        error = _error(run)
        return f"{run.error.code}: {run.error.message}\n{run.error.suggested_fix}".strip(), {"error": error}
    if state.ended:
        return ("\n".join(["Not done or not checked:", *run.gaps[:20]]), {}) if run.gaps else None
    if asking := questions_of(run):
        shown = asking[:_MAX_QUESTIONS_SHOWN]
        lines = [_wording(step.wait, with_id=len(asking) > 1) for step in shown]
        if len(asking) > len(shown):
            lines.append(f"{len(asking) - len(shown):,} more are waiting.")
        lines.append(f"Reply with a token that has the role approve, or answer at {link}")
        return "\n".join(lines), {"questions": [_question(step) for step in shown]}
    if state is not State.PAUSED:
        return None
    kind, reason = _pause(run)
    facts = {"paused": kind, "console": link} | ({"error": _error(run)} if run.HasField("error") else {})
    return f"The run is paused: {reason}\nA message cannot resume it. A person can, at {link}", facts


def _pause(run: run_pb2.Run) -> tuple[str, str]:
    if run.wait.kind == "repair":
        return "repair", f"it failed with {run.error.code}, and is held for repair. {run.error.message}"
    if run.token_budget_needed:
        return "budget", f"it needs a budget of {run.token_budget_needed:,} model tokens."
    reasons = (x.message for x in (run.wait, *(step.wait for step in run.steps)) if x.message)
    return "resume", next(reasons, "it waits to be resumed.")


def _wording(wait: run_pb2.Wait, *, with_id: bool) -> str:
    hint = ["yes or no"] if wait.kind == "approval" else []
    hint += [f"question {wait.id}"] if with_id else []
    return f"{wait.message} ({'; '.join(hint)})" if hint else wait.message


def _question(step: run_pb2.Step) -> dict[str, Any]:
    wait = step.wait
    schema = {"type": "boolean"} if wait.kind == "approval" else payloads.unwrap(wait.schema) or {}
    return {"id": wait.id, "kind": wait.kind, "step": step.id, "text": wait.message, "schema": schema}


def _error(run: run_pb2.Run) -> dict[str, Any]:
    error = run.error
    return {
        "code": error.code,
        "message": error.message,
        "retryable": error.retryable,
        "details": payloads.unwrap(error.details),
        "result": payloads.unwrap(error.result),
    }
