"""Stored records as the API's messages."""

from __future__ import annotations

import time

from google.protobuf.timestamp_pb2 import Timestamp

from crewline.orchestrator.records import Event, Failure, Run, Step, StoredRun, gaps_of
from crewline.orchestrator.workflow.skills import SkillInfo
from crewline.protocol import payloads
from crewline.v1 import run_pb2, values_pb2


def run_summary(run: Run) -> run_pb2.Run:
    message = run_pb2.Run(
        run_id=run.id,
        workflow=run.workflow,
        state=run.state.wire,
        error=_error(run.error),
        gaps=run.gaps,
        tokens_used=run.tokens_used,
        token_budget=run.token_budget,
        token_budget_needed=run.token_budget_needed,
        progress=run.progress,
        priority=run.priority.wire,
        session_id=run.session_id,
        snapshot_id=run.snapshot,
        abandoned_snapshot_id=run.abandoned_snapshot,
        last_sequence=run.last_sequence,
    )
    _set_times(message, run.started_at, run.ended_at)
    return message


def run(stored: StoredRun) -> run_pb2.Run:
    message = run_without_steps(stored)
    message.steps.extend(map(step, stored.steps))
    return message


def run_without_steps(stored: StoredRun) -> run_pb2.Run:
    message = run_summary(stored.run)
    if not stored.run.state.ended:
        message.gaps.extend([*stored.run.known_gaps, *gaps_of(stored.steps)])
    message.gaps.extend(stored.omissions)
    message.result.CopyFrom(payloads.wrap(stored.result))
    return message


def event(record: Event) -> run_pb2.Event:
    return run_pb2.Event(
        run_id=record.run_id,
        sequence=record.sequence,
        type=record.type,
        time=timestamp(record.time),
        step_id=record.step_id,
        message=record.message,
        data=values_pb2.Json(json=record.data),
    )


def skill(info: SkillInfo) -> values_pb2.Skill:
    return values_pb2.Skill(
        name=info.reference.partition("/")[2],
        description=info.description,
        input_schema=payloads.wrap(info.input.document),
        output_schema=payloads.wrap(info.output.document),
        context_keys=info.context_keys,
    )


def timestamp(seconds: float) -> Timestamp:
    message = Timestamp()
    message.FromMicroseconds(int(seconds * 1e6))
    return message


def step(record: Step) -> run_pb2.Step:
    agent, _, name = record.skill.partition("/")
    message = run_pb2.Step(
        id=record.id,
        parent_id=record.parent_id,
        agent=agent,
        skill=name,
        state=record.state.wire,
        attempts=record.attempts,
        result=payloads.wrap(record.result),
        error=_error(record.error),
        progress=record.progress,
        approval=record.question,
        skipped=record.skipped,
        tokens_used=record.tokens_used,
        needs=record.needs,
        answered_by=record.answered_by,
    )
    _set_times(message, record.started_at, record.ended_at)
    return message


def _error(failure: Failure | None) -> values_pb2.SkillError | None:
    if failure is None:
        return None
    return values_pb2.SkillError(
        **failure.model_dump(exclude={"details", "result"}), details=payloads.wrap(failure.details)
    )


def _set_times(message: run_pb2.Run | run_pb2.Step, start: float | None, end: float | None) -> None:
    if end:
        message.end_time.CopyFrom(timestamp(end))
    if start:
        message.start_time.CopyFrom(timestamp(start))
        message.duration.FromMicroseconds(int(max((end or time.time()) - start, 0) * 1e6))
