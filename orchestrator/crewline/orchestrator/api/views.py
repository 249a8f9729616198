"""Stored records as the API's messages."""

from __future__ import annotations

import time

from crewline.orchestrator.api import wait_views
from crewline.orchestrator.api.fields import timestamp
from crewline.orchestrator.core import commands
from crewline.orchestrator.core.records import Event, Failure, Run
from crewline.orchestrator.core.step import Kind, Phase, Step, gaps_of, planned_kind
from crewline.orchestrator.store.open_waits import OpenWait
from crewline.orchestrator.store.showing import ShownRun, ShownStep
from crewline.orchestrator.workflow.definition import Action, Node
from crewline.orchestrator.workflow.skills import SkillInfo
from crewline.protocol import payloads
from crewline.v1 import orchestrator_pb2, run_pb2, values_pb2


def basic_run(run: Run) -> run_pb2.Run:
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
        started_by=run.started_by,
        trace_id=run.trace_context.get("traceparent", "")[3:35],
        step_count=run.step_count,
        owed_undos=run.owed_undos,
        wait=wait_views.of_run(run),
        labels=run.labels,
        parent_run_id=run.parent_run_id,
        forked_from=run.forked_from,
        commands=commands.that_fit(run),
    )
    _set_times(message, run.started_at, run.ended_at)
    return message


def run(shown: ShownRun) -> run_pb2.Run:
    message = run_without_steps(shown)
    message.steps.extend(map(step, shown.steps))
    return message


def run_without_steps(shown: ShownRun) -> run_pb2.Run:
    message = basic_run(shown.record)
    if not shown.record.state.ended:
        message.gaps.extend([*shown.record.known_gaps, *gaps_of(x.step for x in shown.steps)])
    message.gaps.extend(shown.omissions)
    message.result.json = shown.result or "null"
    if shown.inputs:
        message.inputs.json = shown.inputs
    if shown.summary:
        message.summary.json = shown.summary
    return message


def open_wait(found: OpenWait) -> orchestrator_pb2.OpenWait:
    record, step = found.run, found.step
    return orchestrator_pb2.OpenWait(
        run=basic_run(record),
        step_id=step.id if step else "",
        wait=wait_views.of_step(step) if step else run_pb2.Wait(kind=found.kind, message=found.message),
        since=timestamp(found.since),
    )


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
        optional_context_keys=info.optional_context_keys,
    )


def step(shown: ShownStep) -> run_pb2.Step:
    record, wait = shown.step, wait_views.of_step(shown.step)
    agent, _, name = record.skill.partition("/")
    message = run_pb2.Step(
        id=record.id,
        parent_id=record.parent_id,
        agent=agent,
        skill=name,
        state=record.state.wire,
        attempts=record.attempts,
        result=_json(shown.result),
        parameters=_json(shown.parameters),
        error=_error(record.error),
        progress=record.progress,
        approval=wait.message if wait and wait.kind == "approval" else "",
        kind=_kind(record.kind, record.action),
        child_run_id=record.child.run_id if record.child and record.child.exists else "",
        wait=wait,
        skipped=record.skipped,
        tokens_used=record.tokens_used,
        needs=record.needs,
        answered_by=record.answered_by,
        undo="" if record.inherited else record.undo,
    )
    _set_times(message, record.started_at, record.ended_at)
    _set_snapshots(message, record)
    return message


def planned_step(name: str, node: Node, description: str = "") -> orchestrator_pb2.PlannedStep:
    return orchestrator_pb2.PlannedStep(
        id=name,
        skill=node.skill,
        needs=node.needs,
        description=description,
        approval=node.approval,
        kind=_kind(planned_kind(node), node.action),
        workflow=node.workflow,
    )


def _kind(kind: Kind, action: Action) -> str:
    return action if kind in (Kind.SKILL, Kind.CALL) and action != "skill" else kind


def _set_snapshots(message: run_pb2.Step, record: Step) -> None:
    """A failed step has files only if its skill asked for them to be kept, or if they could not be merged."""
    start, end = record.base_snapshot or "", record.snapshot
    if end is None and record.phase is Phase.FAILED and record.base_snapshot is not None:
        end = record.failed_snapshot or None
    if end is not None and end != start:
        message.start_snapshot_id, message.snapshot_id = start, end


def _json(text: str | None) -> values_pb2.Json | None:
    return None if text is None else values_pb2.Json(json=text)


def _error(failure: Failure | None) -> values_pb2.SkillError | None:
    if failure is None:
        return None
    return values_pb2.SkillError(
        **failure.model_dump(exclude={"details", "result", "after_success"}),
        details=payloads.wrap(failure.details),
    )


def _set_times(message: run_pb2.Run | run_pb2.Step, start: float | None, end: float | None) -> None:
    if end:
        message.end_time.CopyFrom(timestamp(end))
    if start:
        message.start_time.CopyFrom(timestamp(start))
        message.duration.FromMicroseconds(int(max((end or time.time()) - start, 0) * 1e6))
